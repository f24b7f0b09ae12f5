"""Bringing text in any common encoding to UTF-8."""

import codecs
import re
from pathlib import Path

from liftworks.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark begins it
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_SCRIPTS = ["gb18030", "cp932", "cp949", "big5", "cp1251", "cp1253", "cp1255", "cp1256", "cp1250", "cp1252"]


def to_utf8(path: Path, data: bytes, inferred: str | None = None, first_row: int = 1) -> tuple[bytes, str | None]:
    """The text as UTF-8, and the name of its encoding where that had to be inferred, now or from earlier text."""
    data = data.removeprefix(codecs.BOM_UTF8)
    encoding = unicode_encoding(data)
    if encoding == "utf-8" and b"\0" in data:
        raise InputError(f"{path} is not text, or is damaged. Save it as CSV, Parquet or xlsx.")
    if encoding == "utf-8" and data.isascii():
        return data, inferred
    try:
        return data.decode(inferred or encoding).encode(), inferred
    except UnicodeError:
        encoding = _legacy_encoding(data) if encoding == "utf-8" else encoding
    try:
        return data.decode(encoding).encode(), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + first_row
        raise InputError(f"{path}, row {line}: the text is in no known encoding. Save it as CSV UTF-8.") from None


def unicode_encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte beside each Latin letter.
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if abs(even - odd) > len(data[:400]) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _legacy_encoding(data: bytes) -> str:
    start = re.search(rb"[\x80-\xff]", data)
    begin = data.rfind(b"\n", 0, start.start()) + 1 if start else 0
    lines = data[begin : begin + 1_000_000].splitlines()
    sample = b"\n".join([line for line in lines if not line.isascii()][:500])
    # Statistics mislead on a few accented letters. In Western text they stand alone; other scripts come in runs.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(runs) < 1.6 * len(runs):
        return "mac-roman" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else "cp1252"

    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()
    return best.encoding if best else "cp1252"
