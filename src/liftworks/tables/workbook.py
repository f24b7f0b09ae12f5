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
    filled = {position: cells for position, cells in enumerate(itertools.zip_longest(*rows)) if set(cells) != {None}}
    grid = pd.DataFrame(filled, index=range(1, len(rows) + 1), dtype=object)
    limits.check_size(path, grid.shape[1], limits.MAX_COLUMNS, "columns")
    grid.columns = label_columns(grid.iloc[top].tolist())
    sheet = Sheet(path, grid.iloc[top + 1 :], span=range(top + 2, len(rows) + 1))
    if others:
        sheet.note(f"The worksheet {title!r} was read, and not {', '.join(map(repr, others))}.")
    return sheet


def _best_worksheet(path: Path, data: bytes, known: Collection[str]) -> tuple[str, list[str], list[list[object]]]:
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_size(path, unpacked, limits.MAX_WORKBOOK_BYTES, "bytes once unpacked")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    hits = {}
    for worksheet in book.worksheets:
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
    formulas = None
    if any(b"</f>" in archive.read(name) for name in archive.namelist() if "/worksheets/" in name):
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[best[0]]
    return best[0], [title for title in hits if title != best[0]], list(_rows(book[best[0]], formulas))


def _rows(worksheet: Any, formulas: Any = None) -> Iterator[list[object]]:
    """Each row's values. A formula that was never calculated shows as its text, so as not to pass for a blank."""
    worksheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short
    if formulas is None:
        yield from ([_value(cell) for cell in row] for row in worksheet.iter_rows())
        return
    formulas.reset_dimensions()
    for row, written in zip(worksheet.iter_rows(), formulas.iter_rows(values_only=True), strict=True):
        yield [
            formula if cell.value is None and cell.data_type == "n" else _value(cell)
            for cell, formula in zip(row, written, strict=True)
        ]


def _value(cell: Any) -> object:
    # The format `000` shows 7 as 007, and that is the id that its owner knows.
    if type(cell.value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
        return f"{cell.value:0{len(cell.number_format)}d}"
    return None if cell.value == "" else cell.value
