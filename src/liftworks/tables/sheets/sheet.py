"""A file's cells, which remember their row numbers so that every complaint can point at one."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from liftworks.conventions import Conventions, DecimalMark
from liftworks.errors import InputError

# How databases and spreadsheets spell an empty cell. Ids are exempt: `NA` is a fine name for a shop.
NULL_WORDS = frozenset({"na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "\u2014"})
ROWS_SHOWN = 5


class Note(NamedTuple):
    message: str
    rows: tuple[int, ...] = ()  # all of them, or the first
    total: int = 1


@dataclass(frozen=True)
class Finding:
    """Something that the reader changed, dropped or distrusts.

    `rows` are numbered as a spreadsheet shows them (in Parquet, from 1). A finding about a whole file has none.
    """

    table: str
    message: str
    count: int
    rows: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        if not self.rows:
            return self.message + f" ({self.count:,} in all)" * (self.count > 1)
        rows = ", ".join(map(str, self.rows[:ROWS_SHOWN])) + ", ..." * (self.count > ROWS_SHOWN)
        return f"{self.message} ({self.count:,} row{'s' * (self.count != 1)} of {self.table}: {rows})"


@dataclass(frozen=True)
class Sheet:
    """A table, or a piece of one.

    `cells` is indexed by row number. Its columns are text, or keep their types where the format has any.
    """

    path: Path
    cells: pd.DataFrame
    header_is_row: bool = True  # and so might be data, in a file without a header
    notes: list[Note] = field(default_factory=list)
    span: range = range(0)  # the numbers of all the rows that were read, also of those dropped since
    decimal: DecimalMark = "auto"  # the mark that the file's plainer numbers show
    conventions: Conventions | None = None  # None where the job has no options for them
    parts: tuple[
        tuple[int, Path], ...
    ] = ()  # of a table in several files: each, after the number of the rows before it

    @property
    def headers(self) -> list[str]:
        return self.cells.columns.tolist()

    def place(self, row: int) -> str:
        before, file = max((part for part in self.parts if part[0] < row), default=(0, self.path))
        return f"{file}, row {row - before}"

    def answer(self, question: str) -> str:
        return self.conventions.answer(question) if self.conventions else ""

    def column(self, header: str | None) -> "Column":
        """The column under `header`; for None, an optional column that the file leaves out."""
        cells = _empty("str", self.cells.index) if header is None else self.cells[header]
        return Column(self, header or "", cells)

    def note(self, message: str, where: pd.Series | Iterable[int] | None = None) -> None:
        """Record a finding about the whole file, or about some rows (a mask or numbers) if there are any."""
        if where is None:
            self.notes.append(Note(message))
            return
        rows = (
            where.index[where.fillna(False).astype(bool)].tolist() if isinstance(where, pd.Series) else map(int, where)
        )
        if numbers := tuple(sorted(rows)):
            self.notes.append(Note(message, numbers, len(numbers)))

    def without(self, rows: pd.Series, why: str) -> "Sheet":
        """Drop the masked rows, and record why."""
        self.note(why, rows)
        return replace(self, cells=self.cells[~rows]) if rows.any() else self

    def findings(self, table: str) -> list[Finding]:
        return [Finding(table, message, total, rows) for message, rows, total in self.notes]


@dataclass(frozen=True)
class Column:
    """Some or all of the cells under one header."""

    sheet: Sheet
    header: str
    cells: pd.Series

    def holding(self, cells: pd.Series) -> "Column":
        return replace(self, cells=cells)

    def refuse(self, bad: pd.Series, problem: str) -> None:
        """Raise at the first masked cell, if any. `problem` goes on from the value: "is not a date. Write ..."."""
        bad = bad.fillna(False).astype(bool)
        if not bad.any():
            return
        row = bad.idxmax()
        cell = self.sheet.cells.at[row, self.header] if self.header else None
        value = "an empty cell" if pd.isna(cell) else repr(str(cell)[:60])
        raise InputError(f"{self.sheet.place(row)}, column {self.header!r}: {value} {problem}")

    def required(self, values: pd.Series, what: str) -> pd.Series:
        """Pass on the column's parsed `values`, provided that none is missing."""
        self.refuse(values.isna(), f"stands where {what} is needed. Fill it in, or delete the row.")
        return values

    def without_null_words(self) -> "Column":
        """Blank the cells that say `NULL`, `n/a` and the like."""
        return self.without_words(NULL_WORDS, f"Words such as NULL or n/a in {self.header!r} were read as empty.")

    def without_words(self, words: Collection[str], why: str) -> "Column":
        """Blank the cells that hold one of these lower-case words, and record why."""
        if self.cells.dtype.kind != "O" or self.cells.isna().all():
            return self
        found = self.per_value(lambda some: some.cells.astype("str").str.strip().str.lower().isin(words))
        found = found.fillna(False).astype(bool)
        self.sheet.note(why, found)
        return self.holding(self.cells.mask(found)) if found.any() else self

    def per_value(self, parse: Callable[["Column"], pd.Series]) -> pd.Series:
        """Parse each distinct value once, at its first row, and spread the results over the column."""
        if self.cells.isna().all():  # as is every optional column that a file leaves out
            return _empty(parse(self.holding(self.cells.iloc[:0])).dtype, self.cells.index)
        codes, _ = pd.factorize(self.cells)
        # Codes count up in order of appearance, so their running maximum rises exactly at each first row.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        parsed = parse(self.holding(self.cells.iloc[firsts]))
        if parsed.dtype == bool:
            parsed = parsed.astype("boolean")
        return pd.Series(parsed.array.take(codes, allow_fill=True), index=self.cells.index)


def _empty(dtype: object, index: pd.Index) -> pd.Series:
    """Missing values of this type. pandas would make text one cell at a time."""
    if dtype == "str":
        return pd.Series(pd.array(pa.nulls(len(index), pa.large_string()), dtype="str"), index=index)
    none = pd.Series(dtype="boolean" if pd.api.types.is_bool_dtype(dtype) else dtype).array
    return pd.Series(none.take(np.full(len(index), -1), allow_fill=True), index=index)
