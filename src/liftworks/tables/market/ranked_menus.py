"""A table of menus, such as menus.csv: each shop's by rank, and what was expected of them."""

from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import parse_flags, parse_ids, parse_text
from liftworks.tables.cells.similar_ids import index_as_logged
from liftworks.tables.market import schemas
from liftworks.tables.market.dataset import Dataset
from liftworks.tables.market.tier_cells import has_no_tier, match_tier_columns, parse_tiers, priced, require_tiers
from liftworks.tables.market.tier_columns import pays, tiers_in
from liftworks.tables.market.tier_reach import at_each_shop, is_for_all_shops, without_limited
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import MatchedColumns, Schema
from liftworks.tables.sheets.table import read_sheet
from liftworks.tiers import Menu, as_menu

_SCHEMA = Schema({**schemas.MENUS.synonyms, "status": [], "lift": [], "profit": [], "simulated": []})

FeeOf = Callable[[str], int | None]  # such as `Dataset.delivery_fee`


def read_menus(path: Path, shop_ids: Collection[str] = (), delivery_fee: FeeOf | None = None) -> dict[str, Menu]:
    """Each shop's menu, from one row a tier. Only rank 1 counts, and a row without a tier means no campaign.

    A menu whose status is `test` was never meant to be applied, so its shop is left out. Rows that name no shop are
    for each of `shop_ids` that has no rows of its own. `delivery_fee` values free delivery that names no fee.
    """
    columns = _columns(path)
    tested = parse_text(columns["status"]).str.lower().isin(["test"])
    menus = _menus(columns, shop_ids, delivery_fee, first_only=True, tested=tested)
    return menus.loc[~menus["tested"], "menu"].droplevel("rank").to_dict()


def read_ranked_menus(path: Path, shop_ids: Collection[str] = (), delivery_fee: FeeOf | None = None) -> pd.DataFrame:
    """`menu`, `changes` and `lift` (in net GMV; NaN if unknown) by shop_id and rank.

    A plain table of shops and tiers will do: its menus have rank 1, and all are changes. The rest is as in
    `read_menus`.
    """
    columns = _columns(path)
    expected = {
        "changes": ~parse_text(columns["status"]).str.lower().isin(["keep", "inactive"]),
        # Beside a profit column, the lift is in profit.
        "lift": parse_numbers(columns["lift"], small=True) if "profit" not in columns else float("nan"),
    }
    return _menus(columns, shop_ids, delivery_fee, first_only=False, **expected).sort_index()


def check_not_simulated(path: Path, dataset: Dataset) -> None:
    """A sample's shop may have the id of a real one."""
    if not dataset.simulated and parse_flags(_columns(path)["simulated"]).fillna(0).any():
        raise InputError(f"The menus in {path} are SIMULATED, and this data is real. Give this market's own.")


def _columns(path: Path) -> MatchedColumns:
    columns = match_tier_columns(read_sheet(Path(path), _SCHEMA.keys), _SCHEMA)
    require_tiers(columns)
    require_rows(columns.sheet)
    return columns


def _menus(
    columns: MatchedColumns,
    shop_ids: Collection[str],
    fee_of: FeeOf | None,
    first_only: bool,
    **more: pd.Series | float,
) -> pd.DataFrame:
    """Each `menu` by shop_id and rank, in the file's order, with the first of its values of `more`."""
    shop, rank, keys = columns["shop_id"], columns["rank"], ["shop_id", "rank"]
    rows = pd.DataFrame(
        {
            "shop_id": parse_ids(shop, verbatim=True),
            "rank": rank.required(parse_numbers(rank), "a rank") if "rank" in columns else 1,
            **more,
        }
    )
    if len(shop_ids):
        ladder = rows[["rank"]].assign(threshold=parse_numbers(columns["threshold"]))
        for_all = is_for_all_shops(columns, rows["shop_id"], shop_ids, ladder)
        named, _ = index_as_logged(pd.Index(rows["shop_id"][~for_all].unique()), shop_ids)
        rows = at_each_shop(rows, for_all, set(shop_ids) - set(named))
    else:
        columns.require("shop_id")
        shop.required(rows["shop_id"], "a shop id")
    first = rows["rank"] == 1
    (shop if "shop_id" in columns else rank).refuse(
        ~first.groupby(rows["shop_id"]).transform("any"), "has no menu of rank 1. Give it one."
    )
    rows = rows[first] if first_only else rows
    unused = has_no_tier(columns) | ~shop.cells.index.isin(rows.index)
    columns = without_limited(columns.without(unused, "These rows are no tier of a menu that counts."), shop_ids)

    tiers = priced(
        rows[keys].join(parse_tiers(columns), how="inner"),
        columns,
        lambda some: [fee_of(each) if fee_of else None for each in some["shop_id"]],
        ", or give --delivery-fee" if fee_of else "",
    ).drop_duplicates()
    columns["threshold"].refuse(
        tiers.duplicated([*keys, "threshold"]), "comes twice in its menu, with different discounts. Keep one."
    )
    menus = defaultdict(list)
    tiers = tiers[pays(tiers)]
    for key, tier in zip(tiers[keys].itertuples(index=False, name=None), tiers_in(tiers), strict=True):
        menus[key].append(tier)
    options = rows.groupby(keys, sort=False).first()
    return options.assign(menu=[as_menu(menus[key]) for key in options.index])
