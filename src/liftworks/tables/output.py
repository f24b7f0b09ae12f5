"""The one CSV writer, and the shield that keeps users' text from running as a formula."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa

# Spreadsheets take a leading apostrophe to mean text. Text that has some already gets one more, so that taking one
# off always gives back the original.
_FORMULA = r"['\s]*[-=+@]|'*[\t\r]"
_NUMBER = r"[-+]\d*\.?\d+(?:[eE][-+]?\d+)?"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV without the index. Text such as `=1+1` gains an apostrophe, which our reader takes off."""
    write_csv_pieces([frame], path)


def write_csv_pieces(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Write frames that have the same columns as one table, holding one at a time."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            _append(frame, file, with_header=number == 0)


def _append(frame: pd.DataFrame, file: TextIO, with_header: bool) -> None:
    safe = frame.reset_index(drop=True)
    # The csv module quotes a carriage return only if it ends lines with one.
    quoting: int = csv.QUOTE_MINIMAL
    for position, kind in enumerate(frame.dtypes):
        if kind.kind in "OU":
            text = _shield(safe.iloc[:, position].astype("str"))
            safe.isetitem(position, text)
            if text.str.contains("\r").any():
                quoting = csv.QUOTE_NONNUMERIC
    header = _shield(pd.Series(frame.columns, dtype="str")).tolist()
    safe.to_csv(file, index=False, header=with_header and header, lineterminator="\n", quoting=quoting)


def _shield(text: pd.Series) -> pd.Series:
    return text.mask(text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_NUMBER), "'" + text)


def unshield(text: pd.Series) -> pd.Series:
    contents = (chunk.buffers()[2] for chunk in pa.chunked_array(pa.array(text)).chunks)
    if not any(content and b"'" in content.to_pybytes() for content in contents):  # far quicker than cell by cell
        return text
    return text.mask(text.str.match(f"'(?:{_FORMULA})"), text.str[1:])
