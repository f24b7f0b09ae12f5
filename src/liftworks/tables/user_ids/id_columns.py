"""Finding the ids and the consent in a list. No complaint here quotes a cell, since any cell may be an id."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import as_text, parse_flags, parse_ids
from liftworks.tables.digest import decode_hash
from liftworks.tables.sheets.headers import find_column, header_key, is_unnamed
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet
from liftworks.tables.sheets.streaming import stream_sheet
from liftworks.tables.user_ids.id_profiles import Kind, Profile

_NAMES: dict[Kind, list[str]] = {
    "id": ["id", "user_id", "customer_id", "uid", "member_id", "client_id", "device_id", "maid", "idfa", "gaid"],
    "email": ["email", "email_address", "mail", "emails", "user_email", "customer_email", "email_adresse"],
    "phone": ["phone", "phone_number", "mobile", "mobile_number", "mobile_phone", "telephone", "tel", "msisdn"],
}
_HASHED = ("{}", "hashed_{}", "{}_hash", "{}_hashed", "{}_sha256", "sha256_{}")
KIND_BY_KEY = {header_key(form.format(name)): kind for kind in _NAMES for name in _NAMES[kind] for form in _HASHED}
_CONSENTS = ["consent", "consented", "has_consent", "opt_in", "opted_in", "marketing_consent", "ad_user_data"]
_REFUSALS = ["opt_out", "opted_out", "do_not_sell"]
ID_KEYS = frozenset({*KIND_BY_KEY, *map(header_key, _CONSENTS + _REFUSALS)})
_CONSENT_WORDS = {"granted": "yes", "denied": "no", "unspecified": "", "unknown": ""} | dict.fromkeys(NULL_WORDS, "")

_NUMBERED = re.compile(r"(?i)sha.?256|base.?64|e\.?164|uid2|^(column|field|spalte) ?\d$")
_TITLE = re.compile(r"(?i)(?:.*[\W_])?(?:id|name|user|customer|member|number|code|key|hash|token|value|list)s?")
_SAMPLE = 500  # rows that the first is compared with
_PIECE_BYTES = 1 << 22


class DiscreetColumn(Column):
    """A column whose complaints name the row, and not the value."""

    def refuse(self, bad: pd.Series, problem: str) -> None:
        bad = bad.fillna(False).astype(bool)
        if bad.any():
            raise InputError(f"{self.sheet.path}, row {bad.idxmax()}, column {self.header!r}: the cell {problem}")

    def per_value(self, parse: Callable[[Column], pd.Series]) -> pd.Series:
        """Ids seldom repeat, so looking for repeats would only cost time."""
        return parse(self)


@dataclass(frozen=True)
class IdRows:
    """A run of a list's rows, blank ones included, indexed by row number."""

    text: pd.Series  # trimmed, and missing where blank
    header: str
    consent: pd.Series | None  # 1, 0 or missing, if the list has such a column
    notes: list[str]


def id_text(column: Column) -> pd.Series:
    return parse_ids(DiscreetColumn(column.sheet, column.header, column.cells))


def kind_named(header: str) -> Kind:
    """The kind that a header promises. Ids of every kind go under `id`, so that one promises nothing."""
    kind = KIND_BY_KEY.get(header_key(header), "id")
    return "unknown" if kind == "id" else kind


def kinds_wanted(profile: Profile, prefer: Kind = "unknown") -> tuple[Kind, ...]:
    """The order in which a table's id columns are tried."""
    usual: tuple[Kind, ...] = ("id", "email", "phone") if profile == "raw" else ("email", "phone", "id")
    return (prefer, *(kind for kind in usual if kind != prefer))


def id_rows(path: Path, wanted: tuple[Kind, ...]) -> Iterator[IdRows]:
    """Stream a list. Of several id columns, the one whose kind comes first in `wanted` is read."""
    header, headless = None, False
    for sheet in _sheets(path):
        if header is None:
            header = id_header(sheet, wanted)
            headless = len(sheet.headers) == 1 and sheet.header_is_row and not _has_header(sheet)
            if headless:
                span = range(sheet.span.start - 1, sheet.span.stop)
                first = pd.DataFrame({header: [header]}, index=[span.start])
                sheet = replace(sheet, cells=pd.concat([first, sheet.cells]), span=span)
            elif sheet.header_is_row and header_key(header) not in ID_KEYS:
                sheet.note("The first row was read as a header. If it is an id, put the header 'id' above it.")
        name = header if header_key(header) in ID_KEYS and not headless else "id"  # any other might be an id
        rows = pd.RangeIndex(sheet.span)
        text, consent = id_text(Column(sheet, name, sheet.cells[header])), consent_of(sheet)
        if not headless:
            text = text.mask(text == header)  # as in files that were joined end to end
        notes = [message for message, _ in sheet.notes]
        yield IdRows(text.reindex(rows), name, None if consent is None else consent.reindex(rows), notes)


def _sheets(path: Path) -> Iterator[Sheet]:
    try:
        yield from stream_sheet(path, ID_KEYS, _PIECE_BYTES)
    except InputError as error:
        # The reader quotes a row that does not fit, and passes on what its parsers say, which may quote one too.
        said = str(error).removeprefix(str(path))
        said = re.sub(r"(?s)(?<=\d: )['\"].*['\"](?= has \d+ cells)", "the row", said)
        said = re.sub(r"(?s)(?<=CSV) \(.*\)", "", said)
        raise InputError(f"{path}{said}" if str(error).startswith(str(path)) else said) from None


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


def id_header(sheet: Sheet, wanted: tuple[Kind, ...]) -> str:
    if len(sheet.headers) == 1:
        return sheet.headers[0]
    keys = {header_key(header) for header in sheet.headers}
    found = [key for kind in wanted for key in KIND_BY_KEY if key in keys and KIND_BY_KEY[key] == kind]
    if not found or not (header := find_column(sheet, found[0])):
        raise InputError(
            f"{sheet.path} has {len(sheet.headers)} columns, and none is headed 'id', 'email' or 'phone'. "
            "Give the ids one of those headers, or keep their column alone."
        )
    if len(found) > 1:
        sheet.note(f"Of several columns of ids, {header!r} was read. To match by another, keep that one alone.")
    return header


def consent_of(sheet: Sheet) -> pd.Series | None:
    """1 where every consent column agrees, 0 where one refuses, and missing where the user has not said."""
    consent = None
    for name in _CONSENTS + _REFUSALS:
        if len(sheet.headers) > 1 and (header := find_column(sheet, name)):
            said = as_text(sheet.cells[header]).str.lower().replace(_CONSENT_WORDS)
            flags = parse_flags(DiscreetColumn(sheet, header, said))
            agrees = flags.astype("boolean") if name in _CONSENTS else flags.fillna(0) == 0
            consent = agrees if consent is None else consent & agrees
    return None if consent is None else consent.astype("Int8")
