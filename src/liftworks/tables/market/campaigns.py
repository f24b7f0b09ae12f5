"""The history of campaigns: one row for each tier that a shop had on show."""

from collections.abc import Collection, Mapping

import pandas as pd

from liftworks.tables.cells.amounts import parse_money
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_ids
from liftworks.tables.cells.spellings import as_logged
from liftworks.tables.market import schemas
from liftworks.tables.sheets.clutter import without_totals
from liftworks.tables.sheets.headers import Matched, match_columns
from liftworks.tables.sheets.sheet import Sheet


def check_campaigns(sheet: Sheet, mapping: Mapping[str, str], shop_ids: Collection[str]) -> pd.DataFrame:
    """The tiers in a sheet. If the log's `shop_ids` are only one, the sheet need not name it."""
    columns = match_columns(sheet, schemas.CAMPAIGNS, mapping)
    implied = "shop_id" not in columns and len(shop_ids) == 1
    columns.require(*([] if implied else ["shop_id"]), "start", "threshold", "discount")
    columns = without_totals(columns, "start")
    no_tier = columns["threshold"].cells.isna() & columns["discount"].cells.isna()
    columns = columns.without(no_tier, "Rows with neither threshold nor discount were read as no campaign.")

    shop, start, end = columns["shop_id"], columns["start"], columns["end"]
    tiers = pd.DataFrame(
        {
            "shop_id": next(iter(shop_ids)) if implied else shop.required(parse_ids(shop), "a shop id"),
            "start": start.required(parse_days(start, beside=end), "a date"),
            "end": parse_days(end, beside=start),
            **parse_tiers(columns),
        }
    )
    tiers["shop_id"] = as_logged(sheet, tiers["shop_id"].astype("str"), pd.Series(list(shop_ids), dtype="str"))
    end.refuse(tiers["end"] < tiers["start"], "is before the campaign's start. Correct one of the dates.")

    sheet.note("Tiers with no discount were dropped.", tiers["discount"] == 0)
    tiers = tiers[tiers["discount"] > 0]
    repeated = tiers.duplicated()
    sheet.note("Repeated rows were dropped.", repeated)
    tiers = tiers[~repeated]
    sheet.note("These campaigns are for shops that the log does not have.", ~tiers["shop_id"].isin(shop_ids))
    sheet.note("These rows overlap an earlier one with their threshold; the larger discount counts.", _overlaps(tiers))
    return tiers


def parse_tiers(columns: Matched) -> dict[str, pd.Series]:
    """The `threshold` and `discount` of every row, in cents."""
    tiers = {}
    for name in ("threshold", "discount"):
        column = columns[name]
        cents = column.required(parse_money(column), f"a {name}")
        column.refuse(cents < 0, f"is negative. Write the {name} as a positive amount.")
        tiers[name] = cents.astype("int64")
    columns.sheet.note(
        "The discount is as large as the threshold, or larger. Check that the columns are not swapped.",
        (tiers["discount"] >= tiers["threshold"]) & (tiers["discount"] > 0),
    )
    return tiers


def _overlaps(tiers: pd.DataFrame) -> pd.Series:
    tiers = tiers.sort_values("start", kind="stable")
    same = [tiers["shop_id"], tiers["threshold"]]
    reach = tiers["end"].fillna(pd.Timestamp("9999-12-31")).groupby(same).cummax()
    return tiers["start"] <= reach.groupby(same).shift()
