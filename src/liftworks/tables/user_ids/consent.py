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
from liftworks.tables.user_ids.redacted_column import RedactedColumn

Meaning = Literal["agrees", "refuses", "unclear"]  # of a yes under a header

_USE = (
    r"(?:marketing|marketed|ads?|advertising|targeting|target|tracking|track|profiling|personali[sz]\w*|sell|share"
    r"|sharing|contact(?:ed)?|e ?mails?|mail|newsletter)\b"
)
_TO = r" ?(?:to |for |be )?(?:e ?mail |ads? )?"
_AGREES = re.compile(
    r"\b(?:gdpr|marketing|user|has|email)?consent(?:s|ed|ement|imiento|imento)?\b"
    r"|\b(?:email|marketing)?opt(?:ed|s)? ?in\b"
    r"|\bad ?(?:user ?data|personali[sz]ation|storage)\b"
    rf"|\b(?:accepts?|accepted|allows?|allowed|agrees?|agreed|permits?|permission|can|may|ok){_TO}{_USE}"
    rf"|\b{_USE} (?:permissions?|allowed|accepted|agreed|enabled|permitted|authori[sz]ed|ok)\b"
    r"|\b(?:contactable|marketable|mailable|consenso|(?:werbe)?einwilligung|zustimmung|toestemming|samty[kc]ke|同意)\b"
)
_REFUSES = re.compile(
    r"\b(?:email|marketing)?opt(?:ed|s)? ?out\b|\bunsub(?:scribed?)?\b|\bsuppress(?:ed|ion)?\b|\b(?:dnc|dnt|gpc)\b"
    rf"|\b(?:do ?n[o ]?t|no|never|limit|restrict){_TO}{_USE}|\bglobal privacy control\b"
    r"|\bno consent\b|\bconsent (?:withdrawn|revoked|refused|denied|declined)\b"
    r"|\b(?:(?:werbe)?widerspruch|abgemeldet|werbesperre|desabonne|退订|配信停止)\b"
)
# Any other word might turn the meaning round, in some language, or make it that of one channel or of a date.
_NEUTRAL = re.compile(
    rf"\b(?:{_USE}|is|has|have|of|to|for|or|from|my|user|customer|buyer|data|personal|info|information|gdpr|ccpa|dsgvo|rgpd"
    r"|status|state|flag|given|granted|[0-9]+)\b"
)
_SUSPECT = re.compile(
    r"consent|opt(?:ed|s)? ?(?:in\b|out)|unsubscri|suppress|\bdo ?n[o ]?t\b"
    r"|gdpr|ccpa|cpra|dsgvo|rgpd|lgpd|privacy|\btcf\b"
    r"|\btc ?string|\bgpp\b|(?:lawful|legal) basis|erasure|forg[eo]t|(?:black|block|deny) ?list|delet\w+ request"
    r"|limited data|processing options|\bobject(?:ed|ion)\b|einwillig|zustimm|einverst|widerruf|widerspr|abgemeldet"
    r"|werbe(?:erlaub|verbot|sperr)|opposition|ne pas|desabonn|desinscri|toestemming|zgoda|同意|退订|配信停止"
)
_TOPIC = re.compile(
    r"marketing|newsletter|werbung|publicit|advertis|personali[sz]|profiling|\b(?:tracking|targeting|ads|contact(?:ed)?"
    r"|e ?mails?|sms|promo\w*|offers|calls?|sale|sell|processing)\b"
)
_STANCE = re.compile(
    r"\b(?:accept|allow|agree|permi|refus|declin|den[yi]|reject|block|disabl|enabl|exclu|receive\b|wants?\b|subscri|pref"
    r"|withdr|revo[kc]|limit|restrict|kein|ohne|sans\b|(?:no|not|non|never|cannot|can|may|off|ok|status)\b)"
)
_VAGUE = re.compile(
    r"marketing|newsletter|werbung|subscribed?r?|subscription|tracking|personali[sz]\w+(?: advertising)?|permissions?"
    r"|agreed?|refused|withdrawn|revoked"
)
_FILLER = re.compile(r"\b(?:is|has|e ?mails?|user|customer|status|state|flag|ads?|[0-9]+)\b")

# These say the same under any header, where yes and no depend on it.
_GIVEN = r"granted|given|accepted|agreed|consented|allowed|authori[sz]ed|subscribed|opt(?:ed)?[ _-]?in"
_PLAINLY_REFUSED = (
    r"unsubscribed|abgemeldet|d[eé]sabonn[eé]e?|non[ _-]marketing(?: contact)?"
    r"|(?:not|non|never)[ _-]?(?:subscribed|consented)|opt(?:ed)?[ _-]?out|no[ _-]consent"
    r"|do[ _-]not[ _-](?:contact|sell|e-?mail|track|target)"
    r"|consent[ _-](?:status[ _-])?(?:denied|refused|withdrawn|revoked)"
)
_REFUSED = rf"denied|refused|declined|rejected|withdrawn|revoked|{_PLAINLY_REFUSED}"
_UNSAID = NULL_WORDS | {"unspecified", "unknown"}
_REMEDY = (
    "Head it 'consent' if yes means that the user agrees to ads, or 'opt_out' if yes means a refusal. "
    "If it is neither, remove it or give it another header."
)


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> Meaning | None:
    """None if the header has nothing to do with consent."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", header) if not unicodedata.combining(each))
    words = " ".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", plain).casefold())
    )
    words = re.sub(r" (?:yes no|y n|true false|1 0|0 1)$", "", words)
    words = re.sub(r"\bno of\b|(?<=contact )no$", "number", words)
    rest, refusals = _REFUSES.subn("", words)
    rest, agreements = _AGREES.subn("", rest)
    if bool(refusals) != bool(agreements) and not _NEUTRAL.sub("", rest).strip():
        return "refuses" if refusals else "agrees"
    is_vague = _VAGUE.fullmatch(_FILLER.sub("", words).strip()) or (_TOPIC.search(words) and _STANCE.search(words))
    return "unclear" if refusals or agreements or is_vague or _SUSPECT.search(words) else None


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
    said = said.mask(said.isin(_UNSAID) | ((said == "pending") & (meaning == "agrees")))
    # Under a header such as `opt_out`, "granted" may be said of the request to opt out.
    given = said.str.fullmatch(_GIVEN if meaning == "agrees" else r"subscribed|opt(?:ed)?[ _-]?in")
    refused = said.str.fullmatch(_REFUSED if meaning == "agrees" else _PLAINLY_REFUSED)
    flags = parse_flags(RedactedColumn(sheet, header, said.mask(given | refused))).astype("boolean")
    agrees = flags if meaning == "agrees" else ~flags.fillna(False)
    return agrees.mask(given, True).mask(refused, False)
