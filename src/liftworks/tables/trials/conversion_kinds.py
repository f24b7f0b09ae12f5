"""Which rows of an advertiser's export are conversions, where it has other events too, or flags, or counts."""

import re
from collections.abc import Mapping

import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells.labels import FLAGS, parse_text
from liftworks.tables.market.status_words import SALE, UNKNOWN, plain_words, role_of, verdict_on
from liftworks.tables.sheets.sheet import Sheet

ONE = "(conversion)"  # a column of amounts, for a file that has none
_KIND = r"(?:(?:event|action|conversion|goal|activity) ?)+(?:name|type|category)?|(?:funnel )?(?:step|stage)"
_COUNT = (
    r"(?:(?:is|has|did|made|n|num|number of|total|all) )?(?:convert(?:ed)?|conversions?|purchased|purchases?"
    r"|installed|installs?|sign(?:ed)? ?ups?|registered|registrations?|bought|ordered|orders|transactions|leads?)"
    r"(?: (?:count|flag))?"
)
# The others may be a customer's orders so far, or say that the buyer has an account.
_SURE_COUNT = (
    r"(?:(?:is|has|did|n|num|number of) )?(?:convert(?:ed)?|conversions?|purchased|installed|installs)(?: count)?"
    r"|(?:is|has|did|made) (?:purchase|install)"
)
_BROWSING = (
    r"(?i)\s*(?:(?:page|screen)[ _-]?view|add[ _-]?to[ _-]?cart|view[ _-]?(?:item|content)|session[ _-]start)\s*"
)


def kinds_of_event(sheet: Sheet, headers: list[str]) -> tuple[list[str], list[str]]:
    """The columns among `headers` that name a row's event, and answers for those that all name one, such as install."""
    found, answers = [], []
    for header in headers:
        values = parse_text(sheet.column(header)).dropna().drop_duplicates()
        browses, words = values.str.fullmatch(_BROWSING).any(), plain_words(header)
        is_named = re.fullmatch(_KIND, words) or role_of(header) == "type" or re.fullmatch(_COUNT, words)
        if browses or (is_named and len(values)):
            found.append(header)
            is_alone = values.map(plain_words).nunique() == 1 and sheet.cells[header].notna().all() and not browses
            if is_alone and verdict_on(values.iloc[0], "type", words, are_flags=False) in (SALE, UNKNOWN):
                answers.append(f"sale={header}:{values.iloc[0]}")
    return found, answers


def without_a_conversion(sheet: Sheet, counts: pd.Series | None, mapping: Mapping[str, str]) -> pd.Series:
    """The rows to leave out: those that count none but are no refund, and users whose date of converting is empty."""
    amounts = parse_text(sheet.column(mapping.get("basket") if mapping.get("basket") != ONE else None)).fillna("")
    has_money, is_refund = amounts.str.contains("[1-9]"), amounts.str.contains("[-\u2212(]")
    is_users_date = re.match("conver|install|purchase", plain_words(mapping["date"])) and "order_id" not in mapping
    undated = parse_text(sheet.column(mapping["date"])).isna() & ~has_money & bool(is_users_date)
    if counts is None:
        return undated
    if "install" in plain_words(header := str(counts.name)):
        remedy = f"Give {option('value', '', 'column')} to count the installs, or else {option('ignore', header)}."
        sheet.column(header).refuse((counts == 0) & has_money, f"stands beside an amount. {remedy}")
    return undated | ((counts == 0) & ~(has_money & is_refund))


def counts_of(sheet: Sheet, headers: list[str]) -> pd.Series | None:
    """How many conversions each row stands for, by a column such as `converted`. The series has its header."""
    counted = {}
    for header in (each for each in headers if re.fullmatch(_COUNT, plain_words(each))):
        column = sheet.column(header).without_null_words()
        text = parse_text(column).str.lower()
        numbers = text.map(FLAGS).fillna(pd.to_numeric(text.str.replace(r"[.,]0+$", "", regex=True), errors="coerce"))
        is_sure = re.fullmatch(_SURE_COUNT, plain_words(header))
        if (numbers.notna().any() or (is_sure and text.isna().all())) and (numbers != 1).any():
            remedy = f"If the column does not count them, give {option('ignore', header)}."
            if not is_sure:
                column.refuse(numbers != 1, f"may be this row's conversions. If so, head it 'conversions'. {remedy}")
            odd = text.notna() & ~(numbers.between(0, 1e9) & (numbers % 1 == 0))
            column.refuse(odd, f"is not a whole number of conversions, or yes or no. {remedy}")
            counted[header] = numbers.fillna(0).astype("int64").rename(header)
    if len(counted) > 1:
        one, other, *_ = counted
        raise InputError(
            f"{sheet.path}: both {one!r} and {other!r} may count the conversions. Leave one out, with "
            f"{option('ignore', one)} or {option('ignore', other)}."
        )
    return next(iter(counted.values()), None)
