"""Ids, names and yes-or-no columns."""

from collections.abc import Collection
from decimal import Decimal

import pandas as pd

from liftworks.tables.sheets.sheet import NULL_WORDS, Column

FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"], 1),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "nein", "faux", "non"], 0),
}
GUESTS = (NULL_WORDS - {"na"}) | {"guest", "anonymous", "unknown", "walk-in", "walk in", "walkin", "gast"}
INVISIBLE = " \t\r\n\u00a0\u200b\ufeff"
_ROUNDED = "is a long id that a spreadsheet has rounded. Export it again with the column formatted as text."


def as_text(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text, with whole numbers as their plain digits and blanks missing."""
    if cells.dtype == object or cells.dtype.kind == "f":
        cells = pd.Series([_spell(cell) for cell in cells], index=cells.index, dtype="str")
    text = cells.astype("str").str.strip(INVISIBLE)
    return text.mask(text == "")


def _spell(cell: object) -> str | None:
    if pd.isna(cell):
        return None
    if isinstance(cell, float | Decimal) and float(cell).is_integer() and cell == int(cell):
        return str(int(cell))
    return str(cell)


def parse_text(column: Column) -> pd.Series:
    return column.per_value(lambda some: as_text(some.cells))


def parse_names(column: Column) -> pd.Series:
    """Text such as a city, spelt alike whichever system saved it."""
    return column.per_value(lambda some: normalised_text(as_text(some.cells)))


def normalised_text(text: pd.Series) -> pd.Series:
    """With accents joined to their letters, as macOS does not always leave them, and with ordinary spaces."""
    if text.dropna().str.isascii().all():
        return text
    return text.str.normalize("NFC").str.replace("[\u00a0\u202f]", " ", regex=True)


def parse_ids(column: Column, *, verbatim: bool = False) -> pd.Series:
    """Ids as written, short of surrounding space. Those that have lost digits are refused.

    A column written wholly like 17.0 has been through floats, and reads as 17 unless `verbatim`.
    """

    def parse(some: Column) -> pd.Series:
        ids = _ids(some)
        if verbatim or ids.isna().all() or not ids.dropna().str.fullmatch(r"\d+\.0").all():
            return ids
        column.sheet.note(f"Ids in {column.header!r} all end in .0, and were read without it.")
        return ids.str.removesuffix(".0")

    return column.per_value(parse)


def _ids(column: Column) -> pd.Series:
    cells = column.cells
    if cells.dtype == object or cells.dtype.kind == "f":
        exact = 2**24 if cells.dtype == "float32" else 2**53
        column.refuse(cells.map(lambda cell: isinstance(cell, float) and abs(cell) >= exact), _ROUNDED)
    ids = as_text(cells)
    column.refuse(ids.str.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d\d"), _ROUNDED)
    return ids.str.replace(r'^="([^"]+)"$', r"\1", regex=True)  # the way exports keep Excel off leading zeros


def parse_customer_ids(column: Column) -> pd.Series:
    """Ids, with guests missing so that they never merge into one customer."""
    return parse_ids(column.without_words(GUESTS, f"Placeholders in {column.header!r} were read as guests."))


def parse_flags(column: Column) -> pd.Series:
    """Yes or no as 1 or 0 (Int8)."""

    def parse(some: Column) -> pd.Series:
        words = as_text(some.cells).str.lower()
        some.refuse(words.notna() & ~words.isin(FLAGS), "is neither yes nor no. Write 1 or 0.")
        return words.map(FLAGS).astype("Int8")

    return column.per_value(parse)


def some_of(ids: Collection[str], most: int = 5) -> str:
    """The first few for a message, and how many more there are."""
    return ", ".join(map(repr, list(ids)[:most])) + f" and {len(ids) - most:,} more" * (len(ids) > most)
