"""A table of millions of rows, read a piece at a time. What only the whole can settle is kept between the pieces."""

from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_flags
from liftworks.tables.cells.short_cuts import plain_numbers, with_points, without_times
from liftworks.tables.conventions import Conventions
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.clutter import without_totals
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import Matched
from liftworks.tables.sheets.sheet import Column, Finding, Sheet
from liftworks.tables.sheets.streaming import stream_sheet

ROWS_NAMED = 10
_SAMPLE = 300
_GROUPED = r"\d+|[1-9]\d{0,2}(?:[.,]\d{3})+"


class LongTable:
    """A file's sheets in turn, and the notes on all of them."""

    def __init__(self, path: Path, known: Collection[str], conventions: Conventions | None = None) -> None:
        self.path, self.rows, self.conventions = path, 0, conventions
        self._known = known
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, tuple[int, ...]] = {}
        self._decimal_points: set[str] = set()  # the headers of columns known to have them
        self._telling_dates: Column | None = None  # some that show whether the day or the month comes first
        self._left_open: set[str] = set()  # the headers of columns whose order no row shows

    @property
    def has_zone(self) -> bool:
        return bool(self.conventions and self.conventions.time_zone)

    def __iter__(self) -> Iterator[Sheet]:
        sheets = stream_sheet(self.path, self._known)
        with ThreadPoolExecutor(1) as reader:  # Arrow parses the next piece while the caller works on this one
            coming = reader.submit(next, sheets, None)
            while (sheet := coming.result()) is not None:
                coming = reader.submit(next, sheets, None)
                sheet = replace(sheet, conventions=self.conventions)
                self.rows += len(sheet.cells)
                limits.check_size(self.path, self.rows, limits.MAX_ROWS, "rows")
                if not sheet.cells.empty:
                    yield sheet
                elif not self.rows and coming.result() is None:
                    require_rows(sheet)
                self.keep_notes(sheet)

    def keep_notes(self, sheet: Sheet) -> None:
        for message, rows in sheet.notes:
            self._counts[message] += len(rows)
            self._rows[message] = tuple(sorted(self._rows.get(message, ()) + rows[:ROWS_NAMED]))[:ROWS_NAMED]

    def findings(self, table: str) -> list[Finding]:
        return [Finding(table, message, count or 1, self._rows[message]) for message, count in self._counts.items()]

    def numbers(self, column: Column) -> np.ndarray:
        """As `parse_numbers`."""
        if column.cells.dtype.kind in "iu":
            return column.cells.to_numpy(dtype="float64", na_value=np.nan)
        if (numbers := plain_numbers(column.cells)) is not None and self._points_are_decimal(column):
            return numbers
        return parse_numbers(column).to_numpy(dtype="float64", na_value=np.nan)

    def numbers_or_flags(self, column: Column) -> np.ndarray:
        """Yes and no are 1 and 0."""
        if column.cells.dtype.kind == "b":
            return column.cells.to_numpy(dtype="float64", na_value=np.nan)
        try:
            return self.numbers(column)
        except InputError as not_numbers:
            with suppress(InputError):
                return parse_flags(column).to_numpy(dtype="float64", na_value=np.nan)
            raise not_numbers from None

    def counts(self, column: Column) -> np.ndarray:
        """Of things that come whole, so that the mark in 1,056 or 1.056 groups thousands."""
        try:
            return self.numbers_or_flags(column)
        except InputError:
            if column.cells.dtype != "str" or not column.cells.dropna().str.fullmatch(_GROUPED).all():
                raise
        column.sheet.note(f"The marks in {column.header!r} were read as grouping thousands, since it is a count.")
        return self.numbers(column.holding(column.cells.str.replace("[.,]", "", regex=True)))

    def days(self, column: Column, *beside: str) -> pd.Series:
        """As `parse_days`. Any row of the file may settle what 03/02 means, here or under the headers `beside`."""
        column = column.holding(self.dates_in(column))
        if column.header not in self._left_open:
            # --dates may be meant for another table, so it answers only if no row of this file does.
            unaided = self.conventions and replace(self.conventions, dates="auto")
            for dates in chain([self._telling_dates], self._dates_by_piece(column, beside)):
                with suppress(InputError):
                    sheet = replace(column.sheet, notes=[], conventions=unaided)
                    days = parse_days(replace(column, sheet=sheet), beside=dates)
                    column.sheet.notes.extend(sheet.notes)
                    self._telling_dates = dates
                    return days
            self._left_open.add(column.header)
        return parse_days(column, beside=self._telling_dates)

    def _dates_by_piece(self, column: Column, beside: Collection[str]) -> Iterator[Column]:
        for sheet in stream_sheet(self.path, self._known) if self.path.is_file() else [column.sheet]:
            cells = [without_times(sheet.cells[header]) for header in (column.header, *beside) if header]
            yield Column(sheet, "", pd.concat(each.drop_duplicates() for each in cells).reset_index(drop=True))

    def dates_in(self, column: Column) -> pd.Series:
        """The cells without their times, unless a zone is named, in which a time may fall on another day."""
        return column.cells if self.has_zone else without_times(column.cells)

    def _points_are_decimal(self, column: Column) -> bool:
        """Not while every point so far might group thousands."""
        if column.header not in self._decimal_points and len(dotted := with_points(column.cells)):
            try:
                careful = parse_numbers(column.holding(sample := dotted.head(_SAMPLE)))
            except InputError:
                return False
            if not np.array_equal(careful, plain_numbers(sample)):  # type: ignore[arg-type]
                return False
            self._decimal_points.add(column.header)
        return True


def without_unlabelled_totals(columns: Matched, label: str, unit: str) -> Matched:
    """A total lacks one of the two, which tells it from a shop called Total."""
    cells = columns.sheet.cells
    unlabelled = columns[label].cells.isna() | (unit in columns and columns[unit].cells.isna())
    if not unlabelled.any():
        return columns
    suspects = replace(columns.sheet, cells=cells[unlabelled].astype("str"))
    kept = without_totals(Matched(suspects, columns.headers), label).sheet.cells.index
    return Matched(replace(columns.sheet, cells=cells[~unlabelled | cells.index.isin(kept)]), columns.headers)


def first_sheet(path: Path, known: Collection[str]) -> Sheet:
    """Enough of a file to tell which table it holds."""
    return next(stream_sheet(path, known, piece_bytes=1 << 20))
