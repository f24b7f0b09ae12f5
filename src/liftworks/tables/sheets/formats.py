"""Any file to sheets, a piece at a time. The first bytes tell the format, since names often lie."""

import gzip
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.delimited import read_delimited
from liftworks.tables.sheets.headers import label_columns
from liftworks.tables.sheets.junk_rows import without_junk_rows
from liftworks.tables.sheets.masked import Masked, Source
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sheets.typed_cells import series_of
from liftworks.tables.sheets.workbook import read_workbook

PIECE_BYTES = 1 << 23
_CELL_BYTES = 8  # roughly, to give pieces of Parquet a like size


def read_pieces(
    path: Source, known: Collection[str], given: Conventions | None = None, worksheet: str | None = None
) -> Iterator[Sheet]:
    """The table in a file, without its title, blank rows and notes.

    `known` holds the keys (see `header_key`) of the headers to expect, which tell the header from a title.
    """
    if isinstance(path, Masked):
        yield from path.pieces(partial(read_pieces, known=known, given=given))
        return
    with _opened(path) as file:
        start = file.read(PIECE_BYTES)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
        if start.startswith(b"PAR1") or (start and path.suffix.lower() == ".parquet"):
            in_place = path.is_file() and not isinstance(file, gzip.GzipFile)
            yield from _read_parquet(path, path if in_place else pa.BufferReader(_whole(path, start, file)))
        elif start.startswith(b"PK\x03\x04"):
            yield from map(without_junk_rows, read_workbook(path, _whole(path, start, file), known, given, worksheet))
        else:
            chunks = chain([start], iter(partial(file.read, PIECE_BYTES), b""))
            yield from map(without_junk_rows, read_delimited(path, chunks, known, given))


def require_rows(sheet: Sheet) -> None:
    if sheet.cells.empty:
        raise InputError(f"{sheet.path} has a header and no rows. Export it again with its data.")


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    """A file's content, unpacked if it is gzipped. Failures to read it become InputError."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download or compress it again.") from None
    except FileNotFoundError:
        raise InputError(f"{path.absolute()} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a CSV, TSV, Parquet or xlsx file.") from None


def _whole(path: Path, start: bytes, file: BufferedIOBase) -> bytes:
    data = start + file.read(limits.MAX_PACKED_BYTES)
    limits.check_size(path, len(data), limits.MAX_PACKED_BYTES, "bytes")
    return data


def _read_parquet(path: Path, source: pa.NativeFile | Path) -> Iterator[Sheet]:
    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as file:
            limits.check_size(path, width := file.metadata.num_columns, limits.MAX_COLUMNS, "columns")
            batches, first_row = file.iter_batches(max(1, PIECE_BYTES // (_CELL_BYTES * max(1, width)))), 1
            for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                yield _sheet_of(path, pa.table(batch), first_row)
                first_row += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet ({error}). Export it again.") from None


def _sheet_of(path: Path, table: pa.Table, first_row: int) -> Sheet:
    cells = {
        label: series_of(values).array
        for label, values in zip(label_columns(table.column_names), table.columns, strict=True)
        if not label.startswith("__index_level_") and not pa.types.is_nested(values.type)
    }
    span = range(first_row, first_row + len(table))
    sheet = Sheet(path, pd.DataFrame(cells, index=span), header_is_row=False, span=span)
    if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
        sheet.note(f"Columns of lists or records were ignored: {', '.join(map(repr, nested))}.")
    return sheet
