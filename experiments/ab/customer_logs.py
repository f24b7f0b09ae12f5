"""The units of a trial by customer.

A log of orders shows only those who bought, and a menu may change who does. So the units are equal slices of the range
of the hash, which are in the planned shares whoever turns up, and each slice is scaled to stand for the whole market.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.order_sums import DAY, TrialLog, UnitOfOrder
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.tables import Finding
from liftworks.tables.market.campaign_arms import hash_points
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.shop_log import GUEST, day_numbers
from liftworks.tables.trials.units import Units

SLICES, MIN_SLICES = 400, 40  # in all, and in an arm
MAX_MISSPELT = 0.01  # of the assigned customers


def customer_units(trial: TrialLog, assignment: Assignment, segments: list[str]) -> Units:
    """Without the design's hash, the units are the customers that the assignment lists."""
    log, rows = trial.log, assignment.rows
    span = pd.DataFrame({"start": [rows["start"].min()], "end": [rows["end"].max()]})
    trial.require_days(assignment, span["start"], span["end"])
    first, start, end = trial.windows(span)[["first", "start", "end"]].iloc[0]
    _check_spellings(assignment, log.customer_ids)
    if trial.plan:
        arms, widths, places = _slices(trial.plan, log.customer_ids)
        _check_assignment(trial.plan, assignment)
    else:
        arms, widths, places = rows["arm"].to_numpy(), np.ones(len(rows)), rows.index.get_indexer(log.customer_ids)
    places = np.append(places, -1)  # which is where GUEST points

    def within(shop_ids: pd.Index, *days: pd.Timestamp) -> UnitOfOrder:
        taking_part, (low, high) = log.shop_ids.isin(shop_ids), day_numbers(pd.Series(days))
        return lambda visits: np.where(
            taking_part[visits["shop"]] & visits["day"].between(low, high), places[visits["customer"]], -1
        )

    def units_at(shop_ids: pd.Index) -> Units:
        after = trial.sums(within(shop_ids, start, end), len(arms)).div(widths, axis="index")
        before = None
        if first < start:
            scale = (end - start + DAY) / (start - first) / widths
            before = trial.sums(within(shop_ids, first, start - DAY), len(arms)).mul(scale, axis="index")
        return trial.units(pd.Series(arms), after, before, assignment)

    shop_ids = pd.Index(trial.plan.menus) if trial.plan else log.shop_ids
    units, during = trial.by_segment(segments, shop_ids, units_at), within(shop_ids, start, end)
    spent = pd.concat(trial.placed(during)).groupby(["place", "customer"], as_index=False)["basket"].sum()
    if spent.empty and not (units.progress and units.progress.day < 7 and not units.progress.ended):
        raise InputError(
            f"No customer of {assignment.path} has a row in the log during the trial. Check the dates, and that the "
            "log has their ids as customer_id."
        )
    largest = spent.sort_values("basket").drop_duplicates("place", keep="last")
    guests = log.visits[
        (log.visits["customer"] == GUEST) & log.visits["day"].between(*day_numbers(pd.Series([start, end])))
    ]
    found = [
        (1, f"The trial counts the days from {start:%Y-%m-%d} to {end:%Y-%m-%d}."),
        (int(guests["basket"].count()), "Orders with no customer id are in no arm, and were left out."),
    ]
    seen = pd.Series(arms[spent["place"]]).value_counts()
    return replace(
        units,
        findings=[*units.findings, *(Finding("trial", message, count) for count, message in found if count)],
        faults=trial.not_as_planned(during, arms),
        ids=dict(zip(largest["place"].tolist(), log.customer_ids[largest["customer"]], strict=True)),
        noun="customer",
        counts={arm: int(seen.get(arm, 0)) for arm in trial.plan.split} if trial.plan else None,
    )


def _slices(plan: MenuPlan, customer_ids: pd.Index) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each slice's arm and width, and each customer's slice."""
    ranges = plan.hash_ranges()
    counts = [max(round(SLICES * plan.split[arm]), MIN_SLICES) for arm in ranges]
    starts = [
        np.linspace(own.low, own.high, count, endpoint=False)
        for own, count in zip(ranges.values(), counts, strict=True)
    ]
    edges = np.concatenate(starts)
    places = np.searchsorted(edges, hash_points(plan.salt, customer_ids), side="right") - 1
    return np.repeat(np.array(list(ranges), dtype=object), counts), np.diff(edges, append=1), places


def _check_assignment(plan: MenuPlan, assignment: Assignment) -> None:
    rows = assignment.rows
    if len(moved := rows.index[rows["arm"] != plan.arms_of(rows.index)]):
        raise InputError(
            f"{assignment.path} has {len(moved):,} customers, such as {moved[0]!r}, in another arm than their ids hash "
            "to. A spreadsheet may have changed the ids. Use the file as `ab design` wrote it."
        )


def _check_spellings(assignment: Assignment, logged: pd.Index) -> None:
    """An id that has lost its zeros hashes to any arm."""
    missing, new = assignment.rows.index.difference(logged), logged.difference(assignment.rows.index)
    changed = missing[missing.str.lower().str.lstrip("0").isin(new.str.lower().str.lstrip("0"))]
    if len(changed) > MAX_MISSPELT * len(assignment.rows):
        raise InputError(
            f"{len(changed):,} customers of {assignment.path}, such as {changed[0]!r}, are in the log only with other "
            "capitals or leading zeros, as after a spreadsheet has saved it. Export the ids as text."
        )
