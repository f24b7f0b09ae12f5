"""A log of served ads, one row an event, summed to the counts of each unit. docs/trials.md gives the format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError, NotBegunError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import parse_flags, parse_ids, parse_text
from liftworks.tables.layout import is_simulated, survey
from liftworks.tables.market import schemas
from liftworks.tables.sheets.formats import read_pieces, require_rows
from liftworks.tables.sheets.headers import MatchedColumns, Schema, find_column, header_key, match_columns
from liftworks.tables.sheets.sheet import Column, Finding
from liftworks.tables.sheets.table import ROWS_NAMED, Table, read_table
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.attribution import MATURED, WINDOW_DAYS, Attribution, attribute
from liftworks.tables.trials.periods import find_date
from liftworks.tables.trials.repeats import settle_repeats
from liftworks.tables.trials.trial_table import ARM_HEADERS
from liftworks.tables.trials.units import ARM, MAX_LABELS, Progress, Units, UnitSums, labels_of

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
_KINDS = {"request": 0, "display": 1, "impression": 1, "click": 2, "conversion": 3}
_OF_CONVERSION_RATES = ("displays", "clicks", "conversions", "income")

IsListed = Callable[[Column], np.ndarray]
ArmOf = Callable[[pd.Series], np.ndarray]


@dataclass(frozen=True)
class EventOptions:
    """What the log alone does not say.

    Attributes:
        assignment: Units and their arms. Events outside its dates are the before period, or are left out.
        arm_of: Gives the arms of units that neither the log nor the assignment places.
        non_targeting: Tells which ids are on the non-targeting list, in place of the `non_target` column.
        window: The most days from a click to its conversion. None passes over the log's conversions.
        others: Gives a condition for the rows of ads that do not count. Their users stay in their arms.
    """

    assignment: Assignment | None = None
    arm_of: ArmOf | None = None
    non_targeting: IsListed | None = None
    segments: Sequence[str] = ()
    conventions: Conventions | None = None
    window: int | None = WINDOW_DAYS
    others: Callable[[Table], str] | None = None


def find_events(
    path: Path, headers: Mapping[str, str], conventions: Conventions, outcomes: Sequence[str] = ()
) -> list[Path]:
    """The files of the log of ad events that a file or folder is, or that a folder holds as `events.csv` or the like.

    A file with a column among `outcomes` has been counted already, whatever else it says of events.
    """
    tables = survey(path, conventions.all_of("ignore"))[0] if path.is_dir() else {"": [path]}
    if "events" in tables or not (files := tables.get("")) or not files[0].is_file():
        return tables.get("events", [])
    sheet = next(read_pieces(files[0], known_keys(headers), conventions))
    if any(find_column(sheet, name) for name in ("clicks", *outcomes) if name != "income"):
        return []
    words = [headers["event"]] if "event" in headers else ["event", *EVENTS.synonyms["event"]]
    named = [header for word in words if (header := find_column(sheet, word))]
    return files if any(sheet.column(header).per_value(_kinds).notna().any() for header in named) else []


def read_events(files: Sequence[Path], headers: Mapping[str, str], options: EventOptions) -> Units:
    """`headers` maps our column names to the user's."""
    with read_table(files, known_keys(headers), options.conventions, ROWS_NAMED) as table:
        units = EventLog(table, headers, options, needs_arms=not (options.assignment or options.arm_of)).units()
    units = units.only(~units.arms.isna())
    if not any(sums.any() for sums in units.after.values()):
        raise InputError(
            f"{table.sheet.path} has no display, click or conversion by a unit in an arm. Check that the ids agree."
        )
    return units


def read_history(
    files: Sequence[Path], headers: Mapping[str, str], conventions: Conventions
) -> tuple[pd.DataFrame, int]:
    """The counts by unit of a log from before any trial, and how many days it spans (0 if it has no dates)."""
    with read_table(files, known_keys(headers), conventions, ROWS_NAMED) as table:
        log = EventLog(table, {**headers, ARM: ""}, EventOptions(), needs_arms=False)
        ids = log.tally.ids(np.ones(log.tally.size, dtype=bool))
    return pd.DataFrame(log.tally.sums()[0], index=pd.Index(ids, name=None)).astype("float64"), log.days


class EventLog:
    """`user`, `clicked` and `day` are expressions. `scale` brings the before period's sums to the trial's length."""

    def __init__(self, table: Table, headers: Mapping[str, str], options: EventOptions, needs_arms: bool) -> None:
        require_rows(table.sheet)
        columns = match_columns(table.sheet, EVENTS, headers)
        if "date" not in columns and "date" not in headers and (dating := find_date(columns.spare)):
            table.sheet.note(f"The column {dating!r} was read as 'date'.")
            columns = replace(columns, headers={**columns.headers, "date": dating})
        columns.require("id", "event", *[ARM] * needs_arms)
        self._table, self._options, self.headers = table, options, columns.headers
        self.day, self.days, self.scale = "", 0, 0.0
        self.progress: Progress | None = None
        self.pending: dict[str, str] = {}
        table.drop_totals(
            columns, "event", " OR ".join(f"{table.names[columns[name].header]} IS NULL" for name in ("event", "id"))
        )
        user = self._ids("id", "a user's id")
        unit = self._ids("unit", "a unit's id") if "unit" in columns else user
        assigned = options.assignment.rows if options.assignment else pd.DataFrame(columns=["start", "end"])
        kind = sql.parsed(table, self.headers["event"], _kinds, "TINYINT")
        unknown = f"FROM {table.select(kind=kind)} WHERE kind IS NULL"
        table.refuse(self.headers["event"], unknown, "is not an event. Write request, display, click or conversion.")
        others = options.others(table) if options.others else ""
        kind = f"if({others}, {_KINDS['request']}, {kind})" if others else kind
        before, attribution = "false", None
        clicked, converted = (f"{kind} = {_KINDS[name]}" for name in ("click", "conversion"))
        self.user, self.clicked, converted = user, clicked, "false" if options.window is None else converted
        self._settle_repeats(columns.spare, f"{clicked} OR {converted}", f"{kind} = {_KINDS['display']}")
        if (
            "date" not in columns
            and pd.notna(start := assigned["start"].min())
            and pd.notna(end := assigned["end"].max())
        ):
            self.progress = Progress(max((min(pd.Timestamp.today(), end) - start).days + 1, 1), (end - start).days + 1)
        if "date" in columns and (day := self._days(assigned, f"{clicked} OR {converted}")):
            counted = f"{kind} <> {_KINDS['conversion']} OR {options.window is not None}"
            (log_end,) = table.one(
                f"SELECT coalesce(max(day) FILTER (counted), max(day)) FROM {table.select(day=day, counted=counted)}"
            )
            self.day = day
            if attribution := attribute(table, user, day, clicked, converted, options.window or 0):
                day = f"coalesce({attribution.click_day}, {day})"
            before, last = self._by_date(day, assigned, log_end)

        places, names = {}, {}
        given = {name: pd.factorize(assigned[name]) for name in (ARM, *options.segments) if name in assigned}
        for at, name in enumerate([ARM, *options.segments]):
            header = columns.headers.get(ARM) if name == ARM else None if name in assigned else _required(table, name)
            place, own = labels_of(table, header, name) if header else ("NULL", [])
            names[name] = sorted({*own, *(given[name][1] if name in given else ())})
            if len(names[name]) > MAX_LABELS:
                raise InputError(f"The assignment has over {MAX_LABELS} values of {name}. Is it the right column?")
            place = (
                place if own == names[name] or not own else f"{[names[name].index(each) for each in own]}[{place} + 1]"
            )
            places[f"l{at}"] = (f"if({before}, NULL, {place})" if name == ARM else place) + "::TINYINT"
        counts = self._counts(user, kind, options.non_targeting)
        if others and "income" in counts:
            counts["income"] = f"if({others}, 0, {counts['income']})"
        if attribution:
            counts |= self._attributed(counts, attribution, day, last)
        rows = table.select(
            unit=unit, before=before, **places, **{f"v{at}": each for at, each in enumerate(counts.values())}
        )
        if options.assignment:  # as rows without events, so that a unit that saw nothing counts as zero
            codes = {
                f"l{at}": np.array([*map(names[name].index, given[name][1]), -1], dtype=np.int8)[given[name][0]]
                for at, name in enumerate(names)
                if name in given
            }
            table.add("assigned", pd.DataFrame({"unit": assigned.index, **codes}))
            listed = ", ".join(
                [*(f"nullif({name}, -1) AS {name}" for name in codes), *(f"0 AS v{at}" for at in range(len(counts)))]
            )
            rows = f"(FROM {rows} UNION ALL BY NAME SELECT unit, false AS before, {listed} FROM assigned)"
        self.tally = UnitSums(table, rows, names, list(counts))

    def units(self) -> Units:
        """Those in no arm too. Call it once."""
        tally, options, sheet = self.tally, self._options, self._table.sheet
        arms, in_trial = tally.label(ARM), tally.present(before=False) & ~tally.crossovers
        findings = sheet.findings(TABLE) + (options.assignment.findings if options.assignment else [])
        if options.arm_of and (newcomers := arms.isna() & in_trial).any():
            placed = options.arm_of(tally.ids(newcomers))
            arms = arms.set_categories(sorted({*arms.categories, *placed})).copy()
            arms[newcomers] = placed
        if (unplaced := arms.isna() & in_trial).any():
            message = f"Units in no arm, such as {tally.ids(unplaced).min()!r}, were left out."
            findings.append(Finding(TABLE, message, int(unplaced.sum())))
        segments, (after, before) = {name: tally.label(name) for name in options.segments}, tally.sums()
        ids = tally.notable_ids(after, before)
        before = {name: sums.astype("float64") * self.scale for name, sums in before.items()}
        units = Units(arms, after, before, segments, findings, simulated=is_simulated(sheet.path), ids=ids)
        return replace(units, progress=self.progress, pending=self.pending)

    def _ids(self, name: str, what: str) -> str:
        self._table.require(self.headers[name], ids := sql.ids(self._table, self.headers[name], parse_ids), what)
        return ids

    def _days(self, assigned: pd.DataFrame, acted: str) -> str:
        """Empty if the log has no dates, and the assignment needs none."""
        table, header = self._table, self.headers["date"]
        day, dated = sql.days(table, header), assigned[["start", "end"]].notna().any(axis=None)
        if not dated and table.sheet.cells[header].isna().all():
            return ""
        undated = f"FROM {table.select(day=day, needed='true' if dated else acted)} WHERE needed AND day IS NULL"
        table.refuse(header, undated, "stands where a date is needed. Fill it in, or delete the row.")
        return day

    def _settle_repeats(self, spare: list[str], acted: str, seen: str) -> None:
        """A user may well click twice in a day, and see two ads in a minute, but not with one event's id."""
        table, times = self._table, self._table.sheet.cells.get(self.headers.get("date"), pd.Series()).astype("str")
        to_the_second = times.str.contains(r"\d:\d\d:(?!00)\d\d|^\d{10}").any()
        exact = to_the_second or any(re.fullmatch("(event|message|insert)(uu)?id", header_key(each)) for each in spare)
        if exact or times.str.contains(r"\d:(?!00)\d\d").any():
            counted = f"{acted} OR {seen}" if exact else acted
            settle_repeats(table, self.headers["id"], counted, table.sheet.conventions or Conventions(), detailed=True)

    def _by_date(self, day: str, assigned: pd.DataFrame, log_end: date) -> tuple[str, date]:
        """Drop the events after the trial's end. Gives the condition for those before its start, and its last day."""
        table = self._table
        start, end = (
            None if pd.isna(each) else each.date() for each in (assigned["start"].min(), assigned["end"].max())
        )
        dated, late = table.select(day=day), f"day > '{end or 'infinity'}'"
        first, last, has_late = table.one(
            f"SELECT min(day), max(day) FILTER (NOT {late}), bool_or({late}) FROM {dated}"
        )
        if last is None or (start and last < start):
            raise (InputError if has_late else NotBegunError)(
                f"{table.sheet.path} has no events within the trial's dates. Check the dates of the assignment."
            )
        if has_late:
            table.note("Events after the trial's end were left out.", f"FROM {dated} WHERE {late}")
            table.delete(f"SELECT row FROM {dated} WHERE {late}")
        self.days, began = (last - first).days + 1, start or first
        planned = end and Progress((min(log_end, end) - began).days + 1, (end - began).days + 1)
        self.progress = planned or Progress.if_fresh(began, log_end)
        if first >= began:
            return "false", last
        self.scale = ((last - began).days + 1) / (began - first).days
        return f"({day} < '{began}')", last

    def _attributed(self, counts: dict[str, str], attribution: Attribution, day: str, last: date) -> dict[str, str]:
        """The counts that differ once each conversion belongs to its click."""
        found = {"all_conversions": counts["conversions"], "conversions": f"({attribution.click_day} NOTNULL)::DOUBLE"}
        if attribution.still_arriving:
            reason = "Conversions come days after their clicks, and the log is too short to show them all."
            self.pending = dict.fromkeys(["conversions", "all_conversions", f"{MATURED}conversions"], reason)
        if (until := attribution.mature_until) < last:
            self._table.sheet.note(f"Clicks after {until} may still convert, so rates of conversion leave them out.")
            some = {name: each for name, each in (counts | found).items() if name in _OF_CONVERSION_RATES}
            found |= {MATURED + name: f"if({day} <= '{until}', {each}, 0)" for name, each in some.items()}
        return found

    def _counts(self, user: str, kind: str, listed: IsListed | None) -> dict[str, str]:
        table, headers = self._table, self.headers
        counts = {f"{name}s": f"({kind} = {_KINDS[name]})::DOUBLE" for name in ("display", "click", "conversion")}
        clicked = f"{kind} = {_KINDS['click']}"
        if "cost" in headers:
            counts["income"] = f"coalesce({sql.numbers(table, headers['cost'])}, 0)"
        for name in ["non_target"] * (not listed) + ["advertiser_non_target"]:
            if name in headers:
                flag = sql.parsed(table, headers[name], parse_flags, "DOUBLE")
                counts[f"{name}_clicks"] = f"if({clicked}, coalesce({flag}, 'nan'), 0)"
                unknown = f"FROM {table.select(clicked=clicked, flag=flag)} WHERE clicked AND flag IS NULL"
                table.note(f"Clicks with {name!r} empty: their units were left out of that NTHR.", unknown)
        if listed:
            clickers = table.frame(
                f"SELECT id, min(row) AS row FROM {table.select(id=user, clicked=clicked)} WHERE clicked GROUP BY id"
            )
            ids = clickers.set_index("row")["id"].sort_index()
            column = replace(table.sheet, cells=ids.to_frame(headers["id"])).column(headers["id"])
            table.add("listed", (ids[listed(column)] if len(ids) else ids).to_frame("id"))
            counts["non_target_clicks"] = f"({clicked} AND {user} IN (FROM listed))::DOUBLE"
        return counts


def known_keys(headers: Mapping[str, str]) -> set[str]:
    return {*EVENTS.keys, *map(header_key, headers.values())} - {""}


def _required(table: Table, name: str) -> str:
    if (header := find_column(table.sheet, name)) is None:
        MatchedColumns(table.sheet, {}).require(name)
    return header or ""


def _kinds(column: Column) -> pd.Series:
    return parse_text(column).str.lower().str.removesuffix("s").map(_KINDS).astype("Int8")
