"""Any file to a `Sheet`. The first bytes tell the format, since names often lie."""

import gzip
import re
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from liftworks.errors import InputError
from liftworks.tables import limits
from liftworks.tables.delimited import read_delimited
from liftworks.tables.headers import label_columns
from liftworks.tables.sheet import Sheet
from liftworks.tables.workbook import read_workbook

_TOTALS = re.compile(r"(grand |sub-?)?totals?\b|totale?|sum(me)?\b|gesamt\w*|合计|总计|合計", re.IGNORECASE)
_FOOTER_WINDOW = 10


def read_sheet(path: Path, known: Collection[str]) -> Sheet:
    """Read the table in a file, without its title, blank rows and footer.

    `known` holds the keys (see `header_key`) of the headers to expect, which tell the header from a title.
    """
    data = _read_bytes(path)
    if data.startswith(b"PAR1") or (data and path.suffix.lower() == ".parquet"):
        return _read_parquet(path, data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        return _tidy(read_workbook(path, data, known))
    return _tidy(read_delimited(path, data, known))


def require_rows(sheet: Sheet) -> None:
    if sheet.cells.empty:
        raise InputError(f"{sheet.path} has a header and no rows. Export it again with its data.")


def _read_bytes(path: Path) -> bytes:
    try:
        limits.check_size(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
        with path.open("rb") as file:
            if not file.peek(2).startswith(b"\x1f\x8b"):
                return file.read()
            chunks: list[bytes] = []
            with gzip.open(file) as unpacked:
                while chunk := unpacked.read(1 << 24):
                    chunks.append(chunk)
                    limits.check_size(path, unpacked.tell(), limits.MAX_BYTES, "bytes once unpacked")
            return b"".join(chunks)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download or compress it again.") from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a CSV, TSV, Parquet or xlsx file.") from None


def _read_parquet(path: Path, data: bytes) -> Sheet:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limits.check_size(path, file.metadata.num_rows, limits.MAX_ROWS, "rows")
        limits.check_size(path, file.metadata.num_columns, limits.MAX_COLUMNS, "columns")
        table = file.read()
        cells = pd.DataFrame(
            {
                label: _series(values)
                for label, values in zip(label_columns(table.column_names), table.columns, strict=True)
                if not label.startswith("__index_level_") and not pa.types.is_nested(values.type)
            }
        )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet ({error}). Export it again.") from None
    return Sheet(path, cells.set_axis(pd.RangeIndex(1, len(cells) + 1)))


def _series(values: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    # By default, integers beside nulls become floats, which would round long ids.
    return values.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None)


def _tidy(sheet: Sheet) -> Sheet:
    cells = sheet.cells
    blank = cells.index
    for header in cells:
        column = cells[header] if len(blank) == len(cells) else cells.loc[blank, header]
        blank = blank[column.isna() | column.astype("str").str.isspace()]
    cells = cells.drop(index=blank) if len(blank) else cells
    unused = [header for header in cells if header.startswith("(column ") and cells[header].isna().all()]
    sheet = replace(sheet, cells=cells.drop(columns=unused))
    if sheet.cells.shape[1] < 2:
        return sheet
    first, second = sheet.headers[:2]
    repeated = (sheet.cells[first] == first) & (sheet.cells[second] == second)
    sheet = sheet.without(repeated, "Repeats of the header were dropped.")
    footer = pd.Series(sheet.cells.index.isin(_footer(sheet.cells)), index=sheet.cells.index)
    return sheet.without(footer, "Totals and notes under the table were dropped.")


def _footer(cells: pd.DataFrame) -> list[int]:
    """The closing rows that hold totals, or a note set apart from the table."""
    first_column = cells.iloc[:_FOOTER_WINDOW, 0].dropna().astype("str")
    footer: list[int] = []
    notes: list[int] = []
    for row, values in cells.iloc[1:].tail(_FOOTER_WINDOW).iloc[::-1].iterrows():
        filled = [text for value in values.dropna() if (text := str(value).strip())]
        # A shop may be called Total, but then its row is as full as the others and stands among other names.
        stands_out = len(filled) < len(values) or first_column.str.match(r"\d").any()
        if _TOTALS.fullmatch(filled[0].rstrip(": ")) and stands_out:
            footer += [*notes, row]
        elif len(filled) == 1 and re.search(r"^#|[^\W\d].* | .*[^\W\d]", filled[0]):
            notes.append(row)
            if row - 1 not in cells.index or filled[0].startswith("#"):
                footer += notes
        else:
            break
    return footer
