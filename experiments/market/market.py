"""The market: its logs for a model to learn from, and its truth to judge the result."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.market import logs
from liftworks.experiments.market.behaviours import BEHAVIOURS
from liftworks.experiments.market.ground_truth import expected_week
from liftworks.experiments.market.history import KINDS, SELLERS, draw_season, sample_visits
from liftworks.experiments.market.optimum import best_tiers
from liftworks.experiments.market.population import SimulatedShop, draw_customers, draw_shop, with_regulars
from liftworks.experiments.market.tiers import TierArrays
from liftworks.files import staged
from liftworks.tiers import Kind, Menu, money


class TrueResult(NamedTuple):
    """How menus truly fare. Each lift is a share of the current menus' net GMV."""

    lift: float
    best_lift: float
    captured: float  # the share of the best menus' gain; NaN if they gain nothing
    shops_worse: int  # shops that lose more than 1%
    lifts: dict[str, float]  # by shop
    profit: float  # its change, at the shops' own margins, as a share of the current menus' profit


class RandomStream(IntEnum):
    """Every shop and week has random numbers of its own, so that adding weeks leaves the earlier ones unchanged."""

    CUSTOMERS = 1
    SHOP = 2
    SEASON = 3
    SELLER = 4
    VISITS = 5
    PRICE = 6
    FEE = 7


class Market:
    """A simulated marketplace.

    Args:
        shops: How many shops. Every 25th opens in week 17, 18 or 19, and a market that ends sooner leaves it out.
        weeks: The length of the log.
        seed: The same seed and settings give the same market.
        behaviour: How customers respond: a key of `BEHAVIOURS`.
        confounded: Seasons are stronger, and sellers discount harder in slow weeks and in weak shops.
        currency: Multiplies every amount; 100 gives yen-sized ones. Menus move in steps of this many units.
        orders_only: Leave visits with no order out of the log.
        visits_per_week: Roughly the mean over shops.
        sellers: How they set their menus: a key of `SELLERS`.
        noticing: The share of visitors who look at the menu at all.
        carryover: The share of a top-up that a customer takes from their next order at that shop. Above zero, a
            shop's visitors are its regulars.
        fixed_prices: Each shop sells one product, so its baskets are multiples of that price.
        kind: What sellers run: `amount`, `percent`, `delivery`, or `mixed` for any of them at each guess. With the
            last two, shops charge for delivery.
        percent_value: What customers feel that money saved by a percentage is worth, against an amount off.
        delivery_value: The same, for a waived delivery fee.
    """

    def __init__(
        self,
        shops: int = 100,
        weeks: int = 20,
        seed: int = 0,
        behaviour: str = "calculating",
        confounded: bool = False,
        currency: int = 1,
        orders_only: bool = False,
        visits_per_week: float = 180,
        sellers: str = "restless",
        noticing: float = 1.0,
        carryover: float = 0.0,
        fixed_prices: bool = False,
        kind: str = "amount",
        percent_value: float = 0.85,
        delivery_value: float = 1.4,
    ) -> None:
        counts = {"shops": (shops, 1), "weeks": (weeks, 1), "seed": (seed, 0), "currency": (currency, 1)}
        for name, (value, least) in counts.items():
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
        sizes = {"visits_per_week": visits_per_week, "percent_value": percent_value, "delivery_value": delivery_value}
        for name, size in sizes.items():
            if not isinstance(size, int | float) or not 0 < size < math.inf:
                raise InputError(f"{name} must be a positive number; got {size!r}.")
        _check_choice("behaviour", behaviour, BEHAVIOURS)
        _check_choice("sellers", sellers, SELLERS)
        _check_choice("kind", kind, (*KINDS, "mixed"))
        for name, share in {"noticing": noticing, "carryover": carryover}.items():
            if not isinstance(share, int | float) or not 0 <= share <= 1:
                raise InputError(f"{name} must be a share from 0 to 1; got {share!r}.")

        self.shops, self.weeks, self.seed = shops, weeks, seed
        self.behaviour, self.confounded, self.currency = behaviour, confounded, currency
        self.orders_only, self.visits_per_week = orders_only, visits_per_week
        self.sellers, self.noticing, self.carryover, self.fixed_prices = sellers, noticing, carryover, fixed_prices
        self.kind, self.percent_value, self.delivery_value = kind, percent_value, delivery_value

        self._step_cents = 100 * currency
        self._behaviour = BEHAVIOURS[behaviour]._replace(
            noticing=noticing, carryover=carryover, percent_value=percent_value, delivery_value=delivery_value
        )
        self._customers = draw_customers(shops, self._rng(RandomStream.CUSTOMERS))
        self._seasons = [
            draw_season(week, confounded, self._rng(RandomStream.SEASON, week=week)) for week in range(weeks)
        ]
        drawn = (
            draw_shop(number, self._customers, visits_per_week, self._rng(RandomStream.SHOP, number))
            for number in range(1, shops + 1)
        )
        self._shops = {shop.id: self._fitted_out(shop) for shop in drawn if shop.opening_week < weeks}
        self._history = {shop.id: list(self._run_campaigns(shop)) for shop in self._shops.values()}
        self._best_menus: dict[tuple[str, Kind], Menu] = {}
        self._origin = ""  # of a market that was continued, which its settings alone do not give

    def __repr__(self) -> str:
        return self._origin or f"Market({', '.join(f'{name}={value!r}' for name, value in self._settings().items())})"

    @property
    def shop_ids(self) -> list[str]:
        """The shops that are open by the last week."""
        return list(self._shops)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The `visits`, `campaigns`, `shops` and `customers` tables, with money in units."""
        weeks = sorted((row for rows in self._history.values() for row in rows), key=lambda row: row.week)
        sampled, stocks = [], {shop_id: np.zeros(len(self._customers.age)) for shop_id in self._shops}
        for row in weeks:
            shop, week, spells = row
            rng, menus = self._rng(RandomStream.VISITS, shop.number, week), [spell.menu for spell in spells]
            setting = self._behaviour, menus, row.spells_seen, self._seasons[week], stocks[shop.id]
            sampled.append(sample_visits(shop, self._customers, *setting, self.currency, rng))
        visits = logs.visits_table(weeks, sampled, self.currency)
        return {
            "visits": visits.dropna(subset="basket", ignore_index=True) if self.orders_only else visits,
            "campaigns": logs.campaigns_table(weeks, self.currency, with_kinds=self.kind != "amount"),
            "shops": logs.shops_table(list(self._shops.values())),
            "customers": logs.customers_table(self._customers),
        }

    def write(self, folder: Path | str) -> None:
        """Write the tables as CSV files, with a note that they are simulated."""
        with staged(Path(folder)) as scratch:
            for name, table in self.tables().items():
                table.to_csv(scratch / f"{name}.csv", index=False)
            note = f"This data is simulated, by liftworks.experiments.market.{self!r}.\n"
            (scratch / "SIMULATED.txt").write_text(note, encoding="utf-8")

    def continued(self, weeks: int, campaigns: pd.DataFrame) -> "Market":
        """This market after further weeks, in which shops run the given campaigns in place of their own guesses.

        `campaigns` is like the table of that name, with money in units: a shop with no row has no campaign.
        The earlier weeks stay as they are.
        """
        if not isinstance(weeks, int | np.integer) or weeks < 1:
            raise InputError(f"weeks must be a whole number of at least 1; got {weeks!r}.")
        settings = self._settings()
        settings["weeks"] += weeks
        later = Market(**settings)
        for shop_id in campaigns["shop_id"].unique():
            later._shop(shop_id)
        fees = {shop_id: later.delivery_fee(shop_id) for shop_id in later.shop_ids}
        spells = logs.weekly_spells(campaigns, fees, range(self.weeks, later.weeks), later._arrays)
        for shop in later._shops.values():
            later._history[shop.id] = self._history.get(shop.id, []) + [
                logs.ShopWeek(shop, week, tuple(spells[shop.id, week]))
                for week in range(max(self.weeks, shop.opening_week), later.weeks)
            ]
        later._origin = f"{self!r}.continued({weeks}, campaigns)"
        return later

    def delivery_fee(self, shop_id: str) -> int:
        """In cents. It is zero unless the market's kind is `delivery` or `mixed`."""
        return self._shop(shop_id).fee * self._step_cents

    def current_menu(self, shop_id: str) -> Menu:
        """The menu of the log's last week."""
        return self._history[self._shop(shop_id).id][-1].menu.to_menu(self._step_cents)

    def true_week(self, shop_id: str, menu: Menu) -> tuple[float, float]:
        """Expected net GMV and discount cost in an ordinary week, in units. The menu need not be legal.

        A waived delivery fee counts as a discount.
        """
        batch = self._arrays(shop_id, menu).as_column()
        net_gmv, cost = expected_week(self._shop(shop_id), self._behaviour, batch)
        return net_gmv.item() * self.currency, cost.item() * self.currency

    def best_menu(self, shop_id: str, kind: Kind | None = None) -> Menu:
        """The legal menu of a kind with the highest true net GMV that a search finds.

        By default the kind is the market's, and an amount off in a mixed market.
        """
        shop, kind = self._shop(shop_id), self._kind_sought(kind)
        if (shop_id, kind) not in self._best_menus:
            best = best_tiers(lambda menus: expected_week(shop, self._behaviour, menus)[0], shop, kind)
            self._best_menus[shop_id, kind] = best.to_menu(self._step_cents)
        return self._best_menus[shop_id, kind]

    def judge(self, menus: Mapping[str, Menu], kind: Kind | None = None) -> TrueResult:
        """Compare `menus` with the current ones and the best of a kind. A shop that is left out keeps its menu."""
        kind = self._kind_sought(kind)
        proposed = {shop_id: self.true_week(shop_id, menu)[0] for shop_id, menu in menus.items()}
        current = {shop_id: self.true_week(shop_id, self.current_menu(shop_id))[0] for shop_id in self._shops}
        best = {shop_id: self.true_week(shop_id, self.best_menu(shop_id, kind))[0] for shop_id in self._shops}
        for shop_id in self._shops:
            # A menu of another kind may beat all of this one, and then the best advice is to keep it.
            if any(tier.kind != kind for tier in self.current_menu(shop_id)):
                best[shop_id] = max(best[shop_id], current[shop_id])
        proposed = current | proposed

        lift, best_lift = (sum(values.values()) / sum(current.values()) - 1 for values in (proposed, best))
        lifts = {shop_id: proposed[shop_id] / current[shop_id] - 1 for shop_id in current}
        return TrueResult(
            lift=lift,
            best_lift=best_lift,
            captured=lift / best_lift if best_lift > 0 else math.nan,
            shops_worse=sum(shop_lift < -0.01 for shop_lift in lifts.values()),
            lifts=lifts,
            profit=self._profit(menus) / self._profit({}) - 1,
        )

    def _profit(self, menus: Mapping[str, Menu]) -> float:
        weeks = (
            (shop.margin, *self.true_week(shop.id, menus.get(shop.id, self.current_menu(shop.id))))
            for shop in self._shops.values()
        )
        return sum(margin * (net_gmv + cost) - cost for margin, net_gmv, cost in weeks)

    def _kind_sought(self, kind: Kind | None) -> Kind:
        if kind is None:
            return next((known for known in KINDS if known == self.kind), "amount")
        _check_choice("kind", kind, KINDS)
        if kind == "delivery" and not self._charges_delivery:
            raise InputError(f"Shops of a market of kind {self.kind} have no fee to waive. Use delivery or mixed.")
        return kind

    @property
    def _charges_delivery(self) -> bool:
        return self.kind in ("delivery", "mixed")

    def _arrays(self, shop_id: str, menu: Menu) -> TierArrays:
        """Where a shop's log shows no fee, free delivery is worth what the tier says."""
        arrays, fee = TierArrays.from_menu(menu, self._step_cents), self.delivery_fee(shop_id)
        for _, worth, *rest in menu:
            if fee and rest == ["delivery"] and worth != fee:
                raise InputError(f"Free delivery at {shop_id} is worth its fee of {money(fee)}, not {money(worth)}.")
        return arrays

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _run_campaigns(self, shop: SimulatedShop) -> Iterator[logs.ShopWeek]:
        sellers, menu = SELLERS[self.sellers], None
        for week in range(shop.opening_week, self.weeks):
            rng = self._rng(RandomStream.SELLER, shop.number, week)
            if week in sellers.pause:
                menu = None
            elif menu is None or rng.random() < sellers.change_chance:
                caution = 0.9 * self._seasons[week].slowness + 0.6 * shop.weakness if self.confounded else 0.0
                menu = sellers.menu(shop, self.kind, caution, rng)
            yield logs.ShopWeek.showing(shop, week, TierArrays.from_menu((), 1) if menu is None else menu)

    def _fitted_out(self, shop: SimulatedShop) -> SimulatedShop:
        if self.carryover:
            shop = with_regulars(shop, self._customers)
        if self.fixed_prices:
            price = shop.typical_basket * self._rng(RandomStream.PRICE, shop.number).uniform(0.15, 0.45)
            shop = replace(shop, price=round(4 * price) / 4)  # quarters are exact in floating point
        if self._charges_delivery:
            fee = shop.typical_basket * self._rng(RandomStream.FEE, shop.number).uniform(0.06, 0.15)
            shop = replace(shop, fee=round(fee))
        return shop

    def _shop(self, shop_id: str) -> SimulatedShop:
        if shop_id not in self._shops:
            raise InputError(f"This market has no shop {shop_id!r}. Use one of its shop_ids, such as 'shop-001'.")
        return self._shops[shop_id]

    def _rng(self, stream: RandomStream, shop: int = 0, week: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, shop, week])


def _check_choice(name: str, key: str, known: Collection[str]) -> None:
    if key not in known:
        raise InputError(f"{name} must be one of {', '.join(known)}; got {key!r}.")
