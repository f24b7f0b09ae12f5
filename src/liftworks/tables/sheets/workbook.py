"""Excel workbooks."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.grid import CellGrid
from liftworks.tables.sheets.headers import HEADER_WINDOW, find_header
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sheets.typed_cells import cell_text


def read_workbook(
    path: Path, data: bytes, known: Collection[str], given: Conventions | None, title: str | None
) -> list[Sheet]:
    """Read the worksheet with this `title`, or else the visible one whose header holds the most known names."""
    with _opened(path, data) as book:
        chosen, others = (title, []) if title else _best_worksheet(path, book, known)
        rows = list(_rows(path, book[chosen], _formulas(data, chosen)))
    if title:
        path = path.with_name(f"{path.name} [{title}]")
    if not any(rows):
        raise InputError(f"{path} is empty. Export the table again, with a header row.")

    top, _ = find_header([cell_text(list(row.values())) for row in rows[:HEADER_WINDOW]], known)
    while not rows[-1]:
        rows.pop()
    # Only columns that hold something are built, so a stray cell far to the right costs one.
    places = sorted({place for row in rows for place in row})
    limits.check_size(path, len(places), limits.MAX_COLUMNS, "columns")
    limits.check_size(path, len(places) * len(rows), limits.MAX_WORKBOOK_CELLS, "cells")
    filled = {at: cell_text([row.get(place) for row in rows]) for at, place in enumerate(places)}
    cells = pd.DataFrame(filled, index=range(1, len(rows) + 1), dtype="str")
    sheets = list(CellGrid(path, top + 1, cells.iloc[top].tolist(), given).sheets(cells.mask(cells == "")))
    if others:
        sheets[0].note(f"The worksheet {chosen!r} was read, and not {', '.join(map(repr, others))}.")
    return sheets


def worksheet_titles(path: Path) -> list[str]:
    """Those of the visible worksheets. A file that is no workbook has none."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return []
    with _opened(path, path.read_bytes()) as book:
        return [worksheet.title for worksheet in book.worksheets if worksheet.sheet_state == "visible"]


@contextmanager
def _opened(path: Path, data: bytes) -> Iterator[Any]:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if all(member.filename != "[Content_Types].xml" for member in members):
            raise InputError(
                f"{path} is a zip archive, and not an xlsx workbook. Unpack it, or save it as xlsx or CSV."
            )
        unpacked = sum(member.file_size for member in members)
        limits.check_size(path, unpacked, limits.MAX_WORKBOOK_BYTES, "bytes once unpacked")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            yield openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib or the XML parser raise
        raise InputError(f"{path} is damaged, or is not an xlsx workbook ({error}). Save it again.") from None


def _best_worksheet(path: Path, book: Any, known: Collection[str]) -> tuple[str, list[str]]:
    """Its title, and those of the others that hold something."""
    hits = {}
    for worksheet in book.worksheets:
        head = [cell_text(list(row.values())) for row in itertools.islice(_rows(path, worksheet), HEADER_WINDOW)]
        if worksheet.sheet_state == "visible" and any(head):
            hits[worksheet.title] = find_header(head, known)[1]
    if not hits:
        raise InputError(f"{path} is empty. Export the table again, with a header row.")
    best = [title for title in hits if hits[title] == max(hits.values())]
    if len(best) > 1 and hits[best[0]]:
        raise InputError(
            f"{path} has several worksheets that could be the table: {', '.join(map(repr, best))}. "
            "Keep one, or put all the rows on one."
        )
    return best[0], [title for title in hits if title != best[0]]


def _formulas(data: bytes, title: str) -> Any:
    """The worksheet as it was written, if the workbook has formulas."""
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(data))
    if not any(b"</f>" in archive.read(name) for name in archive.namelist() if "/worksheets/" in name):
        return None
    worksheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[title]
    worksheet.reset_dimensions()
    return worksheet


def _rows(path: Path, worksheet: Any, formulas: Any = None) -> Iterator[dict[int, object]]:
    """Each row's values by column. A formula never calculated shows as its text, so as not to pass for a blank."""
    worksheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short
    written = formulas.iter_rows(values_only=True) if formulas else itertools.repeat(None)
    cells = 0
    for number, (row, sources) in enumerate(zip(worksheet.iter_rows(), written, strict=False), start=1):
        limits.check_size(path, number, limits.MAX_WORKBOOK_ROWS, "rows")
        limits.check_size(path, cells := cells + len(row), limits.MAX_WORKBOOK_CELLS, "cells")
        values = {place: _value(cell) for place, cell in enumerate(row) if cell.value not in (None, "")}
        for place, source in enumerate(sources or ()):
            if source is not None and row[place].value is None and row[place].data_type == "n":
                values[place] = source
        yield values


def _value(cell: Any) -> object:
    value = cell.value
    if type(value) not in (int, float):
        return value
    shown = cell.number_format
    # Excel keeps 15 digits of a number. Written so, a longer one is refused as an id.
    if abs(value) >= 10**15 and (type(value) is float or not str(abs(value))[15:].strip("0")):
        return f"{value:.14E}"
    # The format `000` shows 7 as 007, and that is the id that its owner knows.
    if type(value) is int and len(shown) > 1 and not shown.strip("0"):
        return f"{value:0{len(shown)}d}"
    return f"{value * 100:.10g}%" if shown.endswith("%") else value
