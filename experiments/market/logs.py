"""The market as an analyst would see it: the product's four input tables, and nothing of the truth."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.market.history import KINDS, SampledVisits
from liftworks.experiments.market.population import Customers, SimulatedShop, coordinates
from liftworks.experiments.market.tiers import Ints, TierArrays, in_hundredths
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE, arm_spells, checked_range, parted
from liftworks.tables.market.spells import spells
from liftworks.tables.market.tier_columns import columns_of, tiers_from
from liftworks.tiers import Menu, Tier, as_cells

FIRST_DAY = np.datetime64("2025-01-06")  # a Monday


class Spell(NamedTuple):
    """Some days of a week on which a menu is shown: to everyone, or to one arm of the customers."""

    days: range  # from Monday
    menu: TierArrays
    arm: str | None = None
    hash_range: str | None = None


class ShopWeek(NamedTuple):
    shop: SimulatedShop
    week: int
    spells: tuple[Spell, ...]  # those for everyone first, in order and without gaps

    @classmethod
    def showing(cls, shop: SimulatedShop, week: int, menu: TierArrays) -> "ShopWeek":
        return cls(shop, week, (Spell(range(7), menu),))

    @property
    def menu(self) -> TierArrays:
        """The shop's own, on Sunday."""
        return [spell.menu for spell in self.spells if not spell.hash_range][-1]

    def spells_seen(self, day: Ints, customer: Ints) -> Ints:
        seen = np.zeros(len(day), dtype=int)
        for number, spell in enumerate(self.spells):
            applies = np.isin(day, spell.days)
            if spell.hash_range:
                applies &= checked_range(spell.hash_range).holds(pd.Series(customer).map(_customer_id))
            seen[applies] = number
        return seen


def visits_table(weeks: Sequence[ShopWeek], visits: Sequence[SampledVisits], currency: int) -> pd.DataFrame:
    counts = [len(week.day) for week in visits]
    day, customer, basket, discount, delivery = map(np.concatenate, zip(*visits, strict=True))
    table = pd.DataFrame(
        {
            "date": FIRST_DAY + np.repeat([7 * row.week for row in weeks], counts) + day,
            "shop_id": pd.Index([row.shop.id for row in weeks]).repeat(counts),
            "customer_id": _customer_ids(customer.max(initial=0) + 1)[customer],
            "basket": in_hundredths(basket) * currency / 100,
            "discount_paid": discount,
        }
    )
    if any(row.shop.fee for row in weeks):
        table["delivery_paid"] = delivery
    return table.sort_values("date", kind="stable", ignore_index=True)


def campaigns_table(weeks: Sequence[ShopWeek], currency: int, with_kinds: bool) -> pd.DataFrame:
    """One row a tier a week, even where a menu runs on, so that later weeks never rewrite a row.

    It has `kind` and `cap` if `with_kinds` is set, or if some tier needs them.
    """
    rows = [
        (
            shop.id,
            *(FIRST_DAY + 7 * week + day for day in (days[0], days[-1])),
            threshold,
            discount,
            arm,
            hash_range,
            kind,
            cap,
        )
        for shop, week, spells in weeks
        for days, menu, arm, hash_range in spells
        for threshold, discount, kind, cap in _cells(menu, currency) or [(0, 0, "amount", np.nan)] * bool(hash_range)
    ]
    names = ["shop_id", "start", "end", "threshold", "discount", ARM, HASH_RANGE, "kind", "cap"]
    table = pd.DataFrame(rows, columns=names)
    unused = [] if table[HASH_RANGE].notna().any() else [ARM, HASH_RANGE]
    unused += [] if with_kinds or (table["kind"] != "amount").any() else ["kind", "cap"]
    return table.drop(columns=unused)


def weekly_spells(
    campaigns: pd.DataFrame, fees: Mapping[str, int], weeks: range, arrays: Callable[[str, Menu], TierArrays]
) -> dict[tuple[str, int], list[Spell]]:
    """The reverse of `campaigns_table`, by shop and week.

    `fees` has every shop's delivery fee in cents, and `arrays` checks and converts a shop's menu.
    """
    dates = {name: pd.to_datetime(campaigns[name]) for name in ("start", "end")}
    rows = campaigns.drop(columns=["kind", "cap"], errors="ignore").assign(
        **columns_of(_tiers(campaigns, fees)), **dates
    )
    own, arms = parted(rows[rows.columns.difference([ARM] * (HASH_RANGE not in rows))]).values()
    first, last = (pd.Timestamp(FIRST_DAY + day) for day in (7 * weeks.start, 7 * weeks.stop - 1))
    names, found = dict(zip(arms[HASH_RANGE], arms[ARM], strict=True)), defaultdict(list)
    for calendar in (spells(own, list(fees), first, last).assign(**{HASH_RANGE: None}), arm_spells(arms, first, last)):
        for shop_id, start, end, menu, hash_range in calendar.itertuples(index=False):
            begins, stop = (start - first).days, (end - first).days + 1
            for monday in range(begins - begins % 7, stop, 7):
                days = range(max(begins - monday, 0), min(stop - monday, 7))
                spell = Spell(days, arrays(shop_id, menu), names.get(hash_range), hash_range)
                found[shop_id, weeks[monday // 7]].append(spell)
    return found


def shops_table(shops: Sequence[SimulatedShop]) -> pd.DataFrame:
    city = np.array([shop.city for shop in shops])
    lat, lon = coordinates(city, np.array([shop.position for shop in shops]))
    return pd.DataFrame(
        {
            "shop_id": [shop.id for shop in shops],
            "city": _city_names(city),
            "category": [shop.category.name for shop in shops],
            "lat": lat,
            "lon": lon,
            "margin": [shop.margin for shop in shops],
        }
    )


def customers_table(customers: Customers) -> pd.DataFrame:
    lat, lon = coordinates(customers.city, customers.position)
    return pd.DataFrame(
        {
            "customer_id": _customer_ids(len(customers.age)),
            "age": customers.age,
            "gender": customers.gender,
            "city": _city_names(customers.city),
            "lat": lat,
            "lon": lon,
        }
    )


def _cells(menu: TierArrays, currency: int) -> list[tuple[Any, ...]]:
    """Each tier's threshold, discount, kind and cap."""
    if menu.terms:
        return [tuple(as_cells(tier).values()) for tier in menu.to_menu(100 * currency)]
    pairs = zip(menu.thresholds * currency, menu.discounts * currency, strict=True)
    return [(*pair, "amount", np.nan) for pair in pairs]


def _tiers(campaigns: pd.DataFrame, fees: Mapping[str, int]) -> list[Tier]:
    """Each row's tier. Free delivery that states no worth is worth the shop's fee."""
    given = campaigns.reindex(columns=["threshold", "discount", "cap", "kind"])
    kind = given.pop("kind").astype(object).fillna("").replace("", "amount")
    cells = (given.astype(float).fillna(0) * 100).round().astype("int64").assign(kind=kind)
    if unknown := kind[~kind.isin(KINDS)].tolist():
        raise InputError(f"A campaign's kind must be one of {', '.join(KINDS)}; got {unknown[0]!r}.")
    if capped := kind[(kind != "percent") & (cells["cap"] != 0)].tolist():
        raise InputError(f"A campaign of kind {capped[0]} has a cap. Only a percentage can have one.")
    unstated = (kind == "delivery") & (cells["discount"] == 0)
    return tiers_from(cells.assign(discount=np.where(unstated, campaigns["shop_id"].map(fees), cells["discount"])))


def _customer_ids(count: int) -> pd.Index:
    return pd.Index([_customer_id(number) for number in range(count)])


def _customer_id(number: int) -> str:
    return f"customer-{number + 1:05d}"


def _city_names(cities: Ints) -> list[str]:
    return [f"city-{city + 1}" for city in cities]
