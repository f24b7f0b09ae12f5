"""A table of menus, such as menus.csv: each shop's by rank, and what was expected of them."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import parse_flags, parse_ids, parse_text
from liftworks.tables.market import schemas
from liftworks.tables.market.dataset import Dataset
from liftworks.tables.market.tier_cells import parse_kinds
from liftworks.tables.market.tier_columns import pays, tiers_in
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import MatchedColumns, Schema, match_columns
from liftworks.tables.sheets.table import read_sheet
from liftworks.tiers import Menu, as_menu

_SCHEMA = Schema({**schemas.MENUS.synonyms, "status": [], "lift": [], "profit": [], "simulated": []})


def read_menus(path: Path) -> dict[str, Menu]:
    """Each shop's menu, from one row a tier. Only rank 1 counts, and a row without a tier means no campaign.

    A menu whose status is `test` was never meant to be applied, so its shop is left out.
    """
    columns = _columns(path)
    menus = _menus(columns, first_only=True, tested=parse_text(columns["status"]).str.lower().isin(["test"]))
    return menus.loc[~menus["tested"], "menu"].droplevel("rank").to_dict()


def read_ranked_menus(path: Path) -> pd.DataFrame:
    """`menu`, `changes` and `lift` (in net GMV; NaN if unknown) by shop_id and rank.

    A plain table of shops and tiers will do: its menus have rank 1, and all are changes.
    """
    columns = _columns(path)
    expected = {
        "changes": ~parse_text(columns["status"]).str.lower().isin(["keep", "inactive"]),
        # Beside a profit column, the lift is in profit.
        "lift": parse_numbers(columns["lift"], small=True) if "profit" not in columns else float("nan"),
    }
    return _menus(columns, first_only=False, **expected).sort_index()


def check_not_simulated(path: Path, dataset: Dataset) -> None:
    """A sample's shop may have the id of a real one."""
    if not dataset.simulated and parse_flags(_columns(path)["simulated"]).fillna(0).any():
        raise InputError(f"The menus in {path} are SIMULATED, and this data is real. Give this market's own.")


def _columns(path: Path) -> MatchedColumns:
    columns = match_columns(read_sheet(Path(path), _SCHEMA.keys), _SCHEMA)
    columns.require("shop_id", "threshold", "discount")
    require_rows(columns.sheet)
    return columns


def _menus(columns: MatchedColumns, first_only: bool, **more: pd.Series | float) -> pd.DataFrame:
    """Each `menu` by shop_id and rank, in the file's order, with the first of its values of `more`."""
    shop, rank, keys = columns["shop_id"], columns["rank"], ["shop_id", "rank"]
    rows = pd.DataFrame(
        {
            "shop_id": shop.required(parse_ids(shop, verbatim=True), "a shop id"),
            "rank": rank.required(parse_numbers(rank), "a rank") if "rank" in columns else 1,
            **more,
        }
    )
    first = rows["rank"] == 1
    shop.refuse(~first.groupby(rows["shop_id"]).transform("any"), "has no menu of rank 1. Give it one.")
    if first_only:
        rows, columns = rows[first], columns.without(~first, "Only rank 1 counts.")
    no_tier = parse_numbers(columns["threshold"]).isna() & parse_numbers(columns["discount"]).isna()
    columns = columns.without(no_tier, "These menus are no campaign.")

    tiers = pd.DataFrame(parse_kinds(columns)).join(rows[keys]).drop_duplicates()
    columns["threshold"].refuse(
        tiers.duplicated([*keys, "threshold"]), "comes twice in its menu, with different discounts. Keep one."
    )
    menus = defaultdict(list)
    tiers = tiers[pays(tiers)]
    for key, tier in zip(tiers[keys].itertuples(index=False, name=None), tiers_in(tiers), strict=True):
        menus[key].append(tier)
    options = rows.groupby(keys, sort=False).first()
    return options.assign(menu=[as_menu(menus[key]) for key in options.index])
