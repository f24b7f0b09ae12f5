"""A trained model applied to today's shops: who might come, and what each menu would bring in a week."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree

from liftworks.errors import InputError
from liftworks.menus.request import Request
from liftworks.menus.shop import Forecast, Shop, Week
from liftworks.models.dmcnet.batch import Batch, Takings, Tiers
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.network import Network
from liftworks.models.dmcnet.showings import Shown
from liftworks.tables import Dataset, Menu, menu_calendar

RECENT_WEEKS = 8
LEAST_ORDERS = 8  # in those weeks, and one of them in their second half, for a shop to be active
POOLED_BASKETS = 30  # the market's distribution of baskets counts as this many of a shop's own
NEIGHBOURS, NEIGHBOUR_VISITS = 100, 20.0  # the customers nearest to a shop count as this many of its visits
LARGEST_AUDIENCE = 300
QUANTILES = (np.arange(100) + 0.5) / 100
MENUS_AT_ONCE = 256


class Demand:
    """Forecasts for the week after the log, from its last eight weeks."""

    def __init__(self, model: DMCNet, dataset: Dataset) -> None:
        if model.card.kind == "offers" or dataset.visits is None:
            raise InputError("This model was trained on offers, which have no baskets, so it cannot value menus.")
        self.model, self.context = model, Context.of(dataset)
        self.tomorrow = dataset.last_day + pd.Timedelta(days=1)
        self.visits = dataset.visits[dataset.visits["date"] >= self.tomorrow - pd.Timedelta(weeks=RECENT_WEEKS)]
        self.opened = dataset.visits.groupby("shop_id")["date"].min()
        self.calendar = menu_calendar(dataset)
        self.current: dict[str, Menu | None] = {
            **self.calendar.groupby("shop_id")["menu"].last(),
            **dict.fromkeys(dataset.unexplained_shops),
        }
        self.orders = self.visits.dropna(subset="basket")
        sizes = self.orders["basket"].to_numpy(float) / model.encoder.scale_of(self.orders["shop_id"], self.context)
        self.market_baskets = np.quantile(sizes if len(sizes) else [1.0], QUANTILES)

    def of(self, shop_ids: Sequence[str], request: Request) -> Iterator[tuple[Shop, Forecast, list[Forecast]]]:
        """Each shop with its forecast, and the forecasts of the model's replicas."""
        ids = pd.Series(shop_ids, dtype="str")
        visits = self.visits[self.visits["shop_id"].isin(ids)]
        audience = self._audience(ids, visits)
        showings = pd.DataFrame({"shop_id": ids, "date": self.tomorrow + pd.Timedelta(weeks=1), "weeks": 1.0})
        batch = self.model.encoder.encode(Shown(showings.assign(menu=[()] * len(ids)), audience), self.context)
        weights = torch.tensor(audience["weight"].to_numpy(np.float32)).split(
            audience["showing"].value_counts(sort=False).tolist()
        )
        orders = dict(iter(visits.dropna(subset="basket").groupby("shop_id")))
        shown = self._weeks_on_show(visits)
        margins = self.context.shop(ids, "margin").to_numpy(float, na_value=np.nan)

        for i, shop_id in enumerate(shop_ids):
            customers = batch.of_showings(torch.tensor([i]))
            shop = self._shop(
                shop_id, orders.get(shop_id, self.orders[:0]), float(customers.showings.scale), margins[i], request
            )
            networks = (self.model.network, *self.model.replicas)
            forecast, *replicas = (
                _forecast(network, customers, weights[i], shop.orders_seen, shown.get(shop_id, {(): 1.0}))
                for network in networks
            )
            yield shop, forecast, replicas

    def _shop(self, shop_id: str, orders: pd.DataFrame, scale: float, margin: float, request: Request) -> Shop:
        own = orders["basket"].to_numpy(float)
        weights = np.r_[np.ones(len(own)), np.full(len(QUANTILES), POOLED_BASKETS / len(QUANTILES))]
        baskets = np.quantile(
            np.r_[own, scale * self.market_baskets], QUANTILES, weights=weights, method="inverted_cdf"
        )
        lately = (orders["date"] >= self.tomorrow - pd.Timedelta(weeks=RECENT_WEEKS / 2)).any()

        evidence = self.model.card.evidence
        lowest, highest, deepest = baskets[20], 1.25 * baskets[96], 1.0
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
            margin=None if np.isnan(margin) else float(margin),
            baskets=baskets.tolist(),
            lowest=float(lowest),
            highest=float(highest),
            deepest=deepest,
        )

    def _weeks_on_show(self, visits: pd.DataFrame) -> dict[str, dict[Menu, float]]:
        """For how many of the recent weeks each shop showed each menu, counting from the day that it opened."""
        spells = self.calendar[self.calendar["shop_id"].isin(visits["shop_id"].unique())]
        since = spells["shop_id"].map(self.opened).clip(lower=self.tomorrow - pd.Timedelta(weeks=RECENT_WEEKS))
        days = (spells["end"] - spells["start"].clip(lower=since)).dt.days + 1
        shown: dict[str, dict[Menu, float]] = {}
        for shop_id, menu, count in zip(spells["shop_id"], spells["menu"], days, strict=True):
            if count > 0:
                menus = shown.setdefault(shop_id, {})
                menus[menu] = menus.get(menu, 0) + count / 7
        return shown

    def _audience(self, ids: pd.Series, visits: pd.DataFrame) -> pd.DataFrame:
        """Potential customers: a shop's own visitors and those who live near it, by how often they come."""
        own = visits.groupby(["shop_id", "customer_id"], dropna=False).size().rename("weight").reset_index()
        stranger = pd.DataFrame({"shop_id": ids, "customer_id": pd.Series(dtype="str"), "weight": 1e-3})
        everyone = pd.concat([own, self._neighbours(ids), stranger], ignore_index=True)
        everyone["showing"] = pd.Index(ids).get_indexer(everyone["shop_id"])
        everyone = everyone.sort_values("showing", kind="stable")

        # A systematic sample keeps a huge shop as cheap as any other.
        by_shop = everyone.groupby("showing")["weight"]
        marks = np.floor(LARGEST_AUDIENCE * by_shop.cumsum() / by_shop.transform("sum") + 0.5)
        everyone["weight"] = marks - marks.groupby(everyone["showing"]).shift(fill_value=0)
        sample = everyone[everyone["weight"] > 0]
        weekday = sample.groupby("showing").cumcount().to_numpy() % 7
        return sample.assign(date=self.tomorrow + pd.to_timedelta(weekday, unit="D"))

    def _neighbours(self, ids: pd.Series) -> pd.DataFrame | None:
        often = self.visits["customer_id"].value_counts()
        shops = self.context.shops[self.context.shops["shop_id"].isin(ids)].dropna(subset=["lat", "lon"])
        customers = self.context.customers.dropna(subset=["lat", "lon"])
        customers = customers[customers["customer_id"].isin(often.index)]
        if shops.empty or customers.empty:
            return None
        count = min(NEIGHBOURS, len(customers))
        _, near = KDTree(_on_globe(customers)).query(_on_globe(shops), [*range(1, count + 1)])
        visits = often.reindex(customers["customer_id"]).to_numpy()[near]
        return pd.DataFrame(
            {
                "shop_id": shops["shop_id"].repeat(count).array,
                "customer_id": customers["customer_id"].array[near.ravel()],
                "weight": (NEIGHBOUR_VISITS * visits / visits.sum(1, keepdims=True)).ravel(),
            }
        )


def _on_globe(places: pd.DataFrame) -> np.ndarray:
    lat, lon = np.radians(places[["lat", "lon"]].to_numpy(float)).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _forecast(
    network: Network, customers: Batch, weights: torch.Tensor, orders: int, shown: dict[Menu, float]
) -> Forecast:
    """The network gives takings per visit. The visits a week are those that explain the shop's recent orders."""
    with torch.inference_mode():
        takings = network.at_shop(customers, weights)
    visits = orders / (_in_chunks(takings, list(shown))[0] @ np.array(list(shown.values())))

    def forecast(menus: Sequence[Menu]) -> Week:
        _, gross, cost = visits * _in_chunks(takings, menus)
        return Week(gross - cost, cost)

    return forecast


@torch.inference_mode()
def _in_chunks(takings: Callable[[Tiers], Takings], menus: Sequence[Menu]) -> np.ndarray:
    chunks = (menus[start : start + MENUS_AT_ONCE] for start in range(0, len(menus), MENUS_AT_ONCE))
    return torch.cat([torch.stack(takings(Tiers.of(chunk))) for chunk in chunks], 1).double().numpy()
