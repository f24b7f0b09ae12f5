"""Whom a row of campaigns or menus is for: which shops, and whether every order there gets it."""

import re
from collections.abc import Collection

import pandas as pd

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.cells.labels import FLAGS, parse_text
from liftworks.tables.market.status_words import plain_words
from liftworks.tables.sheets.headers import MatchedColumns
from liftworks.tables.sheets.sheet import NULL_WORDS, Column

_ALL_SHOPS = (
    r"\*|alle|(all|every|any|each)([ _-]?(shop|store|location|branch|outlet|restaurant)(e?s)?)?"
    r"|(whole )?chain([ -]?wide)?"
)
# Headers, as `plain_words` has them.
_LIMITING = (
    r"code|coupon|voucher|gutschein|segment|audience|target|eligib|customer|member|loyalty|\bvip|\busers?\b|cohort"
    r"|\b(first|new) ?(order|purchase|time|buyer)|\bonly\b|appl(y|ies|icable)|condition|restrict|requir|exclu[ds]|scope"
    r"|product|categor|collection|brand|\bsku|\bitems?\b|department|\bmin\w* (qty|quantity)|limit|\bmax|\bonce\b"
    r"|weekday|weekend|days? ?of|\b(valid|active|on) days|^dow$|\bhours?\b|\btime\b|daypart|channel|platform|device"
    r"|payment|order type|gift|shipping|delivery"
)
_WEEKDAY = r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
_PLACE = r"shop|store|branch|outlet|location|restaurant|merchant|seller|site|filial|region|city|countr|zone|area|market"
# Cells, in lower case.
_NO_LIMIT = (
    r"\*|every(one|body| ?day)|daily|mon ?- ?sun|unlimited|no (limit|code)|automatic|(site|store) ?wide"
    r"|00:00(:00)?|23:59(:\d\d)?"
    r"|(entire|whole) order|(all|any)([ _-]?(customer|user|product|item|order|categorie|day|channel)s?)?"
)
_TELLING = r"^(?:draft|cancell?ed|paused|disabled|deleted|rejected|delivery|shipping|pick ?up)$"  # under any header
_ON_SOME_DAYS = r"[a-z]|\d\W+\d"  # and not a number of days
_NO = [word for word, flag in FLAGS.items() if not flag]


def is_for_all_shops(
    columns: MatchedColumns, ids: pd.Series, shop_ids: Collection[str], tiers: pd.DataFrame
) -> pd.Series:
    """Rows with no shop. `tiers` has each one's threshold, beside what the tiers of one menu have in common."""
    others, above = tiers.drop(columns="threshold"), tiers.shift()
    alike = ((others == above[others.columns]) | (others.isna() & above[others.columns].isna())).all(axis="columns")
    for_all = ids.isna() | (ids.str.lower().str.fullmatch(_ALL_SHOPS) & ~ids.isin(shop_ids))
    follows = ~for_all.shift(fill_value=True) & alike & (tiers["threshold"] > above["threshold"])
    columns["shop_id"].refuse(
        ids.isna() & follows & (len(shop_ids) > 1),
        "may stand for the shop of the row above, or for every shop. Write the shop's id, or all.",
    )
    return for_all


def at_each_shop(rows: pd.DataFrame, for_all: pd.Series, shop_ids: Collection[str]) -> pd.DataFrame:
    """With a copy of each row that is `for_all` at each of the shops. Copies keep its number."""
    if not for_all.any():
        return rows
    general = rows[for_all]
    copies = general.loc[general.index.repeat(len(shop_ids))].assign(shop_id=sorted(shop_ids) * len(general))
    return pd.concat([rows[~for_all], copies]).astype({"shop_id": "str"}).sort_index(kind="stable")


def without_limited(columns: MatchedColumns, shop_ids: Collection[str]) -> MatchedColumns:
    """A tier is taken to be for every order that reaches it, so a column that may say otherwise is asked about."""
    given, doubts = columns.sheet.conventions, {}
    limited, unlimited = (
        {header.casefold() for header in given.all_of(question)} if given else set()
        for question in ("limited", "unlimited")
    )
    for header in columns.spare:
        if header.casefold() in limited:
            rows = _has_limit(columns.sheet.column(header))
            rows = found if (found := _may_limit(columns, header, shop_ids)).any() else rows
            columns = columns.without(rows, f"Campaigns that {header!r} limits to some orders were left out.")
    for header in columns.spare:
        if header.casefold() not in limited | unlimited and (rows := _may_limit(columns, header, shop_ids)).any():
            doubts[header] = rows.idxmax()
    if not doubts:
        return columns
    named = " and ".join(
        f"{header!r} ({str(columns.sheet.cells.at[row, header])[:40]!r})" for header, row in doubts.items()
    )
    ways = [" ".join(option(question, header) for header in doubts) for question in ("unlimited", "limited")]
    raise InputError(
        f"{columns.sheet.place(min(doubts.values()))}: {named} may limit who gets the tier, and liftworks takes a tier "
        f"to be for every order that reaches it. If it is, {f'give {ways[0]}' if given else 'delete the column'}. If "
        f"not, {f'give {ways[1]} to leave such rows out' if given else 'delete such rows'}."
        + " A column that names the shop needs the header shop_id."
        * ("shop_id" not in columns and len(shop_ids) > 1)
    )


def _may_limit(columns: MatchedColumns, header: str, shop_ids: Collection[str]) -> pd.Series:
    column, words = columns.sheet.column(header), plain_words(header)
    text = parse_text(column)
    if re.fullmatch(_WEEKDAY, words):
        return text.isna() | text.str.lower().isin(_NO) if text.notna().any() else text.notna()
    of_shop = re.search(_PLACE, words) or (len(text.dropna()) and text.dropna().isin(shop_ids).mean() >= 0.5)
    if re.search(_LIMITING, words) and not re.search(rf"^({_PLACE}|currency)\w* (code|category)$", words):
        return _has_limit(column)
    shop = parse_text(columns["shop_id"]).str.lower()
    no_shop = (shop.isna() | shop.str.fullmatch(_ALL_SHOPS)) & (len(shop_ids) > 1)
    telling = text.str.lower().str.contains(_ON_SOME_DAYS if words in ("day", "days") else _TELLING)
    return (telling | (no_shop & bool(of_shop))) & _has_limit(column)


def _has_limit(column: Column) -> pd.Series:
    words = parse_text(column).str.lower()
    return words.notna() & ~words.isin([*NULL_WORDS, *_NO]) & ~words.str.fullmatch(f"{_NO_LIMIT}|{_ALL_SHOPS}")
