"""Which menu each shop had on show, day by day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from liftworks.tables.cells.dates import DAY
from liftworks.tables.market.tier_columns import tiers_in
from liftworks.tiers import Menu, Tier, as_menu, payouts

_Tier = tuple[int, int, Tier]  # with its first day and its last


def spells(campaigns: pd.DataFrame, shop_ids: Iterable[str], first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    """For each shop, the gapless spells from `first` to `last` in which its menu stayed the same."""
    starts = (campaigns["start"] - first).dt.days.clip(lower=0)
    ends = (campaigns["end"].fillna(last).clip(upper=last) - first).dt.days
    tiers: defaultdict[str, list[_Tier]] = defaultdict(list)
    columns = (campaigns["shop_id"].tolist(), starts.tolist(), ends.tolist(), tiers_in(campaigns))
    for shop, start, end, tier in zip(*columns, strict=True):
        if start <= end:
            tiers[shop].append((start, end, tier))

    days = (last - first).days + 1
    rows = [(shop, *spell) for shop in shop_ids for spell in _shop_spells(tiers[shop], days)]
    frame = pd.DataFrame(rows, columns=["shop_id", "start", "end", "menu"])
    for name in ("start", "end"):
        frame[name] = (first + pd.to_timedelta(frame[name], unit="D")).astype(DAY)
    return frame


def _shop_spells(tiers: list[_Tier], days: int) -> Iterator[tuple[int, int, Menu]]:
    starting: defaultdict[int, list[_Tier]] = defaultdict(list)
    for tier in tiers:
        starting[tier[0]].append(tier)
    changes = {*starting, *(end + 1 for _, end, _ in tiers)} - {days}

    running: list[_Tier] = []
    since = 0
    shown: Menu = ()
    for day in sorted(changes):
        running = [tier for tier in running if tier[1] >= day] + starting[day]
        menu = as_menu(tier for _, _, tier in running)
        if menu != shown:
            if day > since:
                yield since, day - 1, shown
            since, shown = day, menu
    yield since, days - 1, shown


def discounts_due(orders: pd.DataFrame, calendar: pd.DataFrame, *, delivery: bool = False) -> np.ndarray:
    """Each order's `payouts` under the spells of `calendar`: by default, its receipt's. Orders come sorted by date."""
    menus = pd.merge_asof(
        orders[["date", "shop_id"]], calendar.sort_values("start"), left_on="date", right_on="start", by="shop_id"
    )["menu"]
    numbers, distinct = pd.factorize(menus)
    return payouts(numbers, distinct, orders["basket"].to_numpy(float), delivery=delivery).astype(np.int64)
