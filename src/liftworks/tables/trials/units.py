"""A trial's rows, summed to one for each randomised unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.sheets.store import compact
from liftworks.tables.sheets.table import Table

ARM = "arm"
MAX_LABELS = 50  # of arms, and of a segment column's values
FRESH_DAYS = 2
MAX_NAMED = 10_000  # of more units, only those that stand out keep their ids
OUTLIER_SHARE = 0.02  # a unit's share of a column's sum of squares
_KEY = sql.key_of("unit")

Labels = tuple[str, list[str]]  # an expression for each row's place among some names, and those


class Progress(NamedTuple):
    """How far a trial has come."""

    day: int
    days: int | None  # None if it is under way, and its planned end is unknown

    @classmethod
    def if_fresh(cls, start: date, last_logged: date) -> "Progress | None":
        """For a trial with no planned end, which is taken to be under way if its log reaches to the last few days."""
        return cls((last_logged - start).days + 1, None) if (date.today() - last_logged).days <= FRESH_DAYS else None

    @property
    def ended(self) -> bool:
        return self.days is not None and self.day >= self.days


@dataclass(frozen=True)
class Units:
    """One entry a unit in each array. A sum is NaN where it is unknown.

    Attributes:
        after: Each column's sum over the trial.
        before: The same over a period of equal length before it. Empty if there is none.
        segments: For each column that the results are split by, its value.
        findings: What the reader changed, dropped or distrusts.
        warnings: Reasons to doubt the results, in sentences.
        faults: Reasons why there can be no verdict at all.
        pending: For some columns, why their metrics can have none yet.
        ids: Some units' ids, by their places.
        yes_no: The columns of which a mean counts each unit once at most.
        progress: None if the data does not tell.
        noun: What a unit is.
        counts: The customers in each arm, where a unit is a group of them.
        paired: Whether each arm's units come in the same order, as the halves of pairs.
        parts: Segments that cut across the units, each with units of its own.
    """

    arms: pd.Categorical
    after: dict[str, np.ndarray]
    before: dict[str, np.ndarray] = field(default_factory=dict)
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    simulated: bool = False
    faults: list[str] = field(default_factory=list)
    pending: dict[str, str] = field(default_factory=dict)
    ids: dict[int, str] = field(default_factory=dict)
    yes_no: frozenset[str] = frozenset()
    progress: Progress | None = None
    noun: str = "unit"
    counts: dict[str, int] | None = None
    paired: bool = False
    parts: dict[str, "Units"] = field(default_factory=dict)

    def only(self, kept: np.ndarray) -> "Units":
        if kept.all():
            return self
        after, before = ({name: sums[kept] for name, sums in each.items()} for each in (self.after, self.before))
        places = np.cumsum(kept) - 1
        return replace(
            self,
            arms=self.arms[kept].remove_unused_categories(),
            after=after,
            before=before,
            segments={name: labels[kept] for name, labels in self.segments.items()},
            ids={int(places[place]): name for place, name in self.ids.items() if kept[place]},
        )


def crossovers_refused(source: object, count: int, among: int, example: str) -> InputError:
    return InputError(
        f"{source}: {count:,} of {among:,} units are in more than one arm, such as {example}. Leave them out with "
        f"{option('crossovers', 'drop')}, correct their rows, or name what was randomised with --unit or "
        f"{option('rows', 'units')}."
    )


def labels_of(table: Table, header: str, name: str) -> Labels:
    places, names = sql.labels(table, header)
    if len(names) > MAX_LABELS:
        raise InputError(
            f"{table.sheet.path} has over {MAX_LABELS} values of {name}, such as {names[0]!r}. Is it the right column?"
        )
    return places, names


class UnitSums:
    """The sums of a relation that has `unit`, `before`, and columns l0, l1... of labels and v0, v1... of values.

    A row's label may be NULL, where another of the unit's rows gives it. A value of NaN makes its sum unknown. The
    sums are taken over numbered units, since GROUP BY needs gigabytes for millions of them.
    """

    def __init__(self, table: Table, rows: str, labels: Mapping[str, list[str]], values: list[str]) -> None:
        self.table, self._rows, self._labels, self._values = table, rows, labels, values
        columns = [f"coalesce(l{at}, -1)::TINYINT AS l{at}" for at in range(len(labels))]
        columns += [f"v{at}::DOUBLE AS v{at}" for at in range(len(values))]
        self._arrays = table.arrays(f"SELECT {_KEY} AS key, before, {', '.join(columns)} FROM {rows}")
        self._keys, self._before = self._arrays.pop("key"), self._arrays.pop("before")
        ordered = np.sort(self._keys)
        self._is_summed = bool((ordered[1:] == ordered[:-1]).any() or self._before.any())
        del ordered
        self._units: Any
        self._units, self._keys = pd.factorize(self._keys) if self._is_summed else (slice(None), self._keys)
        self.size, self.has_before = len(self._keys), bool(self._before.any())
        self.crossovers = np.zeros(self.size, dtype=bool)

    def label(self, name: str) -> pd.Categorical:
        """Each unit's label. One with two is refused, unless they are arms and the user has it left out."""
        codes = given = self._arrays[f"l{list(self._labels).index(name)}"]
        names, sheet = self._labels[name], self.table.sheet
        if self._is_summed:
            np.maximum.at(codes := np.full(self.size, -1, dtype=np.int8), self._units, given)
            if len(clashes := np.flatnonzero((given >= 0) & (given != codes[self._units]))):
                units, unit = np.unique(self._units[clashes]), self._units[clashes[0]]
                example = repr(self.ids(np.arange(self.size) == unit).iloc[0])
                both = f"{example} has both {names[given[clashes[0]]]!r} and {names[codes[unit]]!r} as its {name}"
                if name != ARM:
                    raise InputError(f"{sheet.path}: the unit {both}, and may have only one. Correct its rows.")
                if not (sheet.conventions and sheet.conventions.answer("crossovers")):
                    raise crossovers_refused(
                        sheet.path, len(units), self.size, both.replace(" has ", ", which has ", 1)
                    )
                sheet.note(f"{len(units):,} of {self.size:,} units were in more than one arm, and were left out.")
                codes[units], self.crossovers[units] = -1, True
        return pd.Categorical.from_codes(codes, names)

    def present(self, *, before: bool) -> np.ndarray:
        """Which units have rows in the period."""
        if not self.has_before:
            return np.full(self.size, not before)
        return self.rows(before=before) > 0

    def rows(self, *, before: bool) -> np.ndarray:
        """How many each unit has in the period. Only for a relation with a before period."""
        return np.bincount(self._units[self._before == before], minlength=self.size)

    def sums(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """After and before. Call it once: the rows are let go of a column at a time."""
        after, before = {}, dict[str, np.ndarray]()
        places = self._units + self.size * self._before if self.has_before else self._units
        for at, name in enumerate(self._values):
            sums = self._arrays.pop(f"v{at}")
            sums = np.bincount(places, sums, self.size * (1 + self.has_before)) if self._is_summed else sums
            after[name] = compact(sums[: self.size])
            before |= {name: compact(sums[self.size :])} if self.has_before else {}
        return after, before

    def notable_ids(self, *periods: Mapping[str, np.ndarray]) -> dict[int, str]:
        """By place, those of the units that might decide a result alone."""
        notable = np.full(self.size, self.size <= MAX_NAMED)
        for sums in (sums for period in periods for sums in period.values() if self.size > MAX_NAMED):
            values = np.nan_to_num(sums.astype("float32"), copy=False)
            notable |= (squares := np.square(values - values.mean())) > OUTLIER_SHARE * squares.sum()
        if not notable.any():
            return {}
        return dict(zip(np.flatnonzero(notable).tolist(), self.ids(notable).astype("str"), strict=True))

    def ids(self, units: np.ndarray) -> pd.Series:
        """Those of the masked units, in their order."""
        self.table.add("wanted", pd.DataFrame({"key": self._keys[units], "place": np.flatnonzero(units)}))
        found = f"SELECT any_value(unit) AS unit FROM {self._rows} JOIN wanted ON key = {_KEY} GROUP BY place"
        return self.table.frame(f"{found} ORDER BY place")["unit"]
