"""Who has agreed to ads. It fails closed: a column that may say is honoured, or the run stops and asks."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import as_text, parse_flags
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet
from liftworks.tables.user_ids.discreet import DiscreetColumn

Meaning = Literal["agrees", "refuses", "unclear"]  # of a yes under a header

_USE = (
    r"(?:marketing|marketed|ads?|advertising|targeting|tracking|track|profiling|personali[sz]\w*|sell|sale|share|sharing"
    r"|contact\w*|target|e ?mails?|mail|promo\w*|offers|process\w*|call|newsletter)\b"
)
_AGREES = re.compile(
    r"consent|\bopt(?:ed|s)? ?in\b|optin|\bad ?(?:user ?data|personali[sz]ation|storage)"
    rf"|\b(?:accepts?|accepted|allows?|allowed|agrees?|agreed|permits?|can|may|ok)(?: to| for)? ?(?:\w+ )?{_USE}"
    rf"|\b{_USE} (?:permissions?|allowed|accepted|agreed|enabled|permitted|authori[sz]ed|ok)\b"
    r"|\b(?:contactable|marketable|mailable|consens[oi])\b|einwillig|zustimm|einverst|toestemming|samty[kc]ke|zgoda|同意"
)
_REFUSES = re.compile(
    r"opt(?:ed|s)? ?out|unsubscri|\bunsub\b|suppress|\bdo ?n[o ]?t ?\w|\b(?:dnc|dnt|dnm|gpc|objected|objection)\b"
    rf"|\bno ?{_USE}|\b(?:limit|restrict)\w* (?:\w+ )?{_USE}|global privacy control"
    r"|widerspruch|abgemeldet|werbesperre|desabonn|desinscri|退订|配信停止"
)
_NEGATES = re.compile(r"\b(?:no|not|non|never|without)\b|withdr[ae]w|revo[kc]|refus|denied|declin|reject|missing|expir")
# About one channel, or about when and how the user was asked, and so no plain answer.
_INDIRECT = re.compile(
    r"\b(?:sms|whats ?app|push|post(?:al)?|date|time|timestamp|at|on|source|version|string|level|ip|required|needed"
    r"|asked|requested|pending|false)\b"
)
_SUSPECT = re.compile(
    r"gdpr|ccpa|cpra|dsgvo|rgpd|lgpd|privacy|\btcf\b|\btc ?string|\bgpp\b|(?:lawful|legal) basis|erasure|forgotten"
    r"|(?:black|block|deny) ?list|delet\w+ request|marketing pref|contact pref"
)
_VAGUE = re.compile(
    r"marketing|newsletter|werbung|subscribed?r?|tracking|personali[sz]\w+|permissions?|agreed?|refused|withdrawn|revoked"
)
_FILLER = re.compile(r"\b(?:is|has|e ?mail|user|customer|status|state|flag|ads?|yes|no|y|n|[0-9]+)\b")

# These say the same under any header, where yes and no depend on it.
_GIVEN = r"granted|given|accepted|agreed|consented|allowed|authori[sz]ed|subscribed|opt(?:ed)?[ _-]?in"
_PLAINLY_REFUSED = (
    r"unsubscribed|(?:not|non)[ _-]?(?:subscribed|consented)|opt(?:ed)?[ _-]?out|no[ _-]consent"
    r"|do[ _-]not[ _-](?:contact|sell|e-?mail|track|target)"
    r"|consent[ _-](?:status[ _-])?(?:denied|refused|withdrawn|revoked)"
)
_REFUSED = rf"denied|refused|declined|rejected|withdrawn|revoked|{_PLAINLY_REFUSED}"
_UNSAID = NULL_WORDS | {"unspecified", "unknown", "pending"}
_REMEDY = (
    "Head it 'consent' if yes means that the user agrees to ads, or 'opt_out' if yes means a refusal. "
    "If it is neither, remove it or give it another header."
)


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> Meaning | None:
    """None if the header has nothing to do with consent."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", header) if not unicodedata.combining(each))
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold()))
    words = re.sub(r" (?:yes no|y n|true false|1 0|0 1)$", "", words)
    agrees, refuses = (bool(pattern.search(words)) for pattern in (_AGREES, _REFUSES))
    if not (agrees or refuses):
        return "unclear" if _SUSPECT.search(words) or _VAGUE.fullmatch(_FILLER.sub("", words).strip()) else None
    negations = len(_NEGATES.findall(_REFUSES.sub("", words)))
    if (agrees and refuses) or negations > agrees or _INDIRECT.search(words):
        return "unclear"
    return "refuses" if refuses or negations else "agrees"


def consent_of(sheet: Sheet) -> pd.Series | None:
    """1 where every consent column agrees, 0 where one refuses, and missing where the user has not said."""
    if len(sheet.headers) == 1:
        return None
    check_for_refusals(sheet.column(header) for header in sheet.headers)
    consent = None
    for header in filter(meaning_of, sheet.headers):
        agrees = _agrees(sheet, header)
        if header not in ("consent", "opt_out"):
            sheet.note(
                f"The column {header!r} was read as {'consent' if meaning_of(header) == 'agrees' else 'refusal'}."
            )
        consent = agrees if consent is None else consent & agrees
    return None if consent is None else consent.astype("Int8")


def check_for_refusals(columns: Iterable[Column]) -> None:
    """Cells can give away what a header such as `status` does not."""
    for column in columns:
        if meaning_of(column.header) or column.cells.dtype.kind in "iufbM":
            continue
        text = column.cells.drop_duplicates().dropna().astype("str")
        found = text[text.str.fullmatch(rf"(?i)\s*(?:denied|{_PLAINLY_REFUSED})\s*")].str.strip().str.lower()
        if len(found) and not text.str.fullmatch(r"(?i)\s*granted\s*").any():  # loans and cards are denied too
            found = found[found != "denied"]
        if len(found):
            raise InputError(
                f"{column.sheet.path}, row {found.index[0]}: the column {column.header!r} says {found.iloc[0]!r}, so "
                "it may record who refused ads. Head it 'consent' if it does, and otherwise remove it."
            )


def _agrees(sheet: Sheet, header: str) -> pd.Series:
    if (meaning := meaning_of(header)) == "unclear":
        raise InputError(f"{sheet.path}: the column {header!r} may record consent or refusal. {_REMEDY}")
    said = as_text(sheet.cells[header]).str.lower().str.removeprefix("consent_status_")
    said = said.mask(said.isin(_UNSAID))
    # Under a header such as `opt_out`, "granted" may be said of the request to opt out.
    given = said.str.fullmatch(_GIVEN if meaning == "agrees" else r"subscribed|opt(?:ed)?[ _-]?in")
    refused = said.str.fullmatch(_REFUSED if meaning == "agrees" else _PLAINLY_REFUSED)
    flags = parse_flags(DiscreetColumn(sheet, header, said.mask(given | refused))).astype("boolean")
    agrees = flags if meaning == "agrees" else ~flags.fillna(False)
    return agrees.mask(given, True).mask(refused, False)
