"""A trained model applied to today's shops: who they are, and what each menu would bring them in a week."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from liftworks.errors import InputError
from liftworks.menus.request import Request, usual_kind
from liftworks.menus.shop import Forecasts, Shop, ThresholdFit
from liftworks.models.dmcnet.batch import Exposures
from liftworks.models.dmcnet.catchment import potential_customers
from liftworks.models.dmcnet.exposures import ExposureLog
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.forecasts import RecentWeeks, forecasts_of
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.logs import check_dates, exposure_log_of, without_stray_dates
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.open_days import MISSING_ROWS
from liftworks.tables import Dataset, menu_calendar

RECENT = pd.Timedelta(weeks=8)
MIN_RECENT_ORDERS = 8  # in those weeks, and one of them in their second half, for a shop to be active
MAX_CLOSED_DAYS = 7  # days since its last order, after which a busy shop has stopped trading
POOLED_BASKETS = 30  # the market's distribution of baskets counts as this many of a shop's own
QUANTILES = (np.arange(100) + 0.5) / 100
ORDINARY = [20, 97]  # of those quantiles
USUAL_DEPTH = 0.15  # the prior's logs show discounts up to about this share of their threshold
MAX_SHIFT = 1.5  # in basket size since training; good menus alone can raise it by a third


class ShopForecaster:
    """Forecasts for the week after the log, from its last eight weeks."""

    def __init__(self, model: DMCNet, dataset: Dataset) -> None:
        if model.card.kind == "offers" or dataset.visits is None:
            raise InputError("This model was trained on offers, which have no baskets, so it cannot value menus.")
        if other_data := model.card.fingerprint != dataset.fingerprint:
            check_dates(dataset)
        self.model, self.shop_ids = model, pd.Index(dataset.shop_ids, dtype="str")
        dataset = without_stray_dates(dataset)
        context, self.last_day = Context.of(dataset), dataset.last_day
        exposures, visits = exposure_log_of(dataset, after=self.last_day - RECENT)
        self.orders = visits.dropna(subset="basket")
        self.order_rows = self.orders.groupby("shop_id").indices
        self.fee_of, self.usual_kind = dataset.delivery_fee, usual_kind(dataset)
        self.margins = context.shop(self.shop_ids, "margin").dropna()
        sizes = self.orders["basket"].to_numpy(float) / model.encoder.scale_of(self.orders["shop_id"], context)
        if other_data:
            _check_same_market(sizes)
        self.market_baskets = np.quantile(sizes if len(sizes) else [1.0], QUANTILES)

        calendar = menu_calendar(dataset)
        self.current = dict(calendar.groupby("shop_id")["menu"].last()) | dict.fromkeys(dataset.unexplained_shops)
        self.shown = {
            shop_id: own.groupby("menu", sort=False)["weeks"].sum().to_dict()
            for shop_id, own in exposures.groupby("shop_id")
        }

        tomorrow = self.last_day + pd.Timedelta(days=1)
        customers = potential_customers(self.shop_ids, visits, context)
        weekday = pd.to_timedelta((customers["weekday"] - tomorrow.day_of_week) % 7, unit="D")
        rows = customers.assign(exposure=self.shop_ids.get_indexer(customers["shop_id"]), date=tomorrow + weekday)
        # Dated past every week that the model knows, which makes it an ordinary recent one.
        exposures = pd.DataFrame({"shop_id": self.shop_ids, "date": pd.Timestamp.max, "weeks": 1.0})
        self.audiences = model.encoder.encode(ExposureLog(exposures.assign(menu=[()] * len(exposures)), rows), context)
        self.weights = torch.tensor(rows["weight"].to_numpy(np.float32)).split(np.bincount(rows["exposure"]).tolist())

    def of(self, shop_ids: Sequence[str], request: Request) -> Iterator[tuple[Shop, Forecasts]]:
        kind = self.usual_kind if request.kind == "auto" else request.kind
        for shop_id, position in zip(shop_ids, self.shop_ids.get_indexer(shop_ids), strict=True):
            audience = self.audiences.of_exposures(torch.tensor([position]))
            orders = self.orders.iloc[self.order_rows.get(shop_id, [])]
            recent = RecentWeeks(len(orders), float(orders["basket"].sum()), self.shown.get(shop_id, {(): 1.0}))
            shop = self._shop(shop_id, orders, recent.weeks, audience.exposures, request)
            yield shop, forecasts_of(self.model, audience, self.weights[position], recent, kind)

    def _shop(self, shop_id: str, orders: pd.DataFrame, weeks: float, exposure: Exposures, request: Request) -> Shop:
        own, scale, network = orders["basket"].to_numpy(float), float(exposure.scale), self.model.network
        weights = np.r_[np.ones(len(own)), np.full(len(QUANTILES), POOLED_BASKETS / len(QUANTILES))]
        baskets = np.quantile(
            np.r_[own, scale * self.market_baskets], QUANTILES, weights=weights, method="inverted_cdf"
        )
        evidence = self.model.card.evidence
        # Among the shop's ordinary baskets any threshold is known ground. Beyond them, only those near the log's are.
        (lowest, highest), deepest = baskets[ORDINARY], 1.0 if request.explore else USUAL_DEPTH
        if evidence.highest and request.explore:
            lowest, highest = baskets[2], 1.5 * baskets[99]
        elif evidence.highest:
            lowest = min(lowest, max(baskets[2], evidence.lowest * scale))
            highest, deepest = (
                max(highest, min(1.5 * baskets[99], evidence.highest * scale)),
                max(deepest, evidence.deepest),
            )
        return Shop(
            id=shop_id,
            current=request.current.get(shop_id, self.current[shop_id]),
            active=bool(np.count_nonzero(own) >= MIN_RECENT_ORDERS) and self._trading(orders, weeks),
            orders_seen=len(own),
            evidence=evidence.label(shop_id),
            margin=self.margins.get(shop_id),
            baskets=baskets.tolist(),
            lowest=float(lowest),
            highest=float(highest),
            deepest=deepest,
            discounts_paid=float(orders["discount_paid"].sum()) / weeks,
            fit=ThresholdFit(*network.fit[exposure.shop[0]].tolist()) if isinstance(network, IntentNetwork) else None,
            orders=np.sort(own).tolist(),
            bunches=[amount for amount, _ in evidence.bunches.get(shop_id, [])],
            delivery_fee=self.fee_of(shop_id),
            kinds_seen=evidence.kinds,
            rivals=self.model.rivals,
        )

    def _trading(self, orders: pd.DataFrame, weeks: float) -> bool:
        silence = (self.last_day - orders["date"].max()).days
        stopped = silence >= MAX_CLOSED_DAYS and len(orders) / weeks * silence / 7 >= MISSING_ROWS
        return silence < RECENT.days / 2 and not stopped


def _check_same_market(sizes: np.ndarray) -> None:
    """`sizes` are recent baskets over the typical baskets that the model knows."""
    ratio = np.exp(np.log(sizes[sizes > 0]).mean()) if sizes.any() else 1
    if not 1 / MAX_SHIFT < ratio < MAX_SHIFT:
        raise InputError(
            f"Recent baskets are {ratio:.3g} times those that this model was trained on, so its menus would not fit "
            "them. Leave out --model, or train it on this data."
        )
