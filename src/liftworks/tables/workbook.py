"""Excel workbooks. Cells keep their types, so a number typed in Excel is never ambiguous."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables import limits
from liftworks.tables.headers import HEADER_WINDOW, find_header, label_columns
from liftworks.tables.sheet import Sheet


def read_workbook(path: Path, data: bytes, known: Collection[str]) -> Sheet:
    """Read the visible worksheet whose header holds the most known names."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            title, others, rows = _best_worksheet(path, data, known)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib or the XML parser raise
        raise InputError(f"{path} is damaged, or is not an xlsx workbook ({error}). Save it again.") from None

    top, _ = find_header(rows[:HEADER_WINDOW], known)
    grid = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object).dropna(axis="columns", how="all")
    limits.check_size(path, grid.shape[1], limits.MAX_COLUMNS, "columns")
    grid.columns = label_columns(grid.iloc[top].tolist())
    sheet = Sheet(path, grid.iloc[top + 1 :])
    if others:
        sheet.note(f"The worksheet {title!r} was read, and not {', '.join(map(repr, others))}.")
    return sheet


def _best_worksheet(path: Path, data: bytes, known: Collection[str]) -> tuple[str, list[str], list[list[object]]]:
    import openpyxl

    unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    limits.check_size(path, unpacked, limits.MAX_WORKBOOK_BYTES, "bytes once unpacked")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    hits = {}
    for worksheet in book.worksheets:
        worksheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short
        head = list(itertools.islice(_rows(worksheet), HEADER_WINDOW))
        if worksheet.sheet_state == "visible" and any(cell is not None for row in head for cell in row):
            hits[worksheet.title] = find_header(head, known)[1]
    if not hits:
        raise InputError(f"{path} is empty. Export the table again, with a header row.")
    best = [title for title in hits if hits[title] == max(hits.values())]
    if len(best) > 1 and hits[best[0]]:
        raise InputError(
            f"{path} has several worksheets that could be the table: {', '.join(map(repr, best))}. "
            "Keep one, or put all the rows on one."
        )
    return best[0], [title for title in hits if title != best[0]], list(_rows(book[best[0]]))


def _rows(worksheet: Any) -> Iterator[list[object]]:
    for row in worksheet.iter_rows():
        yield [_value(cell) for cell in row]


def _value(cell: Any) -> object:
    # The format `000` shows 7 as 007, and that is the id that its owner knows.
    if type(cell.value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
        return f"{cell.value:0{len(cell.number_format)}d}"
    return None if cell.value == "" else cell.value
