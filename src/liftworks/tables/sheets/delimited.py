"""CSV and its relatives: any separator, under any title.

Arrow parses them. It is as quick as DuckDB's parser, which skips blank lines and so loses the rows' numbers.
"""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from liftworks.conventions import Conventions, DecimalMark
from liftworks.errors import InputError
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.charsets import to_utf8
from liftworks.tables.sheets.grid import CellGrid
from liftworks.tables.sheets.headers import HEADER_WINDOW, find_header
from liftworks.tables.sheets.sheet import Sheet

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_SAMPLE_CELLS = 20_000
# Numbers in which the mark cannot group thousands.
_PLAINLY_DECIMAL: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(r"\W{0,2}(?:0\.\d+|\d[\d,]*\.(?:\d\d?|\d{4,}))\W{0,2}"),
    "comma": re.compile(r"\W{0,2}(?:0,\d+|\d[\d.]*,(?:\d\d?|\d{4,}))\W{0,2}"),
}


def read_delimited(
    path: Path, chunks: Iterable[bytes], known: Collection[str], given: Conventions | None
) -> Iterator[Sheet]:
    """A sheet for each chunk, or several where it holds another header."""
    said = given.encoding if given else ""
    texts = to_utf8(path, chunks, said)
    data, encoding = next(texts)
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export the table again, with a header row.")
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    separator, top, header = _best_reading(path, sample, known)
    limits.check_size(path, len(header), limits.MAX_COLUMNS, "columns")
    grid, decimal, next_row = CellGrid(path, top + 1, header, given), _decimal_mark(sample, separator, top), 1
    padded = bool(re.search(rf'{re.escape(separator)} +"', sample))
    for coming, later_encoding in texts:  # the last is empty
        end = _after_last_row(data, separator) if coming else len(data)
        if len(data) - end > limits.MAX_ROW_BYTES:
            raise InputError(f"{path}, row {next_row} never ends. Look for an unclosed quotation mark.")
        rows = _without_padding(data[:end], separator) if padded else data[:end]
        if rows:
            cells, widths = _parse(path, rows, separator, len(grid.header), next_row)
            next_row += len(cells)
            for sheet in grid.sheets(cells, separator):
                short = [row for row, width in widths.items() if row in sheet.span and 1 < width < len(sheet.headers)]
                sheet.note("These rows end early; their last cells were read as empty.", short)
                if encoding != said and not (said := encoding).startswith("utf"):
                    sheet.note(f"The file is not UTF-8, and was read as {said}. If names look wrong, give --encoding.")
                yield replace(sheet, decimal=decimal)
        data, encoding = data[end:] + coming, later_encoding


def _after_last_row(data: bytes, separator: str) -> int:
    """Where the last whole row ends. A line's end between quotation marks ends no row."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1  # a last carriage return may be half of one
    if b'"' not in data or data.count(b'"', 0, end) % 2 == 0:
        return end
    mark = re.escape(separator.encode())
    cell = rb'(?: *"(?:[^"]++|"")*+"|(?! *"))[^%b\r\n]*+' % mark
    rows = re.match(rb"(?:%b(?:%b%b)*+(?:\r\n|\n|\r))*+" % (cell, mark, cell), data[:end])
    return rows.end() if rows else 0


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


def _parse(
    path: Path, data: bytes, separator: str, width: int, first_row: int, threads: bool = True
) -> tuple[pd.DataFrame, dict[int, int]]:
    """The rows by number, and the widths of those that do not have `width` cells."""
    ragged: dict[int, str] = {}
    has_quotes = b'"' in data

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[first_row - 1 + row.number] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    # A closing empty row of our own goes missing if an open quotation mark has swallowed the rest of the file.
    closed = data + (b"\n" if data.endswith(b"\n") else b"\n\n")
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(closed),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=threads, block_size=1 << 21 if threads else len(closed)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:  # whose message may quote an id
        if threads:  # which cannot number the rows that do not fit
            return _parse(path, data, separator, width, first_row, threads=False)
        raise InputError(f"{path} cannot be read as CSV. Look for an unclosed quotation mark.") from None
    cells = pd.DataFrame({place: pd.array(column, dtype="str") for place, column in enumerate(table.columns)})
    last = first_row - 1 + len(cells) + len(ragged)
    cells.index = pd.RangeIndex(first_row, last + 1).delete(np.array(list(ragged), dtype=int) - first_row)
    if last in ragged or cells.iloc[-1].notna().any():
        raise InputError(f"{path}, row {last}: a quotation mark opens and never closes. Close it, or remove it.")
    if has_quotes and width > 2:
        _check_for_swallowed_rows(path, cells, separator)
    fitted = {}
    for row, text in ragged.items():
        try:
            fitted[row] = [value or None for value in next(_records(text, separator), [])]
        except csv.Error as error:
            raise InputError(f"{path}, row {row}: {error}. Look for a stray quotation mark.") from None
        limits.check_size(path, len(fitted[row]), limits.MAX_COLUMNS, "columns")
    if fitted:
        cells = pd.concat([cells, pd.DataFrame(fitted.values(), list(fitted), dtype="str")]).sort_index().astype("str")
    return cells.iloc[:-1], {row: len(values) for row, values in fitted.items()}


def _check_for_swallowed_rows(path: Path, cells: pd.DataFrame, separator: str) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    mark = re.escape(separator)
    for _, column in cells.items():
        lines = column[column.str.contains("\n", regex=False)].str.split("\n").str[1:].explode().astype("str")
        if (whole := (lines.str.count(mark) == cells.shape[1] - 1) & lines.str.contains(r"\d[-/.]\d")).any():
            raise InputError(f"{path}, row {whole.idxmax()}: a quotation mark takes in the rows below it. Remove it.")
