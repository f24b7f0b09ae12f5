"""A trial's rows, summed to one for each randomised unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.sheets.store import compact
from liftworks.tables.sheets.table import Table

ARM = "arm"
MOST_LABELS = 50  # of arms, and of a segment column's values
_KEY = sql.key_of("unit")

Labels = tuple[str, list[str]]  # an expression for each row's place among some names, and those


@dataclass(frozen=True)
class Units:
    """One entry a unit in each array. A sum is NaN where it is unknown.

    Attributes:
        after: Each column's sum over the trial.
        before: The same over a period of equal length before it. Empty if there is none.
        segments: For each column that the results are split by, its value.
        findings: What the reader changed, dropped or distrusts.
        warnings: Reasons to doubt the results, in sentences.
    """

    arms: pd.Categorical
    after: dict[str, np.ndarray]
    before: dict[str, np.ndarray] = field(default_factory=dict)
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    simulated: bool = False


def labels_of(table: Table, header: str, name: str) -> Labels:
    places, names = sql.labels(table, header)
    if len(names) > MOST_LABELS:
        raise InputError(
            f"{table.sheet.path} has over {MOST_LABELS} values of {name}, such as {names[0]!r}. Is it the right column?"
        )
    return places, names


class Tally:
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

    def label(self, name: str) -> pd.Categorical:
        """Each unit's label. A unit with two is refused."""
        codes = given = self._arrays[f"l{list(self._labels).index(name)}"]
        names = self._labels[name]
        if self._is_summed:
            np.maximum.at(codes := np.full(self.size, -1, dtype=np.int8), self._units, given)
            if len(clashes := np.flatnonzero((given >= 0) & (given != codes[self._units]))):
                unit = self._units[clashes[0]]
                raise InputError(
                    f"{self.table.sheet.path}: the unit {self.ids(np.arange(self.size) == unit).iloc[0]!r} has both "
                    f"{names[given[clashes[0]]]!r} and {names[codes[unit]]!r} as its {name}, and may have only one. "
                    "Correct or remove its rows, or name the column that was randomised with --unit."
                )
        return pd.Categorical.from_codes(codes, names)

    def present(self, *, before: bool) -> np.ndarray:
        """Which units have rows in the period."""
        if not self.has_before:
            return np.full(self.size, not before)
        return np.bincount(self._units[self._before == before], minlength=self.size) > 0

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

    def ids(self, units: np.ndarray) -> pd.Series:
        """Those of the masked units, in their order."""
        self.table.add("wanted", pd.DataFrame({"key": self._keys[units], "place": np.flatnonzero(units)}))
        found = f"SELECT any_value(unit) AS unit FROM {self._rows} JOIN wanted ON key = {_KEY} GROUP BY place"
        return self.table.frame(f"{found} ORDER BY place")["unit"]
