"""Each shop's potential customers: its own visitors and those who live near it, by how often they come."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from liftworks.models.dmcnet.features import Context

NEIGHBOURS, NEIGHBOUR_VISITS = 100, 20.0  # the customers nearest to a shop count as this many of its visits
MAX_SAMPLE = 300


def potential_customers(shop_ids: pd.Index, visits: pd.DataFrame, context: Context) -> pd.DataFrame:
    """shop_id, customer_id, weekday and weight, in the order of `shop_ids`. Every shop has at least a stranger."""
    own = visits[["shop_id", "customer_id"]].assign(weekday=visits["date"].dt.day_of_week, weight=1.0)
    others = pd.concat([_neighbours(visits, context), pd.DataFrame({"shop_id": shop_ids, "weight": 1e-3})])
    everyone = pd.concat([own, others.assign(weekday=np.arange(len(others)) % 7)], ignore_index=True)
    everyone = everyone.iloc[np.argsort(shop_ids.get_indexer(everyone["shop_id"]), kind="stable")]

    # A systematic sample keeps a huge shop as cheap as any other.
    by_shop = everyone.groupby("shop_id")["weight"]
    marks = np.floor(MAX_SAMPLE * by_shop.cumsum() / by_shop.transform("sum") + 0.5)
    everyone["weight"] = marks - marks.groupby(everyone["shop_id"]).shift(fill_value=0)
    return everyone[everyone["weight"] > 0]


def _neighbours(visits: pd.DataFrame, context: Context) -> pd.DataFrame | None:
    often = visits["customer_id"].value_counts()
    shops, customers = (table.dropna(subset=["lat", "lon"]) for table in (context.shops, context.customers))
    customers = customers[often.index.get_indexer(customers["customer_id"]) >= 0]
    if shops.empty or customers.empty:
        return None
    count = min(NEIGHBOURS, len(customers))
    _, near = KDTree(_on_globe(customers)).query(_on_globe(shops), [*range(1, count + 1)])
    counts = often.reindex(customers["customer_id"]).to_numpy()[near]
    return pd.DataFrame(
        {
            "shop_id": shops["shop_id"].repeat(count).array,
            "customer_id": customers["customer_id"].array[near.ravel()],
            "weight": (NEIGHBOUR_VISITS * counts / counts.sum(1, keepdims=True)).ravel(),
        }
    )


def _on_globe(places: pd.DataFrame) -> np.ndarray:
    lat, lon = np.radians(places[["lat", "lon"]].to_numpy(float)).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
