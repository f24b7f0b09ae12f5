"""What a program can do with a table: narrow it and mask it, on its owner's side."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from liftworks.jobs.language.program import Mask, Selection
from liftworks.jobs.language.syntax import ProgramError

MAX_COLUMNS = 2000
MAX_EDGES = 100


def select(table: Selection, arguments: Sequence[Any], line: int) -> Selection:
    columns = _columns(table, arguments, line)
    kept = set(columns)
    masks = tuple(mask for mask in table.masks if mask.column in kept)
    return table.model_copy(update={"columns": columns, "masks": masks, "line": line})


def drop(table: Selection, arguments: Sequence[Any], line: int) -> Selection:
    columns = _columns(table, arguments, line)
    if table.columns is None:
        return _masked(table, [Mask(column=column, kind="drop") for column in columns], line)
    dropped = set(columns)
    if not (rest := [column for column in table.columns if column not in dropped]):
        raise ProgramError(line, "this drops every column that is selected.")
    return select(table, rest, line)


def hashed(table: Selection, arguments: Sequence[Any], line: int) -> Selection:
    return _masked(table, [Mask(column=column, kind="hash") for column in _columns(table, arguments, line)], line)


def bucket(table: Selection, arguments: Sequence[Any], line: int) -> Selection:
    (column,), edges = _columns(table, arguments[:1], line), tuple(arguments[1:])
    are_numbers = 0 < len(edges) <= MAX_EDGES and all(type(edge) in (int, float) for edge in edges)
    if not are_numbers or any(low >= high for low, high in pairwise(edges)):
        raise ProgramError(line, f'bucket takes a column and 1 to {MAX_EDGES} rising edges: bucket("age", 25, 40).')
    return _masked(table, [Mask(column=column, kind="bucket", edges=edges)], line)


METHODS: dict[str, Callable[[Selection, Sequence[Any], int], Selection]] = {
    "select": select,
    "drop": drop,
    "hash": hashed,
    "bucket": bucket,
}


def _columns(table: Selection, names: Sequence[Any], line: int) -> tuple[str, ...]:
    if not 0 < len(names) <= MAX_COLUMNS or not all(isinstance(name, str) and 0 < len(name) <= 200 for name in names):
        raise ProgramError(line, f'give 1 to {MAX_COLUMNS:,} columns by their names in quotes, such as "age".')
    dropped = {mask.column for mask in table.masks if mask.kind == "drop"}
    left = set(names if table.columns is None else table.columns) - dropped
    for name in names:
        if name not in left:
            raise ProgramError(line, f"the column {name!r} has been left out of {table.table!r} before this.")
    return tuple(dict.fromkeys(names))


def _masked(table: Selection, masks: list[Mask], line: int) -> Selection:
    if twice := {mask.column for mask in masks} & {mask.column for mask in table.masks}:
        raise ProgramError(line, f"the column {min(twice)!r} has a mask already. Keep one of the two.")
    if len(table.masks) + len(masks) > MAX_COLUMNS:
        raise ProgramError(line, f"a table has at most {MAX_COLUMNS:,} masks.")
    return table.model_copy(update={"masks": (*table.masks, *masks), "line": line})
