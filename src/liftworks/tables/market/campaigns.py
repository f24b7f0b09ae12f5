"""The history of campaigns: one row for each tier that a shop had on show."""

from collections.abc import Collection, Mapping

import pandas as pd

from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_ids, parse_text
from liftworks.tables.cells.similar_ids import as_logged
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE, HashRange
from liftworks.tables.market.delivery_fees import DeliveryFees
from liftworks.tables.market.tier_cells import has_no_tier, match_tier_columns, parse_tiers, priced, require_tiers
from liftworks.tables.market.tier_columns import KIND_COLUMNS, pays, with_kinds
from liftworks.tables.market.tier_reach import at_each_shop, is_for_all_shops, without_limited
from liftworks.tables.sheets.headers import MatchedColumns
from liftworks.tables.sheets.junk_rows import without_totals
from liftworks.tables.sheets.sheet import Sheet

_NO_END = pd.Timestamp("9999-12-31")


def check_campaigns(
    sheet: Sheet, mapping: Mapping[str, str], shop_ids: Collection[str], fees: DeliveryFees
) -> pd.DataFrame:
    """The tiers in a sheet. One that names no shop gets a row for each of the log's `shop_ids`."""
    columns = match_tier_columns(sheet, schemas.CAMPAIGNS, mapping)
    columns.require("start")
    require_tiers(columns)
    columns = without_totals(columns, "start")
    no_campaign = has_no_tier(columns) & columns[HASH_RANGE].cells.isna()
    columns = columns.without(no_campaign, "Rows with neither threshold nor discount were read as no campaign.")
    columns = without_limited(columns, shop_ids)

    start, end = columns["start"], columns["end"]
    cells = parse_tiers(columns.without(has_no_tier(columns), "These arms of a trial have no campaign."))
    tiers = pd.DataFrame(
        {
            "shop_id": parse_ids(columns["shop_id"]),
            "start": start.required(parse_days(start, beside=end), "a date"),
            "end": parse_days(end, beside=start),
            **{name: cells[name].reindex(start.cells.index, fill_value=KIND_COLUMNS.get(name, 0)) for name in cells},
            ARM: parse_text(columns[ARM]),
            HASH_RANGE: parse_text(columns[HASH_RANGE]),
        }
    )
    end.refuse(tiers["end"] < tiers["start"], "is before the campaign's start. Correct one of the dates.")
    tiers = priced(
        _by_shop(tiers, columns, shop_ids),
        columns,
        lambda rows: list(map(fees.at, rows["shop_id"], rows["end"])),
        ", or give --delivery-fee, or add a column delivery_paid to the log",
    )

    def note(message: str, rows: pd.Series) -> None:
        sheet.note(message, rows.index[rows].unique())

    _check_arms(tiers, columns)
    note("Tiers with no discount were dropped.", void := ~pays(tiers) & tiers[HASH_RANGE].isna())
    tiers = tiers.assign(**{ARM: tiers[ARM].where(tiers[HASH_RANGE].notna())})[~void]
    note("Repeated rows were dropped.", repeated := tiers.duplicated())
    tiers = tiers[~repeated]
    note("These campaigns are for shops that the log does not have.", ~tiers["shop_id"].isin(shop_ids))
    note("These rows overlap an earlier one with their threshold; the larger discount counts.", _overlaps(tiers))
    sheet.note(
        "Free delivery runs beside a discount here. An order is taken to get only the highest tier that it reaches.",
        _beside_discounts(tiers),
    )
    return tiers if tiers[HASH_RANGE].notna().any() else tiers.drop(columns=[ARM, HASH_RANGE])


def _by_shop(tiers: pd.DataFrame, columns: MatchedColumns, shop_ids: Collection[str]) -> pd.DataFrame:
    for_all = is_for_all_shops(columns, tiers["shop_id"], shop_ids, tiers[["start", "end", "threshold"]])
    if len(shop_ids) > 1:
        columns.sheet.note(f"Campaigns that name no shop run in all {len(shop_ids):,} of the log's.", for_all)
    named = as_logged(columns.sheet, tiers["shop_id"][~for_all], pd.Series(list(shop_ids), dtype="str"))
    return at_each_shop(tiers.assign(shop_id=named.reindex(tiers.index)), for_all, shop_ids)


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


def _beside_discounts(tiers: pd.DataFrame) -> set[int]:
    """The rows of free delivery that share days and customers with a tier of another kind."""
    rows = with_kinds(tiers).fillna({"end": _NO_END, HASH_RANGE: ""}).reset_index(names="row")
    free = rows["kind"] == "delivery"
    both = rows[free].merge(rows[~free], on=["shop_id", HASH_RANGE], suffixes=("", "_other"))
    return set(both.loc[(both["start"] <= both["end_other"]) & (both["start_other"] <= both["end"]), "row"])


def _overlaps(tiers: pd.DataFrame) -> pd.Series:
    tiers = tiers.sort_values("start", kind="stable")
    same = [tiers["shop_id"], tiers["threshold"], tiers[HASH_RANGE].fillna("")]
    reach = tiers["end"].fillna(_NO_END).groupby(same).cummax()
    return tiers["start"] <= reach.groupby(same).shift()
