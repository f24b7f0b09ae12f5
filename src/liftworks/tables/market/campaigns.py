"""The history of campaigns: one row for each tier that a shop had on show."""

from collections.abc import Collection, Mapping

import pandas as pd

from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_ids, parse_text
from liftworks.tables.cells.similar_ids import as_logged
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE, HashRange
from liftworks.tables.market.tier_cells import parse_kinds
from liftworks.tables.market.tier_columns import KIND_COLUMNS, pays
from liftworks.tables.sheets.headers import MatchedColumns, match_columns
from liftworks.tables.sheets.junk_rows import without_totals
from liftworks.tables.sheets.sheet import Sheet

_NO_END = pd.Timestamp("9999-12-31")


def check_campaigns(sheet: Sheet, mapping: Mapping[str, str], shop_ids: Collection[str]) -> pd.DataFrame:
    """The tiers in a sheet. If the log's `shop_ids` are only one, the sheet need not name it."""
    columns = match_columns(sheet, schemas.CAMPAIGNS, mapping)
    implied = "shop_id" not in columns and len(shop_ids) == 1
    columns.require(*([] if implied else ["shop_id"]), "start", "threshold", "discount")
    columns = without_totals(columns, "start")
    no_tier = columns["threshold"].cells.isna() & columns["discount"].cells.isna()
    hashed = columns[HASH_RANGE].cells.notna()
    columns = columns.without(no_tier & ~hashed, "Rows with neither threshold nor discount were read as no campaign.")

    shop, start, end = columns["shop_id"], columns["start"], columns["end"]
    no_tier = no_tier[start.cells.index]
    amounts = parse_kinds(columns.without(no_tier, "These arms of a trial have no campaign."))
    tiers = pd.DataFrame(
        {
            "shop_id": next(iter(shop_ids)) if implied else shop.required(parse_ids(shop), "a shop id"),
            "start": start.required(parse_days(start, beside=end), "a date"),
            "end": parse_days(end, beside=start),
            **{
                name: cells.reindex(no_tier.index, fill_value=KIND_COLUMNS.get(name, 0))
                for name, cells in amounts.items()
            },
            ARM: parse_text(columns[ARM]),
            HASH_RANGE: parse_text(columns[HASH_RANGE]),
        }
    )
    tiers["shop_id"] = as_logged(sheet, tiers["shop_id"].astype("str"), pd.Series(list(shop_ids), dtype="str"))
    end.refuse(tiers["end"] < tiers["start"], "is before the campaign's start. Correct one of the dates.")

    _check_arms(tiers, columns)
    sheet.note("Tiers with no discount were dropped.", void := ~pays(tiers) & tiers[HASH_RANGE].isna())
    tiers = tiers[~void].assign(**{ARM: tiers[ARM].where(tiers[HASH_RANGE].notna())})
    repeated = tiers.duplicated()
    sheet.note("Repeated rows were dropped.", repeated)
    tiers = tiers[~repeated]
    sheet.note("These campaigns are for shops that the log does not have.", ~tiers["shop_id"].isin(shop_ids))
    sheet.note("These rows overlap an earlier one with their threshold; the larger discount counts.", _overlaps(tiers))
    return tiers if tiers[HASH_RANGE].notna().any() else tiers.drop(columns=[ARM, HASH_RANGE])


def _check_arms(tiers: pd.DataFrame, columns: MatchedColumns) -> None:
    """It must be plain which menu each customer saw."""
    ranges = {text: HashRange.parse(text) for text in tiers[HASH_RANGE].dropna().unique()}
    broken = tiers[HASH_RANGE].isin([text for text, found in ranges.items() if not found])
    columns[HASH_RANGE].refuse(broken, "is not SALT:FROM:TO. Copy it as `ab design` wrote it.")
    for name, rows in [(HASH_RANGE, tiers), (ARM, tiers[tiers[HASH_RANGE].isna()])]:
        rows = rows.dropna(subset=name).fillna({"end": _NO_END}).drop_duplicates(["shop_id", "start", "end", name])
        both = rows.reset_index(names="row").merge(rows, on="shop_id", suffixes=("", "_other"))
        both = both[
            (both[name] != both[f"{name}_other"]) & both["start"].between(both["start_other"], both["end_other"])
        ]
        if name == HASH_RANGE:
            pairs = zip(both[name].map(ranges.get), both[f"{name}_other"].map(ranges.get), strict=True)
            both = both.loc[
                [one.salt != other.salt or (one.low < other.high and other.low < one.high) for one, other in pairs]
            ]
        remedy = "Give each its customers in a hash_range, as `ab design --by customer` does, or correct the dates."
        clashing = pd.Series(tiers.index.isin(both["row"]), tiers.index)
        columns[name].refuse(clashing, f"runs beside another arm at its shop, for the same customers. {remedy}")


def _overlaps(tiers: pd.DataFrame) -> pd.Series:
    tiers = tiers.sort_values("start", kind="stable")
    same = [tiers["shop_id"], tiers["threshold"], tiers[HASH_RANGE].fillna("")]
    reach = tiers["end"].fillna(_NO_END).groupby(same).cummax()
    return tiers["start"] <= reach.groupby(same).shift()
