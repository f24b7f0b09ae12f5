"""Any file to a `Sheet`. The first bytes tell the format, since names often lie."""

import gzip
import uuid
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from liftworks.errors import InputError
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.clutter import without_clutter
from liftworks.tables.sheets.delimited import read_delimited
from liftworks.tables.sheets.headers import label_columns
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sheets.workbook import read_workbook

_HELD_UNCHECKED = 1 << 28  # bytes of a gzip file's content that are kept before its whole size is known
_HASH_BYTES = (16, 20, 32)


def read_sheet(path: Path, known: Collection[str], worksheet: str | None = None) -> Sheet:
    """Read the table in a file, without its title, blank rows and notes.

    `known` holds the keys (see `header_key`) of the headers to expect, which tell the header from a title.
    """
    data = _read_bytes(path)
    if data.startswith(b"PAR1") or (data and path.suffix.lower() == ".parquet"):
        return _read_parquet(path, data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        return without_clutter(read_workbook(path, data, known, worksheet))
    return without_clutter(read_delimited(path, data, known))


def require_rows(sheet: Sheet) -> None:
    if sheet.cells.empty:
        raise InputError(f"{sheet.path} has a header and no rows. Export it again with its data.")


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """A file's content, unpacked if it is gzipped. Failures to read it become InputError."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download or compress it again.") from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a CSV, TSV, Parquet or xlsx file.") from None


@contextmanager
def opened_parquet(path: Path, source: pa.NativeFile | Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as file:
            limits.check_size(path, file.metadata.num_columns, limits.MAX_COLUMNS, "columns")
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet ({error}). Export it again.") from None


def sheet_of(path: Path, table: pa.Table, first_row: int) -> Sheet:
    """Rows of a Parquet file, which keep their types."""
    cells = pd.DataFrame(
        {
            label: series_of(values)
            for label, values in zip(label_columns(table.column_names), table.columns, strict=True)
            if not label.startswith("__index_level_") and not pa.types.is_nested(values.type)
        }
    )
    span = range(first_row, first_row + len(cells))
    sheet = Sheet(path, cells.set_axis(span), header_is_row=False, span=span)
    if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
        sheet.note(f"Columns of lists or records were ignored: {', '.join(map(repr, nested))}.")
    return sheet


def _read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        limits.check_size(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
        if not isinstance(file, gzip.GzipFile):
            return file.read()
        chunks: list[bytes] = []
        while chunk := file.read(1 << 24):
            chunks.append(chunk)
            limits.check_size(path, file.tell(), limits.MAX_BYTES, "bytes once unpacked")
            if file.tell() > _HELD_UNCHECKED and path.is_file():
                chunks.clear()
        if chunks:
            return b"".join(chunks)
        size = file.tell()
        file.seek(0)
        return file.read(size)


def _read_parquet(path: Path, data: bytes) -> Sheet:
    with opened_parquet(path, pa.BufferReader(data)) as file:
        about = file.metadata
        limits.check_size(path, about.num_rows, limits.MAX_ROWS, "rows")
        limits.check_size(path, about.num_rows * about.num_columns, limits.MAX_CELLS, "cells")
        unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        limits.check_size(path, unpacked, limits.MAX_BYTES, "bytes once unpacked")
        return sheet_of(path, file.read(), first_row=1)


def series_of(values: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values.type, pa.UuidType):
        cells = values.cast(values.type.storage_type).to_pylist()
        return pd.Series([cell and str(uuid.UUID(bytes=cell)) for cell in cells], dtype="str")
    if values.type in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(values.type):
        return pd.Series([_binary_text(cell) if cell else None for cell in values.to_pylist()], dtype="str")
    if values.type in (pa.string(), pa.large_string(), pa.string_view()):  # `to_pandas` would make an object of each
        return pd.Series(pd.array(values.cast(pa.large_string()), dtype="str"))
    # By default, integers beside nulls become floats, which would round long ids.
    return values.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None)


def _binary_text(cell: bytes) -> str:
    """Older writers store text as binary. What is not text, such as a raw hash, is spelt in hex."""
    try:
        text = cell.decode()
    except UnicodeDecodeError:
        return cell.hex()
    return text if text.rstrip("\r\n").isprintable() or len(cell) not in _HASH_BYTES else cell.hex()
