"""Bringing text to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from liftworks.errors import InputError

# What spreadsheets and databases write. A few names are too little text to choose among more.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp932", "cp949", "big5"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "mac_roman"),
]
_NOT_TEXT = "{} is not text, or is damaged. Save it as CSV, Parquet or xlsx."
_NON_ASCII = re.compile(rb"[\0\x80-\xff]")


def to_utf8(path: Path, chunks: Iterable[bytes], encoding: str = "") -> Iterator[tuple[bytes, str]]:
    """Each chunk with its encoding, which is empty until some text has needed one."""
    decoder = None
    for chunk in chain(chunks, [b""]):
        if decoder is None and not encoding and chunk.isascii() and b"\0" not in chunk:
            yield chunk, ""
            continue
        encoding = encoding or _detected(path, chunk)
        decoder = decoder or codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(chunk, final=not chunk).replace("\ufeff", "")
        except UnicodeError:
            raise InputError(f"{path} is not all {encoding} text. Save it as CSV UTF-8, or give --encoding.") from None
        if "\0" in text:
            raise InputError(_NOT_TEXT.format(path))
        yield text.encode(), encoding


def _detected(path: Path, chunk: bytes) -> str:
    import chardet

    # The plain cells would drown the few names.
    cells = filter(_NON_ASCII.search, re.findall(rb"[^,;\t\r\n]*[,;\t\r\n]*", chunk))
    if not (encoding := chardet.detect(b"".join(cells), include_encodings=_ENCODINGS)["encoding"]):
        raise InputError(_NOT_TEXT.format(path))
    return encoding.lower()
