"""A message as bytes. Decoding builds only numbers, text, bytes and plain arrays, no larger than what it is given.

    message = version:u8  kind:word  count:u16  (name:word value)*
    word    = length:u8  UTF-8
    value   = '?' u8 | 'f' f64 | ('i' | 't' | 'b') length:u32 bytes | 'a' dtype:word rank:u8 length:u32* padding bytes

Numbers are little-endian. Padding starts an array's items at a multiple of 16 bytes, so they are used where they lie.
"""

import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import PeerError
from liftworks.privacy.messages import MAX_BYTES, Message, Value

VERSION = 1
MAX_FIELDS = 4096

_MAX_RANK = 8
_ALIGNMENT = 16
_DTYPE = re.compile(r"\|b1|\|[iu]1|<[iuf][248]|\|[SV][1-9][0-9]{0,3}")


def encode(message: Message) -> bytearray:
    """Raises ValueError on a message that no peer would accept."""
    if len(message.fields) > MAX_FIELDS:
        raise ValueError(f"A {message.kind!r} message has over {MAX_FIELDS} fields.")
    out = bytearray([VERSION]) + _word(message.kind) + struct.pack("<H", len(message.fields))
    for name, value in message.fields.items():
        out += _word(name)
        _append(out, value)
    if len(out) > MAX_BYTES:
        raise ValueError(f"A {message.kind!r} message takes {len(out):,} bytes, and the limit is {MAX_BYTES:,}.")
    return out


def decode(data: bytes | bytearray) -> Message:
    """Raises PeerError, and nothing else, on bytes that `encode` could not have written."""
    reader = _Reader(data)
    if (version := reader.number("B")) != VERSION:
        raise PeerError(
            f"The peer writes messages of version {version}, and this side of version {VERSION}. "
            "Install the same release of liftworks on both."
        )
    kind, count = reader.word(), reader.number("H")
    if count > MAX_FIELDS:
        raise _malformed("it has too many fields")
    fields = {reader.word(): reader.value() for _ in range(count)}
    if len(fields) < count:
        raise _malformed("it repeats a field")
    if reader.position < len(data):
        raise _malformed("bytes follow its last field")
    return Message(kind, fields)


def _word(text: str) -> bytes:
    return bytes([len(data := text.encode())]) + data


def _append(out: bytearray, value: object) -> None:
    match value:
        case bool() | np.bool_():
            out += b"?" + bytes([bool(value)])
        case float() | np.floating():
            out += b"f" + struct.pack("<d", value)
        case int() | np.integer():
            _append_sized(out, b"i", int(value).to_bytes(int(value).bit_length() // 8 + 1, "little", signed=True))
        case str():
            _append_sized(out, b"t", value.encode())
        case bytes():
            _append_sized(out, b"b", value)
        case np.ndarray() if _DTYPE.fullmatch(value.dtype.str) and value.ndim <= _MAX_RANK:
            out += b"a" + _word(value.dtype.str) + struct.pack(f"<B{value.ndim}I", value.ndim, *value.shape)
            out += bytes(-len(out) % _ALIGNMENT)
            out += np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        case _:
            raise ValueError(f"A message cannot hold {getattr(value, 'dtype', type(value).__name__)}.")


def _append_sized(out: bytearray, tag: bytes, data: bytes) -> None:
    out += tag + struct.pack("<I", len(data))
    out += data


class _Reader:
    def __init__(self, data: bytes | bytearray) -> None:
        self._data, self.position = memoryview(data), 0

    def take(self, length: int) -> memoryview:
        if length > len(self._data) - self.position:
            raise _malformed("it ends early")
        self.position += length
        return self._data[self.position - length : self.position]

    def number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(f"<{code}")))[0]

    def text(self, length: int) -> str:
        try:
            return str(self.take(length), "utf-8")
        except UnicodeDecodeError:
            raise _malformed("its text is not UTF-8") from None

    def word(self) -> str:
        return self.text(self.number("B"))

    def value(self) -> Value:
        match bytes(self.take(1)):
            case b"?":
                return bool(self.number("?"))
            case b"f":
                return float(self.number("d"))
            case b"i":
                return int.from_bytes(self.take(self.number("I")), "little", signed=True)
            case b"t":
                return self.text(self.number("I"))
            case b"b":
                return bytes(self.take(self.number("I")))
            case b"a":
                return self.array()
        raise _malformed("a field is of no known type")

    def array(self) -> NDArray[Any]:
        code, rank = self.word(), self.number("B")
        if not _DTYPE.fullmatch(code) or rank > _MAX_RANK:
            raise _malformed("an array is of no known type")
        dtype, shape = np.dtype(code), [self.number("I") for _ in range(rank)]
        if math.prod(filter(None, shape)) > MAX_BYTES:  # an empty array can claim any other lengths
            raise _malformed("an array is too large")
        self.take(-self.position % _ALIGNMENT)
        items = np.frombuffer(self.take(math.prod(shape) * dtype.itemsize), np.uint8)
        if dtype.kind == "b" and items.max(initial=0) > 1:
            raise _malformed("an array of flags holds other values")
        return items.view(dtype).reshape(shape)


def _malformed(how: str) -> PeerError:
    return PeerError(f"The peer sent a malformed message: {how}.")
