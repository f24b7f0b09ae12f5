"""Ids that look alike. Those that no eye can tell apart are one id; others are only pointed out."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from liftworks.tables.cells.labels import normalised_text
from liftworks.tables.sheets.sheet import Sheet

_RESPELT = "Ids that differ from another only in how accents or spaces are stored were read as that one."


def merge_lookalike_ids(sheet: Sheet, ids: pd.Series) -> pd.Series:
    """A log's ids. One that is always spelt the same way stays as it is."""
    if ids.dropna().str.isascii().all():
        return ids
    distinct = ids.dropna().drop_duplicates().sort_values()
    return _respelt(sheet, ids, distinct, distinct.groupby(normalised_text(distinct)).transform("first"))


def as_logged(sheet: Sheet, ids: pd.Series, logged: pd.Series) -> pd.Series:
    """Another table's ids, spelt as in the log so that the two join."""
    listed, known = ids.drop_duplicates(), logged.dropna().drop_duplicates()
    strangers, unlisted = _outside(listed, known), _outside(known, listed)
    if strangers.empty or unlisted.empty:
        return ids
    twins = _lookalikes(normalised_text(strangers), unlisted, normalised_text(unlisted))
    twins = twins.mask(twins.duplicated())
    strangers, twins = strangers[twins.notna()], twins.dropna()
    ids = _respelt(sheet, ids, strangers, twins)

    strangers = _outside(ids.drop_duplicates(), known)
    if not (near := _lookalikes(_loosely(strangers), unlisted, _loosely(unlisted)).dropna()).empty:
        sheet.note(
            f"Ids such as {strangers[near.index[0]]!r} are not in the log, which has {near.iloc[0]!r}. They were kept "
            "apart. If a spreadsheet has dropped zeros or changed letters, spell them alike in both tables.",
            ids.isin(strangers[near.index]),
        )
    return ids


def index_as_logged(ids: pd.Index, logged: Collection[str]) -> tuple[pd.Index, list[str]]:
    """As `as_logged`, for distinct ids that have left their file. The sentences are on those that were kept apart."""
    sheet = Sheet(Path(), pd.DataFrame())
    spelt = as_logged(sheet, pd.Series(ids, dtype="str"), pd.Series(list(logged), dtype="str"))
    return pd.Index(spelt, name=ids.name), [note.message for note in sheet.notes if note.message != _RESPELT]


def _outside(ids: pd.Series, others: pd.Series) -> pd.Series:
    return ids[pd.Index(others).get_indexer(ids) < 0]


def _loosely(ids: pd.Series) -> pd.Series:
    return ids.str.lower().str.lstrip("0")


def _lookalikes(keys: pd.Series, others: pd.Series, their_keys: pd.Series) -> pd.Series:
    """For each key, one of the `others` that has it."""
    by_key = others.set_axis(their_keys)
    return keys.map(by_key[~by_key.index.duplicated()])


def _respelt(sheet: Sheet, ids: pd.Series, old: pd.Series, new: pd.Series) -> pd.Series:
    changes = new.set_axis(old)[(old != new).to_numpy()]
    if changes.empty:
        return ids
    respelt = ids.map(changes)
    sheet.note(_RESPELT, respelt.notna())
    return respelt.fillna(ids).astype("str")
