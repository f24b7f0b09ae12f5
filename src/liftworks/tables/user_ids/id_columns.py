"""Finding the ids in a list. No complaint here quotes a cell, since any cell may be an id."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import as_text, parse_ids
from liftworks.tables.digest import decode_hash
from liftworks.tables.sheets.formats import read_pieces
from liftworks.tables.sheets.headers import find_column, header_key, is_unnamed
from liftworks.tables.sheets.masked import Masked, Source
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet
from liftworks.tables.user_ids.consent import consent_of, meaning_of
from liftworks.tables.user_ids.id_profiles import Kind, Profile
from liftworks.tables.user_ids.redacted_column import RedactedColumn

_NAMES: dict[Kind, list[str]] = {
    "id": [
        *("id", "user_id", "customer_id", "uid", "member_id", "client_id", "device_id"),
        *("maid", "madid", "idfa", "gaid", "mobile_device_id", "extern_id"),
    ],
    "email": ["email", "email_address", "mail", "emails", "user_email", "customer_email", "email_adresse"],
    "phone": ["phone", "phone_number", "mobile", "mobile_number", "mobile_phone", "telephone", "tel", "msisdn"],
}
_HASHED = ("{}", "hashed_{}", "{}_hash", "{}_hashed", "{}_sha256", "sha256_{}")
KIND_BY_KEY = {header_key(form.format(name)): kind for kind in _NAMES for name in _NAMES[kind] for form in _HASHED}
# A header row is known by these. `consent.meaning_of` knows the many other headers of consent.
ID_KEYS = frozenset({*KIND_BY_KEY, "consent", "optin", "optout", "aduserdata"})

_NUMBERED = re.compile(r"(?i)sha.?256|base.?64|e\.?164|uid2|^(column|field|spalte) ?\d$")
_TITLE = re.compile(r"(?i)(?:.*[\W_])?(?:id|name|user|customer|member|number|code|key|hash|token|value|list)s?")
_SAMPLE = 500  # rows that the first is compared with


@dataclass(frozen=True)
class IdRows:
    """A run of a list's rows, blank ones included, indexed by row number."""

    text: pd.Series  # trimmed, and missing where blank
    header: str
    others: pd.Series  # further ids of these rows, where a user has several addresses or numbers
    consent: pd.Series | None  # 1, 0 or missing, if the list has such a column
    notes: list[str]

    @property
    def every(self) -> pd.Series:
        return pd.concat([self.text, self.others]) if len(self.others) else self.text


def id_text(column: Column) -> pd.Series:
    return parse_ids(RedactedColumn(column.sheet, column.header, column.cells))


def kind_headed(header: str) -> Kind | None:
    """None for a column that holds no ids. `Email 2` is a user's second address, but `id2` may be anything."""
    key = header_key(header)
    numbered = KIND_BY_KEY.get(key.rstrip("0123456789"))
    return None if meaning_of(header) else KIND_BY_KEY.get(key) or (numbered if numbered != "id" else None)


def kind_named(header: str) -> Kind:
    """The kind that a header promises. Ids of every kind go under `id`, so that one promises nothing."""
    return kind if (kind := kind_headed(header)) in ("email", "phone") else "unknown"


def kinds_wanted(profile: Profile, prefer: Kind = "unknown") -> tuple[Kind, ...]:
    """The order in which a table's id columns are tried."""
    usual: tuple[Kind, ...] = ("id", "email", "phone") if profile in ("auto", "raw") else ("email", "phone", "id")
    return (prefer, *(kind for kind in usual if kind != prefer))


def id_rows(path: Source, wanted: tuple[Kind, ...], heed_consent: bool = True) -> Iterator[IdRows]:
    """Stream a list. Of several id columns, those whose kind comes first in `wanted` are read."""
    if isinstance(path, Masked) and not heed_consent:
        path = path.unchecked()
    headers, headless = list[str](), False
    for sheet in _sheets(path):
        if not headers:
            header, *_ = headers = id_headers(sheet, wanted)
            headless = len(sheet.headers) == 1 and sheet.header_is_row and not _has_header(sheet)
            if headless:
                span = range(sheet.span.start - 1, sheet.span.stop)
                first = pd.DataFrame({header: [header]}, index=[span.start])
                sheet = replace(sheet, cells=pd.concat([first, sheet.cells]), span=span)
            elif sheet.header_is_row and not kind_headed(header):
                sheet.note("The first row was read as a header. If it is an id, put the header 'id' above it.")
        name = header if kind_headed(header) and not headless else "id"  # any other might be an id
        rows, columns = pd.RangeIndex(sheet.span), []
        for each in headers:
            text = id_text(Column(sheet, each if each != header else name, sheet.cells[each]))
            columns.append(text if headless else text.mask(text == each))  # as in files that were joined end to end
        text, others = columns[0], columns[0][:0]
        for column in columns[1:]:
            text, others = text.fillna(column), pd.concat([others, column[text.notna() & (column != text)].dropna()])
        consent = consent_of(sheet) if heed_consent else None
        notes = [note.message for note in sheet.notes]
        yield IdRows(text.reindex(rows), name, others, None if consent is None else consent.reindex(rows), notes)


def _sheets(path: Source) -> Iterator[Sheet]:
    headers: list[str] = []
    for sheet in read_pieces(path, ID_KEYS):
        headers = headers or sheet.headers
        if {*filterfalse(is_unnamed, sheet.headers)} != {*filterfalse(is_unnamed, headers)}:
            raise InputError(f"{sheet.place(sheet.span.start - 1)} is a second header, with other columns. Keep one.")
        yield replace(sheet, cells=sheet.cells.reindex(columns=headers))


def _has_header(sheet: Sheet) -> bool:
    """Whether the first cell of a single column is a header: a known one, or words that are unlike the rest."""
    first = sheet.headers[0]
    if "@" in first or decode_hash(first) or first.lower() in NULL_WORDS:
        return False
    if header_key(first) in ID_KEYS or is_unnamed(first):
        return True
    rest = as_text(sheet.cells[first].head(_SAMPLE)).dropna().tolist()
    if first == "0":  # what pandas writes above a column without a name
        return bool(rest) and not any(text.isdigit() for text in rest)
    if not _is_words(_NUMBERED.sub("x", first)):
        return False
    if _TITLE.fullmatch(first) and not any(map(_TITLE.fullmatch, rest)):
        return True
    # A random token can be all letters by chance, but then others have its length and its letters.
    is_token = set(first) <= {letter for text in rest if len(text) == len(first) and "@" not in text for letter in text}
    return sum(map(_is_words, rest)) < len(rest) / 2 and not is_token


def _is_words(text: str) -> bool:
    return any(map(str.isalpha, text)) and not any(map(str.isdigit, text)) and "@" not in text


def id_headers(sheet: Sheet, wanted: tuple[Kind, ...]) -> list[str]:
    """The columns to read: one of plain ids, or all that hold addresses, or all that hold phone numbers."""
    if len(sheet.headers) == 1:
        _check_not_decimals(sheet, sheet.headers[0])
        return sheet.headers
    ranks = {key: rank for rank, key in enumerate(KIND_BY_KEY)}
    named = sorted(filter(kind_headed, sheet.headers), key=lambda header: ranks.get(header_key(header), len(ranks)))
    if {"fn", "ln"} <= set(map(header_key, sheet.headers)) and wanted[0] != "id":
        wanted = (wanted[0], "email", "phone", "id")  # in Meta's template, the plain ids are Meta's own
    # The platforms' templates have a column of every kind, and most are left empty.
    filled = [header for header in named if sheet.cells[header].notna().any()] or named
    if not (kind := next((kind for kind in wanted if kind in map(kind_headed, filled)), None)):
        raise InputError(
            f"{sheet.path} has {len(sheet.headers)} columns, and none is headed 'id', 'email' or 'phone'. "
            "Give the ids one of those headers, or keep their column alone."
        )
    headers = [header for header in named if kind_headed(header) == kind and not holds_flags(sheet.cells[header])]
    if kind == "id" or not headers:
        first = next(header for header in filled if kind_headed(header) == kind)
        headers = [find_column(sheet, header_key(first)) or first]
        _check_not_decimals(sheet, headers[0])
    if set(filled) - set(headers):
        sheet.note(f"Of several columns of ids, {headers[0]!r} was read. To match by another, keep that one alone.")
    return headers


def holds_flags(cells: pd.Series) -> bool:
    """A column headed `mobile` may be a mere yes or no."""
    values = as_text(cells.dropna().drop_duplicates().head(5)).dropna()
    return 0 < len(values) < 5 and bool((values.str.len() <= len("false")).all())


def _check_not_decimals(sheet: Sheet, header: str) -> None:
    text = as_text(sheet.cells[header].head(_SAMPLE)).dropna()
    fractions = text[text.str.fullmatch(r"[-+]?\d{0,3}[.,]\d*[1-9]\d*")]
    if len(fractions) > len(text) / 2 and kind_named(header) == "unknown":
        column = f"the column {header!r}" if kind_headed(header) else "its column"
        raise InputError(
            f"{sheet.path}: {column} holds decimals, which are no ids. Head the users' ids 'id', 'email' or 'phone', "
            "and give this column another header."
        )
