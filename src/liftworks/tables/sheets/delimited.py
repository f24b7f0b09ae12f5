"""CSV and its relatives: any separator, under any title."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from liftworks.errors import InputError
from liftworks.tables.conventions import DecimalMark
from liftworks.tables.output import unshield
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.charsets import to_utf8
from liftworks.tables.sheets.headers import HEADER_WINDOW, find_header, label_columns
from liftworks.tables.sheets.sheet import Sheet

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_SAMPLE_CELLS = 20_000
# Numbers in which the mark cannot group thousands.
_PLAINLY_DECIMAL: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(r"\W{0,2}(?:0\.\d+|\d[\d,]*\.(?:\d\d?|\d{4,}))\W{0,2}"),
    "comma": re.compile(r"\W{0,2}(?:0,\d+|\d[\d.]*,(?:\d\d?|\d{4,}))\W{0,2}"),
}


class Layout(NamedTuple):
    separator: str
    header_row: int
    header: list[str]
    padded: bool  # with a space between a separator and a quotation mark
    decimal: DecimalMark


def read_delimited(path: Path, data: bytes, known: Collection[str]) -> Sheet:
    data, inferred = to_utf8(path, data)
    lines = data.count(b"\n") or data.count(b"\r")
    limits.check_size(path, lines - 1, limits.MAX_ROWS, "rows")
    layout = find_layout(path, data, known)
    limits.check_size(path, lines * len(layout.header), limits.MAX_CELLS, "cells")
    sheet, _ = read_rows(path, data, layout, first_row=1)
    note_encoding(sheet, inferred)
    return sheet


def find_layout(path: Path, data: bytes, known: Collection[str]) -> Layout:
    """How a file that begins with `data`, in UTF-8, is laid out."""
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export the table again, with a header row.")
    sample = data[:_SAMPLE_BYTES]
    text = sample.decode(errors="ignore")
    separator, top, header = _best_reading(path, text, known)
    limits.check_size(path, len(header), limits.MAX_COLUMNS, "columns")
    padded = bool(re.search(rb'%b +"' % re.escape(separator.encode()), sample))
    return Layout(separator, top + 1, header, padded, _decimal_mark(text, separator, top))


def read_rows(path: Path, data: bytes, layout: Layout, first_row: int) -> tuple[Sheet, int]:
    """Those of the whole rows in `data` that lie under the header, and the number of the row after them."""
    if layout.padded:
        data = _without_padding(data, layout.separator)
    cells, ragged = _parse(path, data, layout.separator, len(layout.header), first_row)
    next_row = first_row + len(cells) + len(ragged)
    ragged = {row: text for row, text in ragged.items() if row > layout.header_row}
    cells, short = _with_ragged(path, cells.loc[layout.header_row + 1 :], ragged, layout.separator)
    cells.columns = label_columns([cell or None for cell in unshield(pd.Series(layout.header, dtype="str"))])
    span = range(max(first_row, layout.header_row + 1), next_row)
    sheet = Sheet(
        path, pd.DataFrame({name: unshield(cells[name]) for name in cells}), span=span, decimal=layout.decimal
    )
    sheet.note("These rows end early; their last cells were read as empty.", short)
    return sheet, next_row


def note_encoding(sheet: Sheet, inferred: str | None) -> None:
    if inferred:
        sheet.note(f"The file is not UTF-8, and was read as {inferred}. If names look wrong, save it as CSV UTF-8.")


def _best_reading(path: Path, sample: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's index and the header: the reading that finds most known names, then columns."""
    readings = []
    for separator in _SEPARATORS:
        try:
            rows = list(itertools.islice(_records(sample, separator), HEADER_WINDOW))
        except csv.Error:
            continue
        top, hits = find_header(rows, known)
        width = len(rows[top])
        fitting = sum(len(row) == width for row in rows[top:]) if width > 1 else 0
        readings.append(((hits, width > 1, fitting), separator, top, rows[top]))
    if not readings:
        raise InputError(f"{path} has a quotation mark that never closes, or is not a table. Save it again as CSV.")
    _, separator, top, header = max(readings, key=lambda reading: reading[0])
    return separator, top, header


def _decimal_mark(sample: str, separator: str, top: int) -> DecimalMark:
    """The one decimal mark of the first rows' numbers, unless the separator hints at the other."""
    rows = itertools.islice(_records(sample[: sample.rfind("\n") + 1] or sample, separator), top + 1, None)
    try:
        cells = set(itertools.islice(itertools.chain.from_iterable(rows), _SAMPLE_CELLS))
    except csv.Error:
        return "auto"
    marks = [mark for mark, number in _PLAINLY_DECIMAL.items() if any(map(number.fullmatch, cells))]
    return marks[0] if len(marks) == 1 and (separator, marks[0]) not in [(",", "comma"), (";", "point")] else "auto"


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _without_padding(data: bytes, separator: str) -> bytes:
    """Arrow takes a quotation mark after a space literally, so close the gap in `a, "b, c"`."""
    mark = re.escape(separator.encode())
    return re.sub(rb'(?:(?<=%b) +|(?<=%b)|^)("(?:[^"]|"")*")' % (mark, mark), rb"\1", data, flags=re.MULTILINE)


def _parse(path: Path, data: bytes, separator: str, width: int, first_row: int) -> tuple[pd.DataFrame, dict[int, str]]:
    """The rows of `width` cells by row number, and the text of the others."""
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[first_row - 1 + row.number] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    # A closing empty row of our own goes missing if an open quotation mark has swallowed the rest of the file.
    closed = data + (b"\n" if data.endswith(b"\n") else b"\n\n")
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(closed),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} cannot be read as CSV ({error}). Look for an unclosed quotation mark.") from None
    cells = table.to_pandas()
    last = first_row - 1 + len(cells) + len(ragged)
    cells.index = pd.Index(np.delete(np.arange(first_row, last + 1), np.array(list(ragged), dtype=int) - first_row))
    if last in ragged or cells.iloc[-1].notna().any():
        raise InputError(f"{path}, row {last}: a quotation mark opens and never closes. Close it, or remove it.")
    return cells.iloc[:-1], ragged


def _with_ragged(
    path: Path, cells: pd.DataFrame, ragged: dict[int, str], separator: str
) -> tuple[pd.DataFrame, list[int]]:
    """Fit rows of another width back in, and list the short ones."""
    if not ragged:
        return cells, []
    width = cells.shape[1]
    fitted, short = {}, []
    for row, text in ragged.items():
        try:
            values = next(_records(text, separator), [])
        except csv.Error as error:
            raise InputError(f"{path}, row {row}: {error}. Look for a stray quotation mark.") from None
        if any(value.strip() for value in values[width:]):
            raise InputError(
                f"{path}, row {row}: {text[:80]!r} has {len(values)} cells, and the header has {width}. "
                f"Put values that hold {separator!r} in quotation marks."
            )
        if 1 < len(values) < width:
            short.append(row)
        fitted[row] = [value or None for value in values[:width]] + [None] * (width - len(values))
    extra = pd.DataFrame(list(fitted.values()), index=list(fitted), columns=cells.columns, dtype="str")
    return pd.concat([cells, extra]).sort_index(), short
