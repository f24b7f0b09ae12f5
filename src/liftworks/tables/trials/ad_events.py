"""A log of served ads, one row an event, summed to the counts of each unit. docs/trials.md gives the format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import parse_flags, parse_text
from liftworks.tables.cells.short_cuts import ids_of, labels_of
from liftworks.tables.conventions import Conventions
from liftworks.tables.layout import SIMULATED
from liftworks.tables.market import schemas
from liftworks.tables.sheets.headers import Matched, Schema, find_column, header_key, match_columns
from liftworks.tables.sheets.sheet import Column, Finding, Sheet
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.long_tables import LongTable, first_sheet, without_unlabelled_totals
from liftworks.tables.trials.trial_table import ARM_HEADERS
from liftworks.tables.trials.units import ARM, Tally, Units

TABLE = "events"
EVENTS = Schema(
    {
        "id": ["user_id", "customer_id", "visitor_id", "unit_id", "user", "email", "phone"],
        "event": ["event_type", "event_name", "action"],
        "date": schemas.VISITS.synonyms["date"],
        ARM: ARM_HEADERS,
        "cost": ["income", "price"],
        "non_target": [],
        "advertiser_non_target": [],
        "unit": [],
    }
)
_KINDS = {"request": "request", "display": "display", "impression": "display", "click": "click"}
_KINDS |= {"conversion": "conversion"}
_FILE = re.compile(r"events(?:\.(?:csv|tsv|txt)(?:\.gz)?|\.gz|\.parquet|\.pq|\.xlsx)")

IsListed = Callable[[Column], np.ndarray]
ArmOf = Callable[[pd.Series], np.ndarray]


@dataclass(frozen=True)
class EventOptions:
    """What the log alone does not say.

    Attributes:
        assignment: Units and their arms. Events outside its dates are the before period, or are left out.
        arm_of: Gives the arms of units that neither the log nor the assignment places.
        non_targeting: Tells which ids are on the non-targeting list, in place of the `non_target` column.
    """

    assignment: Assignment | None = None
    arm_of: ArmOf | None = None
    non_targeting: IsListed | None = None
    segments: Sequence[str] = ()
    conventions: Conventions | None = None


def find_events(path: Path, headers: Mapping[str, str], outcomes: Sequence[str] = ()) -> Path | None:
    """The log of ad events that a file is, or that a folder holds as `events.csv` or the like.

    A file with a column among `outcomes` has been counted already, whatever else it says of events.
    """
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if _FILE.fullmatch(file.name.lower()))
        if len(files) > 1:
            raise InputError(f"{path} has both {files[0].name} and {files[1].name}. Keep one of them.")
        return files[0] if files else None
    if not path.is_file():
        return None
    sheet = first_sheet(path, EVENTS.keys | set(map(header_key, headers.values())))
    if any(find_column(sheet, name) for name in ("clicks", *outcomes) if name != "income"):
        return None
    words = [headers["event"]] if "event" in headers else ["event", *EVENTS.synonyms["event"]]
    named = [header for word in words if (header := find_column(sheet, word))]
    return path if any(_kinds(sheet.column(header)).notna().any() for header in named) else None


def read_events(path: Path, headers: Mapping[str, str], options: EventOptions) -> Units:
    """`headers` maps our column names to the user's."""
    log = _Log(path, headers, options)
    if not log.tally.has_rows(before=False):
        raise InputError(f"{path} has no events within the trial's dates. Check the dates of the assignment.")
    findings = log.table.findings(TABLE)
    if options.assignment:  # as rows without events, so that a unit that saw nothing counts as zero
        rows = options.assignment.rows
        labels = {name: rows[name] for name in (ARM, *options.segments) if name in rows}
        log.tally.add(rows.index.to_series(), labels, {}, np.zeros(len(rows), dtype=bool))
        findings += options.assignment.findings
    log.tally.close()
    scale = 1.0
    if log.tally.has_rows(before=True):
        scale = ((max(log.days) - log.start).days + 1) / (log.start - min(log.days)).days
    return _units(path, log.tally, options, findings, scale)


def read_history(
    path: Path, headers: Mapping[str, str], conventions: Conventions | None = None
) -> tuple[pd.DataFrame, int]:
    """The counts by unit of a log from before any trial, and how many days it spans (0 if it has no dates)."""
    log = _Log(path, headers, EventOptions(conventions=conventions), with_arms=False)
    log.tally.close()
    counts = pd.DataFrame(log.tally.sums()[0], index=log.tally.ids(np.ones(log.tally.size, dtype=bool)))
    return counts.astype("float64"), (max(log.days) - min(log.days)).days + 1 if log.days else 0


class _Log:
    """A log, read into a tally that is still open."""

    def __init__(self, path: Path, headers: Mapping[str, str], options: EventOptions, with_arms: bool = True) -> None:
        known = EVENTS.keys | set(map(header_key, headers.values()))
        self.table, self.tally = LongTable(path, known, options.conventions), Tally(path)
        assigned = options.assignment.rows if options.assignment else pd.DataFrame({"start": [pd.NaT], "end": [pd.NaT]})
        self.start, self._end = assigned["start"].min(), assigned["end"].max()
        self.days: list[pd.Timestamp] = []  # the first and last of each piece
        needs_arms = with_arms and not (options.assignment or options.arm_of)
        for sheet in self.table:
            columns = match_columns(sheet, EVENTS, headers)
            columns.require("id", "event", *[ARM] * needs_arms)
            columns = without_unlabelled_totals(columns, "event", "id")
            # Arms in the log itself say that all of it is the trial, so its dates need no parsing.
            columns, before = self._by_date(columns, "date" in columns and not needs_arms)
            ids = columns["id"].required(ids_of(columns["id"]), "a user's id")
            units = columns["unit"].required(ids_of(columns["unit"]), "a unit's id") if "unit" in columns else ids
            labels = {name: _text(columns.sheet, name) for name in options.segments if name not in assigned}
            if with_arms and ARM in columns:
                labels[ARM] = labels_of(columns[ARM]).mask(before)
            self.tally.add(units, labels, _counts(self.table, columns, ids, options.non_targeting), before)

    def _by_date(self, columns: Matched, dated: bool) -> tuple[Matched, np.ndarray]:
        """The events up to the trial's end, and which of them came before its start."""
        if not dated:
            return columns, np.zeros(len(columns.sheet.cells), dtype=bool)
        dates = columns["date"].required(self.table.days(columns["date"]), "a date")
        late = dates > self._end
        if not late.all():
            self.days += [dates.min(), dates[~late].max()]
        before = (dates[~late] < self.start).to_numpy()
        return columns.without(late, "Events after the trial's end were left out."), before


def _text(sheet: Sheet, name: str) -> pd.Series:
    if (header := find_column(sheet, name)) is None:
        Matched(sheet, {}).require(name)
    return labels_of(sheet.column(header))


def _kinds(column: Column) -> pd.Series:
    def parse(some: Column) -> pd.Series:
        return parse_text(some).str.lower().str.removesuffix("s").map(_KINDS).astype("category")

    return column.per_value(parse)


def _counts(table: LongTable, columns: Matched, ids: pd.Series, listed: IsListed | None) -> dict[str, np.ndarray]:
    kinds = _kinds(columns["event"])
    columns["event"].refuse(kinds.isna(), "is not an event. Write request, display, click or conversion.")
    counts = {f"{kind}s": (kinds == kind).to_numpy(dtype=bool) for kind in ("display", "click", "conversion")}
    clicks = counts["clicks"]
    if "cost" in columns:
        counts["income"] = np.nan_to_num(table.numbers(columns["cost"]))
    for name in (name for name in ("non_target", "advertiser_non_target") if name in columns):
        flags = parse_flags(columns[name]).to_numpy(dtype="float64", na_value=np.nan)
        counts[f"{name}_clicks"] = np.where(clicks, flags, 0)
        unknown = ids.index[clicks & np.isnan(flags)]
        if not (listed and name == "non_target"):
            columns.sheet.note(f"Clicks with {name!r} empty: their units were left out of that NTHR.", unknown)
    if listed:
        counts["non_target_clicks"] = clicks.copy()
        counts["non_target_clicks"][clicks] = listed(columns["id"].holding(ids[clicks])) if clicks.any() else False
    return counts


def _units(path: Path, tally: Tally, options: EventOptions, findings: list[Finding], scale: float) -> Units:
    """`scale` brings the before period's sums to the trial's length."""
    arms, in_trial = tally.label(ARM), tally.present(before=False)
    if options.arm_of and (newcomers := arms.isna() & in_trial).any():
        placed = options.arm_of(tally.ids(newcomers))
        arms = arms.set_categories(sorted({*arms.categories, *placed})).copy()
        arms[newcomers] = placed
    if (unplaced := arms.isna() & in_trial).any():
        example = tally.ids(unplaced).min()
        findings.append(Finding(TABLE, f"Units in no arm, such as {example!r}, were left out.", int(unplaced.sum())))
    kept = ~arms.isna()
    after, before = tally.sums()
    if not any(sums[kept].any() for sums in after.values()):
        raise InputError(f"{path} has no display, click or conversion by a unit in an arm. Check that the ids agree.")
    return Units(
        arms[kept],
        {name: sums[kept] for name, sums in after.items()},
        {name: sums[kept].astype("float64") * scale for name, sums in before.items()},
        {name: tally.label(name)[kept] for name in options.segments},
        findings,
        simulated=(path.parent / SIMULATED).is_file(),
    )
