"""The market as an analyst would see it: the product's four input tables, and nothing of the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.market.history import Visits
from liftworks.experiments.market.population import Customers, Shop, coordinates
from liftworks.experiments.market.tiers import Ints, Menu, Tiers
from liftworks.tables.market.spells import spells

FIRST_DAY = np.datetime64("2025-01-06")  # a Monday


class ShopWeek(NamedTuple):
    shop: Shop
    week: int
    menu: Tiers


def visits_table(weeks: Sequence[ShopWeek], visits: Sequence[Visits], currency: int) -> pd.DataFrame:
    counts = [len(week.day) for week in visits]
    day, customer, basket, discount = map(np.concatenate, zip(*visits, strict=True))
    # Rounding down never lifts a basket over a threshold that it fell short of.
    hundredths = np.maximum(np.floor(basket * 100), 1)
    table = pd.DataFrame(
        {
            "date": FIRST_DAY + np.repeat([7 * row.week for row in weeks], counts) + day,
            "shop_id": pd.Index([row.shop.id for row in weeks]).repeat(counts),
            "customer_id": _customer_ids(customer.max(initial=0) + 1)[customer],
            "basket": hundredths * currency / 100,
            "discount_paid": discount * currency,
        }
    )
    return table.sort_values("date", kind="stable", ignore_index=True)


def campaigns_table(weeks: Sequence[ShopWeek], currency: int) -> pd.DataFrame:
    """One row a tier a week, even where a menu runs on, so that later weeks never rewrite a row."""
    counts = [len(row.menu.thresholds) for row in weeks]
    start = FIRST_DAY + np.repeat([7 * row.week for row in weeks], counts)
    return pd.DataFrame(
        {
            "shop_id": pd.Index([row.shop.id for row in weeks]).repeat(counts),
            "start": start,
            "end": start + 6,
            "threshold": np.concatenate([row.menu.thresholds for row in weeks]) * currency,
            "discount": np.concatenate([row.menu.discounts for row in weeks]) * currency,
        }
    )


def weekly_menus(campaigns: pd.DataFrame, shop_ids: Sequence[str], weeks: range) -> dict[tuple[str, int], Menu]:
    """The reverse of `campaigns_table`: the menu of each shop and week."""
    cents = {name: (campaigns[name] * 100).round().astype("int64") for name in ("threshold", "discount")}
    rows = campaigns.assign(**cents, **{name: pd.to_datetime(campaigns[name]) for name in ("start", "end")})
    first, last = (pd.Timestamp(FIRST_DAY + day) for day in (7 * weeks.start, 7 * weeks.stop - 1))
    menus: dict[tuple[str, int], Menu] = {}
    for shop_id, start, end, menu in spells(rows, shop_ids, first, last).itertuples(index=False):
        if start.weekday():
            raise InputError(
                f"The menu of {shop_id!r} changes on {start:%A %Y-%m-%d}. Simulated weeks start on Monday."
            )
        menus |= {(shop_id, week): menu for week in weeks[(start - first).days // 7 : (end - first).days // 7 + 1]}
    return menus


def shops_table(shops: Sequence[Shop]) -> pd.DataFrame:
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


def _customer_ids(count: int) -> pd.Index:
    return pd.Index([f"customer-{number:05d}" for number in range(1, count + 1)])


def _city_names(cities: Ints) -> list[str]:
    return [f"city-{city + 1}" for city in cities]
