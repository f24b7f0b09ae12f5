"""The units of a switchback: each shop's periods, in pairs, without the days of washout that begin each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.candidates import MIN_EXPECTED_ORDERS
from liftworks.experiments.ab.order_sums import BEFORE_DAYS, DAY, TrialLog, UnitOfOrder
from liftworks.tables import Finding
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.similar_ids import index_as_logged
from liftworks.tables.trials.assignments import COUNTED_FROM, Assignment
from liftworks.tables.trials.shop_log import day_numbers
from liftworks.tables.trials.units import Units

MIN_TRADE = 0.15  # of a usual period's; with less, as over a closed weekend, a period is left out with its pair


def switchback_units(trial: TrialLog, assignment: Assignment, segments: list[str]) -> Units:
    log, rows = trial.log, assignment.rows
    written = rows.index.unique()
    logged, lookalikes = index_as_logged(written, log.shop_ids)
    rows = rows.rename(index=dict(zip(written, logged, strict=True))).rename_axis("shop_id").reset_index()
    rows = rows.sort_values(["shop_id", "start"], ignore_index=True)
    _check_pairs(rows, assignment)
    trial.require_days(assignment, rows["start"].nsmallest(1), rows["end"].nlargest(1))

    start = day_numbers(rows["start"]).min()
    earlier = log.visits[log.visits["day"].between(start - BEFORE_DAYS, start - 1)]
    weekdays = weekday_weights(earlier if earlier["day"].nunique() >= 14 else log.visits)
    rows["scale"] = scales_of(weekdays, day_numbers(rows[COUNTED_FROM]), day_numbers(rows["end"]))
    ended = (progress := trial.progress(assignment)) is None or progress.ended

    def placer(some: pd.DataFrame) -> UnitOfOrder:
        shops = log.shop_ids.get_indexer(some["shop_id"]).astype(np.int64) << 32
        firsts, lasts = (shops + day_numbers(some[name]) for name in (COUNTED_FROM, "end"))
        order = np.argsort(firsts)

        def places(visits: pd.DataFrame) -> np.ndarray:
            keys = (visits["shop"].to_numpy(np.int64) << 32) + visits["day"].to_numpy()
            place = order[np.searchsorted(firsts[order], keys, side="right") - 1]
            return np.where((firsts[place] <= keys) & (keys <= lasts[place]), place, -1)

        return places

    def in_pairs(halves: pd.Series) -> pd.Series:
        return halves.groupby(rows.index // 2).transform("all")

    orders, complete = trial.sums(placer(rows), len(rows))["orders"], in_pairs(ended | (rows["end"] <= log.last_day))
    due = orders.where(complete).groupby(rows["shop_id"]).transform("mean") / rows["scale"]
    closed = ((orders == 0) & (due >= MIN_EXPECTED_ORDERS)) | ~rows["shop_id"].isin(log.shop_ids)
    usable = in_pairs(rows["scale"].notna() & (rows[COUNTED_FROM] >= log.first_day) & ~closed)
    if (periods := rows[complete & usable]).empty:
        periods = rows[:2].assign(scale=0.0)  # too few for any estimate, and the report can still say how long is left

    def units_at(shop_ids: pd.Index) -> Units:
        some = periods[periods["shop_id"].isin(shop_ids)]
        after = trial.sums(placer(some), len(some)).mul(some["scale"].to_numpy(), axis="index")
        return replace(trial.units(some["arm"], after, None, assignment), paired=True)

    if not rows["shop_id"].isin(log.shop_ids).any():
        raise InputError(
            f"No shop of {assignment.path}, such as {written[0]!r}, is in the log, whose shops are like "
            f"{log.shop_ids.min()!r}. Check the ids."
        )
    units = trial.by_segment(segments, pd.Index(periods["shop_id"].unique()), units_at)
    washout = (rows[COUNTED_FROM] - rows["start"]).dt.days.max()
    counted = f"Each period counts from its day {washout + 1}, and is scaled for its weekdays."
    lost = rows.loc[complete & ~usable, "shop_id"]
    left_out = (
        f"Pairs of periods with no trade in one half were left out, at {some_of(lost.unique())}: {len(lost) // 2:,}."
    )
    return replace(
        units,
        findings=[*units.findings, Finding("trial", counted, 1)],
        warnings=[*lookalikes, *[left_out] * bool(len(lost))],
        faults=trial.not_as_planned(placer(periods), periods["arm"].to_numpy()),
        ids=dict(enumerate(periods["shop_id"] + periods["start"].dt.strftime(" from %Y-%m-%d"))),
        noun="period",
    )


def weekday_weights(visits: pd.DataFrame) -> np.ndarray:
    """The orders on each weekday, indexed by a day's number modulo 7."""
    days = visits.loc[visits["basket"].notna(), "day"].to_numpy()
    if not len(days):
        return np.ones(7)
    each = np.bincount(np.arange(days.min(), days.max() + 1) % 7, minlength=7)
    return np.bincount(days % 7, minlength=7) / np.maximum(each, 1)


def scales_of(weekdays: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """What brings each period's sums to those of an ordinary period. NaN for one with next to no trade."""
    running = np.append(0, weekdays.cumsum())
    before, through = (days // 7 * running[7] + running[days % 7] for days in (firsts, lasts + 1))
    trade = (through - before) / (np.mean(through - before) or 1)
    return 1 / np.where(trade < MIN_TRADE, np.nan, trade)


def _check_pairs(rows: pd.DataFrame, assignment: Assignment) -> None:
    following = rows.groupby("shop_id")[["arm", "start"]].shift(-1)
    first_half = rows.groupby("shop_id").cumcount() % 2 == 0
    unpaired = first_half & (following["arm"].isna() | (following["arm"] == rows["arm"]))
    misdated = ~rows[COUNTED_FROM].between(rows["start"], rows["end"]) | (following["start"] < rows["end"] + DAY)
    if (wrong := unpaired | misdated).any() or rows["arm"].nunique() != 2:
        shop, start = rows.loc[wrong.idxmax(), ["shop_id", "start"]]
        raise InputError(
            f"{assignment.path} is not a switchback at {shop!r} from {start:%Y-%m-%d}. A shop's periods must follow "
            f"one another in pairs of the two arms, each with its {COUNTED_FROM} between its start and end."
        )
