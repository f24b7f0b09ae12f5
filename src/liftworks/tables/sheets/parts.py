"""The pieces of a table that lies in several files, numbered as if those were joined end to end."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.formats import read_pieces
from liftworks.tables.sheets.sheet import Sheet


def read_parts(files: Sequence[Path], known: Collection[str], given: Conventions | None) -> Iterator[Sheet]:
    """Each sheet's `path` is the files' folder, and its `parts` its own file. A folder `shop=7` is a column."""
    folder, before = Path(os.path.commonpath([file.parent for file in files])), 0
    while "=" in folder.name:
        folder = folder.parent
    limits.check_size(folder, len(files), limits.MAX_FILES, "files")
    limits.check_size(folder, sum(file.stat().st_size for file in files if file.exists()), limits.MAX_BYTES, "bytes")
    for file in files:
        keys = dict(unquote(name).split("=", 1) for name in file.parent.relative_to(folder).parts if "=" in name)
        if {"year", "month", "day"} <= keys.keys():
            keys["day"] = f"{keys['year']}-{keys['month']}-{keys['day']}"
        for sheet in read_pieces(file, known, given):
            cells = sheet.cells.set_axis(sheet.cells.index + before)
            for name in [name for name in keys if name not in cells]:
                value = None if keys[name] == "__HIVE_DEFAULT_PARTITION__" else keys[name]
                cells[name] = pd.Series(value, index=cells.index, dtype="str")
            notes = [note._replace(rows=tuple(row + before for row in note.rows)) for note in sheet.notes]
            span = range(sheet.span.start + before, sheet.span.stop + before)
            if len(files) > 1:
                sheet = replace(sheet, path=folder, parts=((before, file),))
            yield replace(sheet, cells=cells, notes=notes, span=span)
        before = max(before, span.stop - 1)
