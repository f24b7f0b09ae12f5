"""The market as an analyst would see it: the product's four input tables, and nothing of the truth."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.experiments.market.history import SampledVisits
from liftworks.experiments.market.population import Customers, SimulatedShop, coordinates
from liftworks.experiments.market.tiers import Ints, TierArrays
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE, arm_spells, checked_range, parted
from liftworks.tables.market.spells import spells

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
    rows = [
        (shop.id, *(FIRST_DAY + 7 * week + day for day in (days[0], days[-1])), *tier, arm, hash_range)
        for shop, week, spells in weeks
        for days, menu, arm, hash_range in spells
        for tier in list(zip(menu.thresholds * currency, menu.discounts * currency, strict=True))
        or [(0, 0)] * bool(hash_range)
    ]
    table = pd.DataFrame(rows, columns=["shop_id", "start", "end", "threshold", "discount", ARM, HASH_RANGE])
    return table if table[HASH_RANGE].notna().any() else table.drop(columns=[ARM, HASH_RANGE])


def weekly_spells(
    campaigns: pd.DataFrame, shop_ids: Sequence[str], weeks: range, step: int
) -> dict[tuple[str, int], list[Spell]]:
    """The reverse of `campaigns_table`, by shop and week. `step` is in cents."""
    cents = {name: (campaigns[name].fillna(0) * 100).round().astype("int64") for name in ("threshold", "discount")}
    rows = campaigns.assign(**cents, **{name: pd.to_datetime(campaigns[name]) for name in ("start", "end")})
    own, arms = parted(rows[rows.columns.difference([ARM] * (HASH_RANGE not in rows))]).values()
    first, last = (pd.Timestamp(FIRST_DAY + day) for day in (7 * weeks.start, 7 * weeks.stop - 1))
    names, found = dict(zip(arms[HASH_RANGE], arms[ARM], strict=True)), defaultdict(list)
    for calendar in (spells(own, shop_ids, first, last).assign(**{HASH_RANGE: None}), arm_spells(arms, first, last)):
        for shop_id, start, end, menu, hash_range in calendar.itertuples(index=False):
            begins, stop = (start - first).days, (end - first).days + 1
            for monday in range(begins - begins % 7, stop, 7):
                days = range(max(begins - monday, 0), min(stop - monday, 7))
                spell = Spell(days, TierArrays.from_menu(menu, step), names.get(hash_range), hash_range)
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


def _customer_ids(count: int) -> pd.Index:
    return pd.Index([_customer_id(number) for number in range(count)])


def _customer_id(number: int) -> str:
    return f"customer-{number + 1:05d}"


def _city_names(cities: Ints) -> list[str]:
    return [f"city-{city + 1}" for city in cities]
