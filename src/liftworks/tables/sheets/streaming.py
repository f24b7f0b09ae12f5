"""A table of any length as a series of sheets, in bounded memory."""

import codecs
import gzip
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from io import BufferedIOBase
from pathlib import Path

import pyarrow as pa

from liftworks.errors import InputError
from liftworks.tables.sheets.charsets import to_utf8, unicode_encoding
from liftworks.tables.sheets.clutter import without_clutter
from liftworks.tables.sheets.delimited import Layout, find_layout, note_encoding, read_rows
from liftworks.tables.sheets.formats import opened, opened_parquet, read_sheet, sheet_of
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sheets.views import View

PIECE_BYTES = 1 << 24
_CELL_BYTES = 16  # roughly, to give pieces of Parquet a like size


def stream_sheet(path: Path, known: Collection[str], piece_bytes: int = PIECE_BYTES) -> Iterator[Sheet]:
    """The rows that `read_sheet` gives, as one or more sheets with the same headers, each with its own notes.

    Only workbooks and gzipped Parquet are read whole. The caller sets the limit on rows.
    """
    if isinstance(path, View):
        yield from map(path.shown, stream_sheet(Path(path), known, piece_bytes))
        return
    if not path.is_file():  # a pipe can be read only once
        yield read_sheet(path, known)
        return
    with opened(path) as file:
        start = file.read(piece_bytes)
        if start.startswith(b"PAR1") and not isinstance(file, gzip.GzipFile):
            yield from _parquet_sheets(path, piece_bytes)
        elif len(start) < piece_bytes or start.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield read_sheet(path, known)
        else:
            file.seek(0)
            sheets = map(without_clutter, _delimited_sheets(path, _pieces(path, file, start, piece_bytes), known))
            yield (first := next(sheets))
            headers = first.headers
            del first
            for sheet in sheets:
                yield replace(sheet, cells=sheet.cells.reindex(columns=headers))


def _parquet_sheets(path: Path, piece_bytes: int) -> Iterator[Sheet]:
    with opened_parquet(path, path) as file:
        rows = max(1, piece_bytes // (_CELL_BYTES * max(1, file.metadata.num_columns)))
        if file.metadata.num_rows <= rows:
            yield sheet_of(path, file.read(), first_row=1)
            return
        first_row = 1
        for batch in file.iter_batches(rows):
            yield sheet_of(path, pa.Table.from_batches([batch]), first_row)
            first_row += batch.num_rows


def _pieces(path: Path, file: BufferedIOBase, start: bytes, piece_bytes: int) -> Iterator[bytes]:
    """The content in an encoding whose line ends and quotation marks are single bytes."""
    pieces = iter(partial(file.read, piece_bytes), b"")
    if (encoding := unicode_encoding(start)) == "utf-8":
        yield from pieces
        return
    try:
        yield from codecs.iterencode(codecs.iterdecode(pieces, encoding), "utf-8")
    except UnicodeError:
        raise InputError(f"{path} begins as {encoding} text, and is damaged. Save it as CSV UTF-8.") from None


def _delimited_sheets(path: Path, pieces: Iterator[bytes], known: Collection[str]) -> Iterator[Sheet]:
    layout: Layout | None = None
    inferred, next_row, rest = None, 1, b""
    while (piece := next(pieces, b"")) or rest:
        data, rest = rest + piece, b""
        layout = layout or find_layout(path, to_utf8(path, data[: _after_last_line(data) or None])[0], known)
        if piece:
            end = _after_last_row(data, layout.separator)
            data, rest = data[:end], data[end:]
            if len(rest) > 2 * PIECE_BYTES:
                raise InputError(f"{path}, row {next_row} never ends. Look for an unclosed quotation mark.")
        if data:
            data, encoding = to_utf8(path, data, inferred, next_row)
            sheet, next_row = read_rows(path, data, layout, next_row)
            if encoding != inferred:
                note_encoding(sheet, inferred := encoding)
            yield sheet


def _after_last_line(data: bytes) -> int:
    # A carriage return at the very end may be half of a line's end.
    return max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1


def _after_last_row(data: bytes, separator: str) -> int:
    """Where the last whole row ends. A line's end between quotation marks ends no row."""
    end = _after_last_line(data)
    if data.count(b'"', 0, end) % 2 == 0:
        return end
    mark = re.escape(separator.encode())
    cell = rb'(?: *"(?:[^"]++|"")*+"|(?! *"))[^%b\r\n]*+' % mark
    rows = re.match(rb"(?:%b(?:%b%b)*+(?:\r\n|\n|\r))*+" % (cell, mark, cell), data[:end])
    return rows.end() if rows else 0
