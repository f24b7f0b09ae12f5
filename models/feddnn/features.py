"""From one party's columns to a matrix, with one float a feature: a number's rank, or a category's slot."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liftworks.errors import InputError
from liftworks.tables.cells.features import PLAIN_NUMBER, categories_in, holds_numbers, numbers_in
from liftworks.tables.clicks import Features
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.user_ids.consent import meaning_of

QUANTILES = 65
MIN_ROWS = 5  # a category seen less often shares slot 0 with the unknown ones
MAX_CATEGORIES = 50_000  # of one column; the rarest go to slot 0

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Number:
    """A quantity, as its rank among the training values, which tames heavy tails. An empty cell stays NaN."""

    name: str
    knots: list[float]
    ranks: list[float]
    has_gaps: bool
    levels: list[float] = field(default_factory=list)  # its common values, since a number may be a code

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> "Number | None":
        known = values.dropna().to_numpy()
        if not len(known) or (known.min() == known.max() and len(known) == len(values)):
            return None
        shares = np.linspace(0, 1, QUANTILES)
        # A column that is nearly all zeros would have no knot among its other values, but for the second set.
        knots = np.union1d(np.quantile(known, shares, method="nearest"), np.quantile(np.unique(known), shares[::8]))
        # Half by rows and half by knots, so that values which few rows have still stand apart.
        ordered = np.sort(known)
        by_rows = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / len(known)
        ranks = by_rows + np.linspace(0, 2, len(knots))
        coded = np.interp(known, knots, ranks)
        ranks = (ranks - coded.mean()) / max(coded.std(), 1.0)
        distinct, counts = np.unique(known, return_counts=True)
        common = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, (counts >= MIN_ROWS).sum())])
        may_be_codes = len(distinct) > 2 and (distinct % 1 == 0).all() and counts[common].sum() > len(known) / 2
        levels = distinct[common].tolist() if may_be_codes else []
        return cls(name, knots.tolist(), ranks.tolist(), len(known) < len(values), levels)

    def encode(self, column: Column) -> NDArray[np.float64]:
        try:
            values = numbers_in(column).to_numpy()
        except InputError as error:
            raise InputError(f"{error} The column held numbers when the model was trained.") from None
        return np.where(np.isnan(values), np.nan, np.interp(values, self.knots, self.ranks))


@dataclass(frozen=True)
class Category:
    """A label, as its slot in a vocabulary, from 1. An empty cell is a word like any other."""

    name: str
    words: list[str]

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> "Category | None":
        counts = values.fillna("").value_counts().sort_index()
        common = counts[counts >= MIN_ROWS].nlargest(MAX_CATEGORIES)
        return cls(name, sorted(common.index)) if len(counts) > 1 and len(common) else None

    def encode(self, column: Column) -> NDArray[np.float64]:
        words = categories_in(column)
        filled = words.dropna().drop_duplicates()
        if len(filled) and self._is_all_text and filled.str.fullmatch(PLAIN_NUMBER).all():
            column.refuse(
                words.notna(),
                "is a number, as is the whole column, which held text when the model was trained. "
                "Write the column as it was then, or train again.",
            )
        slots = self._vocabulary.get_indexer(words.fillna("")) + 1
        if len(slots) >= 100 and (slots == 0).mean() > 0.5:
            column.sheet.note(f"Most values of {column.header!r} are unknown to the model.", words.index[slots == 0])
        return slots.astype(np.float64)

    @cached_property
    def _vocabulary(self) -> pd.Index:
        return pd.Index(self.words, dtype="str")

    @cached_property
    def _is_all_text(self) -> bool:
        return any(self.words) and not self._vocabulary.str.fullmatch(PLAIN_NUMBER).any()


@dataclass(frozen=True)
class Encoder:
    """Everything fitted about one party's inputs. In its matrices the numbers come first."""

    numbers: list[Number]
    categories: list[Category]

    @classmethod
    def fit(cls, table: Features, rows: NDArray[np.intp], categorical: Collection[str] = ()) -> "Encoder":
        """Fit to some rows. Columns are taken by name, so their order in the file changes nothing."""
        forced = {header_key(name) for name in categorical}
        fitted: dict[str, Number | Category | None] = {}
        for header in sorted(table.headers):
            column = table.column(header)
            if header_key(header) not in forced and holds_numbers(column):
                fitted[header] = Number.fit(header, numbers_in(column).iloc[rows])
            else:
                fitted[header] = Category.fit(header, categories_in(column).iloc[rows])
        if unused := [repr(header) for header, feature in fitted.items() if feature is None]:
            table.sheet.note(
                f"Columns that are constant, or whose categories hardly repeat, were left out: {_some(unused)}."
            )
        if len(unused) == len(fitted):
            raise InputError(
                f"{table.path} has no feature to learn from. Add a column that varies among the {len(rows):,} "
                "rows that are trained on."
            )
        return cls(
            [feature for feature in fitted.values() if isinstance(feature, Number)],
            [feature for feature in fitted.values() if isinstance(feature, Category)],
        )

    @property
    def features(self) -> list[Number | Category]:
        return [*self.numbers, *self.categories]

    def columns(self, table: Features | Sheet) -> Iterator[Floats]:
        """Each feature of all rows in turn. Columns that the model does not know are ignored."""
        spelled = {header_key(header): header for header in table.headers}
        names = [feature.name for feature in self.features]
        headers = [name if name in table.headers else spelled.get(header_key(name), "") for name in names]
        if consent := [name for name in names if meaning_of(name)]:
            raise InputError(f"The model has learnt from {consent[0]!r}, which may record consent. Train it again.")
        if missing := [repr(name) for name, header in zip(names, headers, strict=True) if not header]:
            raise InputError(f"{table.path} lacks columns that the model was trained with: {_some(missing)}. Add them.")
        for feature, header in zip(self.features, headers, strict=True):
            yield feature.encode(table.column(header)).astype(np.float32)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The matrix of a table in memory, checked as a file would be."""
        sheet = Sheet(Path("request"), frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), header_is_row=False)
        return np.column_stack(list(self.columns(sheet)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoder":
        return cls([Number(**each) for each in stored["numbers"]], [Category(**each) for each in stored["categories"]])


def _some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
