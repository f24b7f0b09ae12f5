"""All of menus.csv: each shop's menus by rank, and what was expected of them."""

from pathlib import Path

import pandas as pd

from liftworks.tables import schemas
from liftworks.tables.amounts import parse_numbers
from liftworks.tables.campaigns import parse_tiers
from liftworks.tables.formats import read_sheet, require_rows
from liftworks.tables.headers import Schema, match_columns
from liftworks.tables.labels import parse_ids, parse_text
from liftworks.tables.spells import as_menu

_SCHEMA = Schema({**schemas.MENUS.synonyms, "status": [], "lift": [], "profit": []})


def read_ranked_menus(path: Path) -> pd.DataFrame:
    """`menu`, `changes` and `lift` (in net GMV; NaN if unknown) by shop_id and rank.

    A plain table of shops and tiers will do: its menus have rank 1, and all are changes.
    """
    columns = match_columns(read_sheet(Path(path), _SCHEMA.keys), _SCHEMA)
    columns.require("shop_id", "threshold", "discount")
    require_rows(columns.sheet)
    shop, rank = columns["shop_id"], columns["rank"]
    rows = pd.DataFrame(
        {
            "shop_id": shop.required(parse_ids(shop, verbatim=True), "a shop id"),
            "rank": rank.required(parse_numbers(rank), "a rank") if "rank" in columns else 1,
            "changes": ~parse_text(columns["status"]).str.lower().isin(["keep", "inactive"]),
            # Beside a profit column, the lift is in profit.
            "lift": parse_numbers(columns["lift"], small=True) if "profit" not in columns else float("nan"),
        }
    )
    shop.refuse(~(rows["rank"] == 1).groupby(rows["shop_id"]).transform("any"), "has no menu of rank 1. Give it one.")
    no_tier = parse_numbers(columns["threshold"]).isna() & parse_numbers(columns["discount"]).isna()
    columns = columns.without(no_tier, "These menus are no campaign.")

    keys = ["shop_id", "rank"]
    tiers = pd.DataFrame(parse_tiers(columns)).join(rows[keys]).drop_duplicates()
    columns["threshold"].refuse(
        tiers.duplicated([*keys, "threshold"]), "comes twice in its menu, with different discounts. Keep one."
    )
    menus = {
        key: as_menu(zip(menu["threshold"].tolist(), menu["discount"].tolist(), strict=True))
        for key, menu in tiers[tiers["discount"] > 0].groupby(keys)
    }
    options = rows.groupby(keys).first()
    return options.assign(menu=[menus.get(key, ()) for key in options.index])
