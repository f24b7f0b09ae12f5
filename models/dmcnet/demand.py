"""A trained model applied to today's shops: what each menu would bring in a week."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from liftworks.errors import InputError
from liftworks.menus.request import Request
from liftworks.menus.shop import Forecast, Shop, Week
from liftworks.models.dmcnet.batch import Batch, Tiers
from liftworks.models.dmcnet.catchment import potential_customers
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.history import day_numbers
from liftworks.models.dmcnet.logs import check_last_days
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.network import Network
from liftworks.models.dmcnet.showings import Shown, logged_days
from liftworks.tables import Dataset, Menu, menu_calendar

RECENT = pd.Timedelta(weeks=8)
LEAST_ORDERS = 8  # in those weeks, and one of them in their second half, for a shop to be active
POOLED_BASKETS = 30  # the market's distribution of baskets counts as this many of a shop's own
QUANTILES = (np.arange(100) + 0.5) / 100
LARGEST_SHIFT = 1.5  # in basket size since training; good menus alone can raise it by a third
MENUS_AT_ONCE = 128  # more would spill out of the processor's cache


class WeeklyForecast:
    """The network gives takings per visit. The visits a week are those that explain the shop's recent orders."""

    @torch.inference_mode()
    def __init__(
        self, network: Network, audience: Batch, weights: torch.Tensor, orders: int, shown: Mapping[Menu, float]
    ) -> None:
        self._takings, self._orders, self._shown = network.at_shop(audience, weights), orders, shown
        self._visits: float | None = None

    @torch.inference_mode()
    def __call__(self, menus: Sequence[Menu]) -> Week:
        # A call costs as much as dozens of menus, so the recent ones ride along with the first.
        valued = [*menus, *(self._shown if self._visits is None else ())]
        chunks = (valued[start : start + MENUS_AT_ONCE] for start in range(0, len(valued), MENUS_AT_ONCE))
        orders, gross, cost = (
            torch.cat([torch.stack(self._takings(Tiers.of(some))) for some in chunks], 1).double().numpy()
        )
        if self._visits is None:
            self._visits = self._orders / (orders[len(menus) :] @ list(self._shown.values()))
        return Week(self._visits * (gross - cost)[: len(menus)], self._visits * cost[: len(menus)])


class Demand:
    """Forecasts for the week after the log, from its last eight weeks."""

    def __init__(self, model: DMCNet, dataset: Dataset) -> None:
        if model.card.kind == "offers" or dataset.visits is None:
            raise InputError("This model was trained on offers, which have no baskets, so it cannot value menus.")
        self.model, self.shop_ids, context = model, pd.Index(dataset.shop_ids, dtype="str"), Context.of(dataset)
        self.tomorrow = dataset.last_day + pd.Timedelta(days=1)
        visits = dataset.visits[dataset.visits["date"] >= self.tomorrow - RECENT]
        self.orders = visits.dropna(subset="basket")
        self.order_rows = self.orders.groupby("shop_id").indices
        self.margins = context.shop(self.shop_ids, "margin").dropna()
        sizes = self.orders["basket"].to_numpy(float) / model.encoder.scale_of(self.orders["shop_id"], context)
        if model.card.fingerprint != dataset.fingerprint:
            check_last_days(dataset)
            _check_same_market(sizes)
        self.market_baskets = np.quantile(sizes if len(sizes) else [1.0], QUANTILES)

        calendar = menu_calendar(dataset)
        self.current = dict(calendar.groupby("shop_id")["menu"].last()) | dict.fromkeys(dataset.unexplained_shops)
        opened = dataset.visits.groupby("shop_id")["date"].min()
        logged = logged_days(dataset.visits["date"])
        self.shown = _weeks_on_show(calendar, opened, logged[logged > logged[-1] - RECENT.days])

        customers = potential_customers(self.shop_ids, visits, context)
        weekday = pd.to_timedelta((customers["weekday"] - self.tomorrow.day_of_week) % 7, unit="D")
        rows = customers.assign(showing=self.shop_ids.get_indexer(customers["shop_id"]), date=self.tomorrow + weekday)
        # Dated past every week that the model knows, which makes it an ordinary recent one.
        showings = pd.DataFrame({"shop_id": self.shop_ids, "date": pd.Timestamp.max, "weeks": 1.0})
        self.audiences = model.encoder.encode(Shown(showings.assign(menu=[()] * len(showings)), rows), context)
        self.weights = torch.tensor(rows["weight"].to_numpy(np.float32)).split(np.bincount(rows["showing"]).tolist())

    def of(self, shop_ids: Sequence[str], request: Request) -> Iterator[tuple[Shop, Forecast, list[Forecast]]]:
        """Each shop with its forecast, and the forecasts of the model's replicas."""
        for shop_id, position in zip(shop_ids, self.shop_ids.get_indexer(shop_ids), strict=True):
            audience = self.audiences.of_showings(torch.tensor([position]))
            shop, shown = (
                self._shop(shop_id, float(audience.showings.scale), request),
                self.shown.get(shop_id, {(): 1.0}),
            )
            forecast, *replicas = (
                WeeklyForecast(network, audience, self.weights[position], shop.orders_seen, shown)
                for network in (self.model.network, *self.model.replicas)
            )
            yield shop, forecast, list(replicas)

    def _shop(self, shop_id: str, scale: float, request: Request) -> Shop:
        orders = self.orders.iloc[self.order_rows.get(shop_id, [])]
        own = orders["basket"].to_numpy(float)
        weights = np.r_[np.ones(len(own)), np.full(len(QUANTILES), POOLED_BASKETS / len(QUANTILES))]
        baskets = np.quantile(
            np.r_[own, scale * self.market_baskets], QUANTILES, weights=weights, method="inverted_cdf"
        )
        lately = (orders["date"] >= self.tomorrow - RECENT / 2).any()

        evidence = self.model.card.evidence
        # An assumed response is trusted only among the shop's ordinary baskets.
        lowest, highest, deepest = baskets[20], baskets[97], 1.0
        if not evidence.why_assumed:
            lowest, highest = baskets[2], 1.5 * baskets[99]
            if not request.explore:
                lowest, highest = max(lowest, evidence.lowest * scale), min(highest, evidence.highest * scale)
                deepest = evidence.deepest
        return Shop(
            id=shop_id,
            current=request.current.get(shop_id, self.current[shop_id]),
            active=bool(np.count_nonzero(own) >= LEAST_ORDERS and lately),
            orders_seen=len(own),
            evidence=evidence.label(shop_id),
            margin=self.margins.get(shop_id),
            baskets=baskets.tolist(),
            lowest=float(lowest),
            highest=float(highest),
            deepest=deepest,
            discounts_paid=float(orders["discount_paid"].sum()) / sum(self.shown.get(shop_id, {(): 1.0}).values()),
        )


def _check_same_market(sizes: np.ndarray) -> None:
    """`sizes` are recent baskets over the typical baskets that the model knows."""
    ratio = np.exp(np.log(sizes[sizes > 0]).mean()) if sizes.any() else 1
    if not 1 / LARGEST_SHIFT < ratio < LARGEST_SHIFT:
        raise InputError(
            f"Recent baskets are {ratio:.3g} times those that this model was trained on, so its menus would not fit "
            "them. Leave out --model, or train it on this data."
        )


def _weeks_on_show(calendar: pd.DataFrame, opened: pd.Series, logged: np.ndarray) -> dict[str, dict[Menu, float]]:
    """For how many weeks of the `logged` days each shop showed each menu, from the day that it opened."""
    spells = calendar[calendar["shop_id"].isin(opened.index)]
    starts, ends = day_numbers(spells["start"].clip(lower=spells["shop_id"].map(opened))), day_numbers(spells["end"])
    days = np.searchsorted(logged, ends, side="right") - np.searchsorted(logged, starts)
    shown: dict[str, dict[Menu, float]] = {}
    for shop_id, menu, count in zip(spells["shop_id"], spells["menu"], days, strict=True):
        if count > 0:
            menus = shown.setdefault(shop_id, {})
            menus[menu] = menus.get(menu, 0) + count / 7
    return shown
