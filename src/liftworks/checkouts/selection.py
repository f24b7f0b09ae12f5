"""Which menus of a table are to be applied."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from liftworks.checkouts.options import ExportOptions
from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import parse_flags, parse_ids, parse_text
from liftworks.tables.layout import is_simulated
from liftworks.tables.market import schemas
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tables.sheets.headers import MatchedColumns, Schema, listed, match_columns
from liftworks.tables.sheets.table import read_sheet
from liftworks.tiers import Menu

_STATUSES = ("change", "test", "keep", "inactive")  # of a menu of rank 1
_NAMES = ["idea", "idea_name", "campaign", "campaign_name", "promotion", "scenario", "option", "name"]
_SCHEMA = Schema({**schemas.CAMPAIGNS.synonyms, "rank": [], "status": [], "simulated": [], "menu": _NAMES})


@dataclass(frozen=True)
class Selection:
    menus: dict[str, Menu]  # by shop. An empty one only ends the old
    simulated: bool = False
    tests_left_out: int = 0


def select_menus(path: Path, options: ExportOptions) -> Selection:
    """Those of rank 1 whose status is `change`. In a table without statuses, all of rank 1."""
    columns = match_columns(read_sheet(path, _SCHEMA.keys), _SCHEMA)
    simulated = is_simulated(path) or bool(parse_flags(columns["simulated"]).fillna(0).any())
    if "rank" in columns:
        columns = columns.without(parse_numbers(columns["rank"]).fillna(1) != 1, "Only rank 1 counts.")
    shops = parse_ids(columns["shop_id"], verbatim=True).fillna("")
    _refuse_alternatives(columns, shops)
    menus = read_ranked_menus(path)["menu"].xs(1, level="rank")
    statuses = _statuses(columns, shops).reindex(menus.index, fill_value="change")
    if options.shops:
        if unknown := [shop for shop in options.shops if shop not in menus.index]:
            raise InputError(f"{path} has no shop {unknown[0]!r}. Give --shop one of {listed(list(menus.index))}.")
        statuses = statuses[statuses.index.isin(options.shops)]
    applied = statuses.isin(["change", "test"] if options.include_tests else ["change"])
    return Selection(menus[statuses.index[applied]].to_dict(), simulated, int((statuses[~applied] == "test").sum()))


def _refuse_alternatives(columns: MatchedColumns, shops: pd.Series) -> None:
    """The tiers of several campaigns, arms or ideas would otherwise be taken for one menu."""
    for name in ("start", "end"):
        columns[name].refuse(
            parse_text(columns[name]).notna(),
            "is a date, and an export runs from when it is loaded until it is ended. Keep only the rows that are to "
            "run now, and delete the columns of dates.",
        )
    for name in ("arm", "menu"):
        labels = parse_text(columns[name])
        columns[name].refuse(_differs(labels, shops), "is a second menu for its shop. Keep the one to apply.")


def _statuses(columns: MatchedColumns, shops: pd.Series) -> pd.Series:
    """By shop. Empty where the table states none."""
    column, words = columns["status"], parse_text(columns["status"]).str.lower()
    if words.notna().any():
        known = words.groupby(shops).transform("first").isin(_STATUSES)
        column.refuse(~known, f"is not a status of rank 1: {', '.join(_STATUSES)}. Write change to apply the menu.")
        column.refuse(_differs(words, shops), "differs from the status of this menu's other tiers. Give them one.")
    return words.groupby(shops).first().dropna()


def _differs(values: pd.Series, shops: pd.Series) -> pd.Series:
    return values.notna() & (values != values.groupby(shops).transform("first"))
