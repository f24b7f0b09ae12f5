"""Small files about shops: their current menus, and lists of their ids."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from liftworks.tables import schemas
from liftworks.tables.amounts import parse_numbers
from liftworks.tables.campaigns import parse_tiers
from liftworks.tables.formats import read_sheet, require_rows
from liftworks.tables.headers import match_columns
from liftworks.tables.labels import parse_ids
from liftworks.tables.sheet import Sheet
from liftworks.tables.spells import Menu, as_menu


def read_menus(path: Path) -> dict[str, Menu]:
    """Each shop's menu, from one row a tier. Only rank 1 counts, and a row without a tier means no campaign."""
    columns = match_columns(read_sheet(Path(path), schemas.MENUS.keys), schemas.MENUS)
    columns.require("shop_id", "threshold", "discount")
    require_rows(columns.sheet)
    shops = columns["shop_id"].required(parse_ids(columns["shop_id"], verbatim=True), "a shop id")
    if "rank" in columns:
        first = columns["rank"].required(parse_numbers(columns["rank"]), "a rank") == 1
        columns["shop_id"].refuse(~first.groupby(shops).transform("any"), "has no menu of rank 1. Give it one.")
        columns = columns.without(~first, "Only rank 1 counts.")
    no_tier = parse_numbers(columns["threshold"]).isna() & parse_numbers(columns["discount"]).isna()
    columns = columns.without(no_tier, "These shops have no campaign.")

    tiers = pd.DataFrame(parse_tiers(columns)).assign(shop_id=shops).drop_duplicates()
    columns["threshold"].refuse(
        tiers.duplicated(["shop_id", "threshold"]), "comes twice for its shop, with different discounts. Keep one."
    )
    menus = defaultdict(list)
    for threshold, discount, shop in tiers[tiers["discount"] > 0].itertuples(index=False):
        menus[shop].append((threshold, discount))
    return {shop: as_menu(menus[shop]) for shop in shops.unique()}


def read_shop_ids(path: Path) -> list[str]:
    """The distinct ids of a `shop_id` column, or of a single column with or without a header, in order."""
    # A shop may be called Outlet, so only a name such as `shop_id` can make the rows above it a title.
    sheet = read_sheet(Path(path), {key for key in schemas.SHOP_IDS.keys if key.endswith("id")})
    columns = match_columns(sheet, schemas.SHOP_IDS)
    if len(sheet.headers) == 1:
        (first,) = sheet.headers
        is_id = sheet.header_is_row and (
            "shop_id" not in columns or (first == schemas.DEFAULT_SHOP and sheet.cells.empty)
        )
        return list(dict.fromkeys([first] * is_id + _ids(sheet, first)))
    columns.require("shop_id")
    return _ids(sheet, columns.headers["shop_id"])


def _ids(sheet: Sheet, header: str) -> list[str]:
    return parse_ids(sheet.column(header), verbatim=True).dropna().unique().tolist()
