"""Quick readings of plain cells. Each gives what the careful parser would, and leaves odd cells to it."""

import string
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from liftworks.tables.cells.labels import as_text, parse_ids
from liftworks.tables.sheets.sheet import Column

_VISIBLE = bytes(range(ord("!"), ord("~") + 1))
_DAY_AND_TIME = r"[0-9./-]{10}[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M| UTC|Z| ?[-+]\d\d(?::?\d\d)?)?$"
_PROBE = 100  # cells tried first, since Arrow is slow to fail on a whole column


def ids_of(column: Column) -> pd.Series:
    """As `parse_ids`."""
    cells = column.cells
    if cells.dtype.kind in "iu":
        return pa.array(cells).cast(pa.large_string()).to_pandas().astype("str").set_axis(cells.index)
    if cells.dtype != "str" or any(map(_may_need_care, _contents(cells))):
        return parse_ids(column)
    return parse_ids(column) if (cells.str.endswith(".0") | (cells == "")).any() else cells


def labels_of(column: Column) -> pd.Series:
    """As `parse_text`, in categories."""
    return column.per_value(lambda some: as_text(some.cells).astype("category"))


def plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """Text such as 12 or -0.5 as floats. None if any cell is written otherwise."""
    if cells.dtype != "str" or (cast := _cast(text := pa.array(cells), pa.float64())) is None:
        return None
    numbers = cast.to_numpy(zero_copy_only=False)
    return numbers if np.count_nonzero(np.isfinite(numbers)) + text.null_count == len(numbers) else None


def with_points(cells: pd.Series) -> pd.Series:
    """The cells of text that hold a point."""
    has_any = any(b"." in content for content in _contents(cells))
    return cells[cells.str.contains(".", regex=False)] if has_any else cells[:0]


def without_times(cells: pd.Series) -> pd.Series:
    """Times cut down to their days, of which there are few to parse. The first stays whole, to show its time zone."""
    if cells.dtype != "str" or not any(b":" in content for content in _contents(cells)):
        return cells
    text = pa.array(cells)
    timed = np.arange(len(text)) > 0
    if _cast(text, pa.timestamp("ns")) is None and _cast(text, pa.timestamp("ns", "UTC")) is None:
        timed &= cells.str.match(_DAY_AND_TIME).to_numpy(dtype=bool)
    days = pc.if_else(timed, pc.binary_slice(text.cast(pa.large_binary()), 0, 10), text.cast(pa.large_binary()))
    return days.cast(pa.large_string()).to_pandas().astype("str").set_axis(cells.index)


def may_be_words(ids: pd.Series) -> np.ndarray:
    """The only ids that could be placeholders, such as NULL or guest: short ones that do not end in a digit."""
    lengths = pc.binary_length(text := pa.array(ids))
    unnumbered = pc.equal(pc.binary_length(pc.ascii_rtrim(text, string.digits)), lengths)
    return pc.and_(unnumbered, pc.less(lengths, 16)).fill_null(False).to_numpy(zero_copy_only=False)


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        text[:_PROBE].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _may_need_care(content: bytes) -> bool:
    """Whether an id in it could be trimmed, unwrapped from ="007", or refused as 1.2E+15."""
    marked = (b"=" in content and b'="' in content) or (b"+" in content and b"e+" in content.lower())
    return marked or bool(content.translate(None, _VISIBLE))


def _contents(cells: pd.Series) -> Iterator[bytes]:
    """The cells' bytes, run together, and perhaps those of cells that were sliced off."""
    buffers = (chunk.buffers()[2] for chunk in pa.chunked_array(pa.array(cells)).chunks)
    return (buffer.to_pybytes() for buffer in buffers if buffer)
