"""A table's metadata, for its entry in the catalogue: its columns' names and types, and never a value."""

from contextlib import suppress
from pathlib import Path

from liftworks.errors import InputError
from liftworks.jobs.entries import MAX_NAME, ColumnType
from liftworks.tables.cells.features import holds_numbers
from liftworks.tables.sheets.formats import read_pieces
from liftworks.tables.sheets.headers import is_unnamed
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.user_ids.consent import meaning_of
from liftworks.tables.user_ids.id_columns import ID_KEYS, kind_headed


def columns_of(path: Path) -> dict[str, ColumnType]:
    """The types are judged by the first rows."""
    sheet = next(read_pieces(path, ID_KEYS))
    headers = published_names(sheet)
    if not any(key_type(name) == "id" for name in headers):  # and so its first row may be data
        raise InputError(f"{path} has no column headed 'id', 'email' or 'phone'. Give the users' ids one of those.")
    if long := [name for name in headers if len(name) > MAX_NAME]:
        raise InputError(f"{path}: the header {long[0][:40]!r}... has over {MAX_NAME} characters. Shorten it.")
    return {name: key_type(name) or _type(sheet, header) for name, header in headers.items()}


def published_names(sheet: Sheet) -> dict[str, str]:
    """Each header, by the name that grants and programs have for it. A lone column's header may be somebody's id."""
    if len(sheet.headers) == 1 and key_type(sheet.headers[0]) != "id":
        return {"id": sheet.headers[0]}
    return {header: header for header in sheet.headers if not is_unnamed(header)}


def key_type(header: str) -> ColumnType | None:
    return "consent" if meaning_of(header) else "id" if kind_headed(header) else None


def _type(sheet: Sheet, header: str) -> ColumnType:
    with suppress(InputError):  # numbers with a few slips, which a job will name
        if not holds_numbers(sheet.column(header)):
            return "text"
    return "number"
