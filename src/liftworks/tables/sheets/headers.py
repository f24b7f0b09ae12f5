"""Finding the header row, and matching its spellings to our column names."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.sheets.sheet import Column, Sheet

HEADER_WINDOW = 60  # rows searched for the header, under titles and notes


@lru_cache(maxsize=16_384)
def header_key(header: str) -> str:
    """Reduce `Shop ID`, `shopId` and `SHOP_ID *` alike to `shopid`, and `Basket (EUR)` to `basket`."""
    text = unicodedata.normalize("NFKD", header).casefold()
    text = re.sub(r"^(order|receipt|invoice|transaction) ?#", r"\1 number", text)
    if not re.search(r"%|cent|pence|000", text):  # `Discount (%)` and `Basket (cents)` are other quantities
        text = re.sub(r"\(.*?\)|\[.*?\]", "", text)
    return re.sub(r"[^\w%]|_", "", text)


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, int]:
    """The index of the header among a file's first rows, and how many `known` keys it holds."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    hits = [len({header_key(cell) for cell in row}.intersection(known)) for row in filled]
    # Data can spell a known name, such as the device `mobile`. It stands under a row of names as wide as itself.
    named = 0
    for index, row in enumerate(filled):
        if hits[index] and not any(map(is_value, row)):
            named = max(named, len(row))
        elif named > 1 and len(row) <= named + 1:  # one more for an index column, which has no name
            hits[index] = 0
    if any(hits):
        best = max(range(len(rows)), key=lambda index: (hits[index], hits[index] and len(filled[index])))
        # The fullest header may be that of a second export, under the rows of a first.
        earlier = (index for index in range(best) if hits[index] > 1 and is_header_like(filled[index], filled[best]))
        return next(earlier, best), max(hits)
    widest = max(map(len, filled))
    return next(index for index, row in enumerate(filled) if len(row) > widest / 2 or not widest), 0


def is_value(cell: str) -> bool:
    return "@" in cell or not any(map(str.isalpha, cell))


def is_header_like(row: Sequence[str], header: Sequence[str | None]) -> bool:
    """Whether half of a row's cells, and at least two, are names in `header`."""
    cells, keys = [cell for cell in row if cell.strip()], {header_key(name) for name in header if name}
    return len({header_key(cell) for cell in cells} & keys - {""}) >= max(2, len(cells) / 2)


def label_columns(header: Sequence[str]) -> list[str]:
    """Give every column a name of its own, marking repeats so that `match_columns` can refuse them."""
    seen: Counter[str] = Counter()
    labels = []
    for position, cell in enumerate(header, start=1):
        label = cell.strip() or f"(column {position})"
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def is_unnamed(header: str) -> bool:
    """Whether a label stands in for a blank header: ours, or the one that pandas makes up."""
    return header.startswith(("(column ", "Unnamed: "))


@dataclass(frozen=True)
class Schema:
    """A table's column names, each with the other headers that mean it, most fitting first."""

    synonyms: Mapping[str, Sequence[str]]

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(header_key(word) for name, others in self.synonyms.items() for word in (name, *others))


@dataclass(frozen=True)
class MatchedColumns:
    """A sheet's columns under our names."""

    sheet: Sheet
    headers: Mapping[str, str]
    mappable: bool = True  # whether the job takes a column mapping

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def __getitem__(self, name: str) -> Column:
        return self.sheet.column(self.headers.get(name))

    def without(self, rows: pd.Series, why: str) -> "MatchedColumns":
        return replace(self, sheet=self.sheet.without(rows, why))

    @property
    def spare(self) -> list[str]:
        """The headers that were not matched."""
        return [header for header in self.sheet.headers if header not in self.headers.values()]

    def require(self, *names: str) -> None:
        missing = [name for name in names if name not in self]
        if missing:
            mapped = f", or name it in the column mapping: --column {missing[0]}=HEADER" if self.mappable else ""
            wanted = " and no column ".join(f"{name!r}{_near_matches(name, self.spare)}" for name in missing)
            raise InputError(
                f"{self.sheet.path} has no column {wanted}. Its columns are {listed(self.sheet.headers)}. "
                f"Add or rename the column{mapped}."
            )


def parse_mapping(entries: Sequence[str] | None) -> dict[str, str]:
    """A column mapping from entries such as basket=Total. With no header, a name is switched off."""
    parts = [entry.partition("=") for entry in entries or []]
    if malformed := ["".join(entry) for entry in parts if not all(entry[:2])]:
        raise InputError(f"--column takes OUR_NAME=YOUR_HEADER, such as date=Placed, not {malformed[0]!r}.")
    return {name.strip(): header.strip() for name, _, header in parts}


def match_columns(sheet: Sheet, schema: Schema, mapping: Mapping[str, str] | None = None) -> MatchedColumns:
    """Match by the user's mapping first, then by our own names, then by synonyms."""
    headers: dict[str, str] = {}
    for name, wanted in (mapping or {}).items():
        if name in schema.synonyms and wanted:
            header = find_column(sheet, wanted)
            if header is None:
                raise InputError(
                    f"{sheet.path} has no column {wanted!r}{_near_matches(wanted, sheet.headers)}, which the column "
                    f"mapping gives for {name!r}. Its columns are {listed(sheet.headers)}. Correct the mapping."
                )
            headers[name] = header
    for name, synonyms in schema.synonyms.items():
        for word in (name, *synonyms) if name not in (mapping or {}) else ():
            if name not in headers and (header := find_column(sheet, word)) and header not in headers.values():
                headers[name] = header
                if word != name:
                    sheet.note(f"The column {header!r} was read as {name!r}.")
    return MatchedColumns(sheet, headers, mappable=mapping is not None)


def find_column(sheet: Sheet, word: str) -> str | None:
    """The header that spells `word`. Of several, the exact spelling wins unless it is repeated."""
    if word in sheet.headers and f"{word} (2)" not in sheet.headers:
        return word
    key = header_key(word)
    found = [header for header in sheet.headers if key and header_key(header) == key]
    if any(not sheet.cells[header].equals(sheet.cells[found[0]]) for header in found[1:]):
        advice = "Keep one of them" + (f", or give {option('ignore', found[1])}." if sheet.conventions else ".")
        raise InputError(f"{sheet.path} has several columns for {word!r}: {listed(found)}. {advice}")
    return found[0] if found else None


def _near_matches(name: str, headers: Sequence[str]) -> str:
    key = header_key(name)
    near = [
        header
        for header in headers
        if key in header_key(header) or difflib.SequenceMatcher(a=key, b=header_key(header)).ratio() >= 0.7
    ]
    return f" (did you mean {' or '.join(map(repr, near[:3]))}?)" if near else ""


def listed(headers: Sequence[str], most: int = 20) -> str:
    return ", ".join(repr(header[:40]) for header in headers[:most]) + (", ..." if len(headers) > most else "")
