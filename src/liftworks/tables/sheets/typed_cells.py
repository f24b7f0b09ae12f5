"""Cells that have types, from workbooks, databases and Parquet. A typed number must never become ambiguous."""

import re
import uuid
from collections.abc import Sequence
from decimal import Decimal

import pandas as pd
import pyarrow as pa

_MARKED = re.compile(r"\d[.,]\d")
_HASH_BYTES = (16, 20, 32)


def cell_text(cells: Sequence[object]) -> list[str]:
    """A column's values as text, empty where missing. Beside text with a mark of its own, 49.9 is written 499E-1."""
    avoid_marks = any(type(cell) is str and _MARKED.search(cell) for cell in cells)
    return [cell if type(cell) is str else _cell_text(cell, avoid_marks) for cell in cells]


def _cell_text(cell: object, avoid_marks: bool) -> str:
    if isinstance(cell, bytes | memoryview):
        return _binary_text(bytes(cell))
    if not isinstance(cell, float | Decimal):
        return "" if cell is None else str(cell)
    if not (number := Decimal(str(cell))).is_finite():
        return "" if number.is_nan() else str(cell)
    if number == number.to_integral_value():
        return f"{cell:.14E}" if isinstance(cell, float) and abs(cell) >= 2**53 else str(int(number))
    whole, _, fraction = f"{number:f}".rstrip("0").partition(".")
    return (
        f"{int(whole + fraction)}E-{len(fraction)}"
        if avoid_marks
        else f"{whole}.{fraction}{'0' * (len(fraction) == 3)}"
    )


def series_of(values: pa.ChunkedArray) -> pd.Series:
    """Numbers and times without a zone keep their types, and all else becomes text."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if pa.types.is_integer(kind):  # by default, those beside nulls become floats, which would round long ids
        return values.to_pandas(types_mapper=pd.ArrowDtype)
    if pa.types.is_floating(kind):
        return values.cast(pa.float32() if kind.bit_width < 64 else kind).to_pandas()
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return values.cast(pa.string()).cast(pa.float64()).to_pandas()
    if pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        return values.cast(pa.timestamp("us"), safe=False).to_pandas()
    if isinstance(kind, pa.UuidType):
        cells = values.cast(kind.storage_type).to_pylist()
        return pd.Series([cell and str(uuid.UUID(bytes=cell)) for cell in cells], dtype="str")
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pd.Series([_binary_text(cell) if cell else None for cell in values.to_pylist()], dtype="str")
    return pd.Series(pd.array(values.cast(pa.large_string()), dtype="str"))  # `to_pandas` would make an object of each


def _binary_text(cell: bytes) -> str:
    """Older writers store text as binary. What is not text, such as a raw hash, is spelt in hex."""
    try:
        text = cell.decode()
    except UnicodeDecodeError:
        return cell.hex()
    return text if text.rstrip("\r\n").isprintable() or len(cell) not in _HASH_BYTES else cell.hex()
