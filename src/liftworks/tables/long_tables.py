"""Short cuts for millions of rows. Each gives what the careful readers would, and leaves odd cells to them."""

from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from liftworks.errors import InputError
from liftworks.tables import limits
from liftworks.tables.amounts import parse_numbers
from liftworks.tables.formats import require_rows
from liftworks.tables.labels import parse_flags, parse_ids
from liftworks.tables.sheet import Column, Finding, Sheet
from liftworks.tables.streaming import stream_sheet

ROWS_NAMED = 10
_SAMPLE = 300
_PLAIN = bytes(set(range(ord("!"), ord("~") + 1)) - set(b"=+"))  # no id of these is trimmed, unwrapped or refused


class LongTable:
    """A file's sheets in turn, and the notes on all of them."""

    def __init__(self, path: Path, known: Collection[str]) -> None:
        self.path, self.rows = path, 0
        self._known = known
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, tuple[int, ...]] = {}
        self._decimal_points: set[str] = set()  # the headers of columns known to have them

    def __iter__(self) -> Iterator[Sheet]:
        sheets = stream_sheet(self.path, self._known)
        with ThreadPoolExecutor(1) as reader:  # Arrow parses the next piece while the caller works on this one
            coming = reader.submit(next, sheets, None)
            while (sheet := coming.result()) is not None:
                coming = reader.submit(next, sheets, None)
                self.rows += len(sheet.cells)
                limits.check_size(self.path, self.rows, limits.MAX_ROWS, "rows")
                if not sheet.cells.empty:
                    yield sheet
                elif not self.rows and coming.result() is None:
                    require_rows(sheet)
                for message, rows in sheet.notes:
                    self._counts[message] += len(rows)
                    self._rows[message] = (self._rows.get(message, ()) + rows[:ROWS_NAMED])[:ROWS_NAMED]

    def findings(self, table: str) -> list[Finding]:
        return [Finding(table, message, count or 1, self._rows[message]) for message, count in self._counts.items()]

    def numbers(self, column: Column) -> np.ndarray:
        """As `parse_numbers`, with yes and no as 1 and 0."""
        if column.cells.dtype.kind in "biu":
            return column.cells.to_numpy(dtype="float64", na_value=np.nan)
        if column.cells.dtype == "str":
            with suppress(pa.ArrowInvalid, InputError):
                return self._plain_numbers(column)
        try:
            return parse_numbers(column).to_numpy(dtype="float64", na_value=np.nan)
        except InputError as not_numbers:
            with suppress(InputError):
                return parse_flags(column).to_numpy(dtype="float64", na_value=np.nan)
            raise not_numbers from None

    def _plain_numbers(self, column: Column) -> np.ndarray:
        text = pa.array(column.cells)
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if np.count_nonzero(np.isfinite(numbers)) + text.null_count < len(numbers):
            raise pa.ArrowInvalid("The words nan and inf are left to the careful reader.")
        if column.header not in self._decimal_points:
            dotted = column.cells[column.cells.str.contains(".", regex=False)].head(_SAMPLE)
            if not dotted.empty:
                parse_numbers(column.holding(dotted))  # refuses them if every point might group thousands
                self._decimal_points.add(column.header)
        return numbers


def ids_of(column: Column) -> pd.Series:
    """As `parse_ids`."""
    cells = column.cells
    if cells.dtype != "str" or (cells.str.endswith(".0") | (cells == "")).any():
        return parse_ids(column)
    contents = (chunk.buffers()[2] for chunk in pa.chunked_array(pa.array(cells)).chunks)
    is_plain = not any(content and content.to_pybytes().translate(None, _PLAIN) for content in contents)
    return cells if is_plain else parse_ids(column)


def first_sheet(path: Path, known: Collection[str]) -> Sheet:
    """Enough of a file to tell which table it holds."""
    return next(stream_sheet(path, known, piece_bytes=1 << 20))
