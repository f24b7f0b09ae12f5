"""A long table copied to scratch space, from which it is read back a column at a time.

So a column is judged as a whole, as in a small file, while memory holds only that column.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from liftworks.tables.cells.labels import parse_text
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.formats import require_rows, series_of
from liftworks.tables.sheets.headers import is_unnamed
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.sheets.streaming import stream_sheet

PIECE_BYTES = 1 << 22  # cells in memory take many times their bytes in the file


@dataclass(frozen=True)
class Spool:
    """Some columns and rows of a stored table. `sheet` has the rows' numbers and the notes, but no cells."""

    sheet: Sheet
    store: Path
    places: Mapping[str, int]  # of each header in the store
    kept: NDArray[np.intp] | slice

    @property
    def path(self) -> Path:
        return self.sheet.path

    @property
    def headers(self) -> list[str]:
        return list(self.places)

    def __len__(self) -> int:
        return len(self.sheet.cells)

    def column(self, header: str) -> Column:
        with pq.ParquetFile(self.store) as file:
            values = file.read([str(self.places[header])], use_threads=False)[0]
        cells = series_of(values)
        cells = cells.iloc[self.kept].set_axis(self.sheet.cells.index)
        return replace(self.sheet, cells=cells.to_frame(header)).column(header)

    def without(self, headers: Collection[str]) -> "Spool":
        return replace(self, places={header: place for header, place in self.places.items() if header not in headers})

    def where(self, mask: NDArray[np.bool_]) -> "Spool":
        kept = np.flatnonzero(mask) if isinstance(self.kept, slice) else self.kept[mask]
        return replace(self, sheet=replace(self.sheet, cells=self.sheet.cells[mask]), kept=kept)


def spool(path: Path, known: Collection[str], store: Path) -> tuple[Sheet, Spool]:
    """Copy a table to the new file `store`. Returns its first rows, to match headers by, and the whole.

    A column without a header is a saved index, and is left out.
    """
    sheets = stream_sheet(path, known, PIECE_BYTES)
    first = next(sheets)
    require_rows(first)
    start = replace(first, cells=first.cells.head(100).copy(), notes=[])
    headers = [header for header in first.headers if not is_unnamed(header)]

    notes: dict[str, list[int]] = defaultdict(list)
    numbers, rows = [], 0
    with pq.ParquetWriter(store, _stored(start, headers).schema) as writer:
        for sheet in chain([first], sheets):
            limits.check_size(path, rows := rows + len(sheet.cells), limits.MAX_ROWS, "rows")
            writer.write_table(_stored(sheet, headers))
            numbers.append(sheet.cells.index.to_numpy())
            for message, where in sheet.notes:
                notes[message].extend(where)
    found = [(message, tuple(where)) for message, where in notes.items()]
    whole = replace(first, cells=pd.DataFrame(index=np.concatenate(numbers)), notes=found)
    return start, Spool(whole, store, {header: place for place, header in enumerate(headers)}, slice(None))


def _stored(sheet: Sheet, headers: list[str]) -> pa.Table:
    """Typed numbers stay as they are, and all else becomes text."""
    columns = {}
    for place, header in enumerate(headers):
        cells = sheet.cells[header]
        if cells.dtype.kind in "iuf":
            columns[str(place)] = pa.array(cells)
        else:
            text = cells if cells.dtype == "str" else parse_text(sheet.column(header))
            columns[str(place)] = pa.array(text, pa.large_string())
    return pa.table(columns)
