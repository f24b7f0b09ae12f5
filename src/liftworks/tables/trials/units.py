"""A trial's rows, summed to one for each randomised unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from liftworks.errors import InputError
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.trials.id_keys import Keys, keys_of, numbered

ARM = "arm"
MOST_LABELS = 50  # of arms, and of a segment column's values
_SAMPLE = 20_000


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


class Tally:
    """Collects rows a piece at a time, compactly enough for ten million units, and then sums them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._ids: list[pa.Array] = []  # each piece's, without most repeats
        self._keys: list[Keys] = []  # of those ids
        self._units: list[np.ndarray] = []  # each row's place among them, and after `close` among all
        self._id_numbers = np.empty(0, dtype=np.int32)  # the unit of each of the pieces' ids
        self._before: list[np.ndarray] = []
        self._labels: dict[str, dict[int, np.ndarray]] = {}  # by column and piece, as codes of `_names`
        self._names: dict[str, dict[str, int]] = {}
        self._values: dict[str, dict[int, np.ndarray]] = {}
        self.size = 0

    def add(
        self,
        ids: pd.Series | None,
        labels: Mapping[str, pd.Series],
        values: Mapping[str, np.ndarray],
        before: np.ndarray,
    ) -> None:
        """Without `ids`, each row is a unit. A missing label is one that another of the unit's rows may give."""
        piece = len(self._before)
        self._before.append(before)
        if ids is None:
            self._units.append(np.arange(self.size, self.size + len(before), dtype=np.int32))
            self.size += len(before)
        else:
            text, places = _encoded(ids)
            self._ids.append(text)
            self._keys.append(keys_of(text))
            self._units.append(places)
        for name, cells in labels.items():
            self._labels.setdefault(name, {})[piece] = self._codes(name, cells)
        for name, numbers in values.items():
            self._values.setdefault(name, {})[piece] = _compact(numbers)

    def has_rows(self, *, before: bool) -> bool:
        return any((early == before).any() for early in self._before)

    def close(self) -> None:
        """Number the units across the pieces. Call it once, before asking for labels or sums."""
        if not self._ids:
            return
        keys, self._keys = np.concatenate(self._keys), []
        numbers = numbered(keys)
        self.size = int(numbers.max(initial=-1)) + 1
        starts = np.cumsum([0, *map(len, self._ids)])
        self._id_numbers = numbers
        self._units = [numbers[start + rows] for start, rows in zip(starts, self._units, strict=False)]

    def ids(self, units: np.ndarray) -> pd.Series:
        """The ids of the masked units, indexed by their numbers."""
        wanted = units[self._id_numbers]
        ids = pa.chunked_array(self._ids).filter(wanted).to_pandas().set_axis(self._id_numbers[wanted])
        return ids[~ids.index.duplicated()].sort_index()

    def label(self, name: str) -> pd.Categorical:
        """Each unit's label. A unit with two is refused."""
        codes, names = np.full(self.size, -1, dtype=np.int8), list(self._names.get(name, ()))
        pieces = self._labels.get(name, {}).items()
        for piece, given in pieces:
            codes[self._units[piece][given >= 0]] = given[given >= 0]
        for piece, given in pieces:
            if (clashes := (given >= 0) & (given != codes[self._units[piece]])).any():
                unit = self._units[piece][clashes][0]
                first, second = sorted([names[given[clashes][0]], names[codes[unit]]])
                raise InputError(
                    f"{self._path}: the unit {self.ids(np.arange(self.size) == unit).iloc[0]!r} has both {first!r} and "
                    f"{second!r} as its {name}, and may have only one. Correct or remove its rows, or name the column "
                    "that was randomised with --unit."
                )
        return pd.Categorical.from_codes(codes, names).reorder_categories(sorted(names))

    def present(self, *, before: bool) -> np.ndarray:
        """Which units have rows in the period."""
        present = np.zeros(self.size, dtype=bool)
        for units, early in zip(self._units, self._before, strict=True):
            present[units[early == before]] = True
        return present

    def sums(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """After and before. The rows are let go of a column at a time."""
        after: dict[str, np.ndarray] = {}
        before: dict[str, np.ndarray] = {}
        has_before = self.has_rows(before=True)
        places = [units + np.int32(self.size) * early for units, early in zip(self._units, self._before, strict=True)]
        for name in list(self._values):
            totals = np.zeros(self.size * (1 + has_before))
            for piece, numbers in self._values.pop(name).items():
                rows = np.flatnonzero(numbers)  # most events add nothing to most columns
                np.add.at(totals, places[piece][rows], numbers[rows].astype("float64"))
            after[name] = _compact(totals[: self.size])
            if has_before:
                before[name] = _compact(totals[self.size :])
        return after, before

    def _codes(self, name: str, cells: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(cells)
        names = self._names.setdefault(name, {})
        known = [names.setdefault(value, len(names)) for value in values[: MOST_LABELS + 1]]
        if len(names) > MOST_LABELS:
            raise InputError(
                f"{self._path} has over {MOST_LABELS} values of {name}, such as {values[0]!r}. Is it the right column?"
            )
        return np.array([*known, -1], dtype=np.int8)[codes]


def _encoded(ids: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """Ids, and each row's place among them. Repeats are merged only if a sample says that it is worth the time."""
    text = pa.chunked_array(pa.array(ids)).cast(pa.string()).combine_chunks()
    if len(text) > _SAMPLE and len(text[:_SAMPLE].unique()) > 0.98 * _SAMPLE:
        return text, np.arange(len(text), dtype=np.int32)
    encoded = text.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def _compact(numbers: np.ndarray) -> np.ndarray:
    """The same numbers in fewer bytes, if none is changed by it."""
    if numbers.dtype == bool:
        return numbers
    for dtype in (np.uint8, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            if (((small := numbers.astype(dtype)) == numbers) | np.isnan(small)).all():
                return small
    return numbers
