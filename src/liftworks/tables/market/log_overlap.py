"""Whether two logs are of one market, judged by the days that both cover."""

from typing import NamedTuple

import pandas as pd

DAYS_COMPARED, MIN_ORDERS = 14, 10
MIN_AGREEMENT = 0.5  # of what chance leaves. The rest may be corrections and refunds
MAX_CHANCE = 0.9


class Overlap(NamedTuple):
    """Both are None where the logs cannot tell."""

    shops: float | None = None  # the share of either log's orders at shops that both have, whichever is less
    agree: bool | None = None  # whether those shops had the same orders


def overlap(earlier: pd.DataFrame, later: pd.DataFrame) -> Overlap:
    """Of two tables of visits. Any two markets may each have a shop `001`, so ids alone prove nothing."""
    if earlier.empty or later.empty:
        return Overlap()
    last = min(log["date"].max() for log in (earlier, later))
    first = max(earlier["date"].min(), later["date"].min(), last - pd.Timedelta(days=DAYS_COMPARED))
    # An export may have been cut in the middle of its first or its last day.
    old, new = (log[log["date"].between(first, last, "neither") & log["basket"].notna()] for log in (earlier, later))
    if min(len(old), len(new)) < MIN_ORDERS:
        return Overlap()
    in_new, in_old = old["shop_id"].isin(new["shop_id"]), new["shop_id"].isin(old["shop_id"])
    # By customers too, since amounts change when an export starts to leave out tax.
    verdicts = {_same(old[in_new], new[in_old], key) for key in ("basket", "customer_id")} - {None}
    return Overlap(float(min(in_new.mean(), in_old.mean())), any(verdicts) if verdicts else None)


def _same(old: pd.DataFrame, new: pd.DataFrame, key: str) -> bool | None:
    """Fixed prices and regular customers match by chance. How often is seen by comparing each day with the next."""
    old, new = (log[["date", "shop_id", key]].dropna() for log in (old, new))
    if min(len(old), len(new)) < MIN_ORDERS:
        return None
    next_day = new.assign(
        date=(new["date"] + pd.Timedelta(days=1)).where(new["date"] < new["date"].max(), new["date"].min())
    )
    same, chance = _matched(old, new), _matched(old, next_day)
    return None if chance > MAX_CHANCE else same - chance >= MIN_AGREEMENT * (1 - chance)


def _matched(old: pd.DataFrame, new: pd.DataFrame) -> float:
    counts = pd.concat([old.value_counts(), new.value_counts()], axis=1, join="inner")
    return float(counts.min(axis=1).sum() / min(len(old), len(new)))
