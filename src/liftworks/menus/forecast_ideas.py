"""The analyst's table: ideas for next week, and past campaigns, which must be ones that the log holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.menus.forecast import Ideas
from liftworks.tables import Dataset, Finding, menu_calendar
from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_ids, parse_names, some_of
from liftworks.tables.cells.similar_ids import as_logged
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE
from liftworks.tables.market.spells import spells
from liftworks.tables.market.tier_cells import has_no_tier, match_tier_columns, parse_tiers, priced, require_tiers
from liftworks.tables.market.tier_columns import pays, tiers_in
from liftworks.tables.market.tier_reach import at_each_shop, is_for_all_shops, without_limited
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import MatchedColumns, Schema
from liftworks.tables.sheets.table import read_sheet
from liftworks.tiers import Tier, as_menu, describe

_NAMES = ["name", "idea_name", "campaign", "campaign_name", "promotion", "scenario", "option", "menu"]
_SCHEMA = Schema({**schemas.CAMPAIGNS.synonyms, "idea": _NAMES, "rank": [], "status": []})
_UNDATED = "For an idea, leave its dates empty."


@dataclass(frozen=True)
class Asked:
    ideas: Ideas
    past: pd.DataFrame  # name, shop_id, start, end and menu
    findings: Sequence[Finding] = ()


def read_ideas(path: Path | None, dataset: Dataset) -> Asked:
    """Unless the table has rows with dates, the past campaigns are all of the log's."""
    calendar = menu_calendar(dataset)
    logged = calendar[calendar["menu"].map(bool)].assign(name="the log's campaigns")
    if path is None:
        return Asked({}, logged)
    columns = match_tier_columns(read_sheet(path, _SCHEMA.keys), _SCHEMA)
    require_tiers(columns)
    require_rows(columns.sheet)
    columns = without_limited(columns, dataset.shop_ids)
    rows, no_tier = _rows(columns, dataset), has_no_tier(columns)
    dated = rows["start"].notna()
    columns["start"].refuse(
        dated & no_tier[rows.index], f"dates a row with no tier. Give the campaign's tier. {_UNDATED}"
    )
    tiers = priced(
        rows.join(parse_tiers(columns.without(no_tier, "Rows with no tier were read as no campaign.")), how="inner"),
        columns,
        lambda some: list(map(dataset.delivery_fee, some["shop_id"])),
        ", or give --delivery-fee",
    ).drop_duplicates()
    columns["threshold"].refuse(
        tiers.duplicated([*rows, "threshold"]),
        "comes twice in its menu, with different discounts. Keep one, or name each idea in a column 'idea'.",
    )
    tiers = tiers[pays(tiers)]

    menus: defaultdict[tuple[str, str], list[Tier]] = defaultdict(list)
    undated = tiers[tiers["start"].isna()]
    for name, shop_id, tier in zip(undated["name"], undated["shop_id"], tiers_in(undated), strict=True):
        menus[name, shop_id].append(tier)
    ideas = {
        str(name): {shop_id: as_menu(menus[str(name), shop_id]) for shop_id in own["shop_id"]}
        for name, own in rows[~dated].groupby("name", sort=False)
    }
    past = _as_logged(tiers[tiers["start"].notna()], calendar, columns) if dated.any() else logged
    return Asked(ideas, past, columns.sheet.findings(path.name))


def _rows(columns: MatchedColumns, dataset: Dataset) -> pd.DataFrame:
    """name, shop_id, start and end. A row with no shop is copied for each, unless its idea has rows for that shop."""
    shop, start, end = columns["shop_id"], columns["start"], columns["end"]
    rows = pd.DataFrame(
        {
            "shop_id": parse_ids(shop, verbatim=True),
            "start": parse_days(start, beside=end),
            "end": parse_days(end, beside=start),
        }
    )
    _check_dates(rows, columns, dataset)
    rows["name"] = _names(columns, rows["start"].notna())

    ladder = rows.drop(columns="shop_id").assign(threshold=parse_numbers(columns["threshold"]))
    for_all = is_for_all_shops(columns, rows["shop_id"], dataset.shop_ids, ladder)
    rows["shop_id"] = as_logged(columns.sheet, rows["shop_id"][~for_all], pd.Series(dataset.shop_ids, dtype="str"))
    shop.refuse(
        ~for_all & ~rows["shop_id"].isin(dataset.shop_ids),
        f"is not a shop of this data, which has {some_of(dataset.shop_ids, 3)}. Correct it, or write all.",
    )
    copies = [
        at_each_shop(own, for_all[own.index], set(dataset.shop_ids) - set(() if dated else own["shop_id"]))
        for (_, dated), own in rows.groupby([rows["name"], rows["start"].notna()], sort=False)
    ]
    return pd.concat(copies).sort_index(kind="stable")


def _names(columns: MatchedColumns, dated: pd.Series) -> pd.Series:
    """By every column that tells one menu from another. A bare number takes its header with it."""
    names = pd.Series("", dated.index, "str")
    for column in (columns[each] for each in ("idea", "rank", ARM) if each in columns):
        words = parse_names(column)
        column.required(words[~dated], "the name of its idea")
        names = names + " " + words.mask(words.str.isdigit(), f"{column.header} " + words).fillna("")
    names = names.str.strip()
    names = names.mask(names == "", dated.map({True: "your campaigns", False: "your idea"}))
    return names.groupby(names.str.casefold()).transform("first")


def _check_dates(rows: pd.DataFrame, columns: MatchedColumns, dataset: Dataset) -> None:
    start, end = columns["start"], columns["end"]
    log = f"The log runs from {dataset.first_day:%Y-%m-%d} to {dataset.last_day:%Y-%m-%d}."
    end.refuse(rows["start"].isna() & rows["end"].notna(), f"ends a campaign that has no start. Add it. {_UNDATED}")
    end.refuse(rows["end"] < rows["start"], "is before the campaign's start. Correct one of the dates.")
    start.refuse(rows["start"] > dataset.last_day, f"is after the log's last day. {log} {_UNDATED}")
    end.refuse(rows["end"] < dataset.first_day, f"is before the log's first day. {log} Export a longer one.")
    columns[HASH_RANGE].refuse(
        columns[HASH_RANGE].cells.notna(),
        "is an arm of a trial, which `liftworks ab evaluate` measures. Delete the row.",
    )
    columns.sheet.note(
        f"Only the days that the log covers were valued. {log}",
        (rows["start"] < dataset.first_day) | (rows["end"] > dataset.last_day),
    )


def _as_logged(tiers: pd.DataFrame, calendar: pd.DataFrame, columns: MatchedColumns) -> pd.DataFrame:
    """The stretches of the log's `calendar` that these rows name."""
    first, last, found = calendar["start"].min(), calendar["end"].max(), [calendar.iloc[:0].assign(name="")]
    for name, own in tiers.groupby("name", sort=False):
        named = spells(own, own["shop_id"].unique(), first, last)
        both = named[named["menu"].map(bool)].merge(calendar, on="shop_id", suffixes=("_named", ""))
        both = both[(both["start"] <= both["end_named"]) & (both["start_named"] <= both["end"])]
        for each in both.itertuples():
            if describe(each.menu) != describe(each.menu_named):  # a delivery fee may have changed since
                day = max(each.start, each.start_named)
                running = (own["shop_id"] == each.shop_id) & (own["start"] <= day) & ~(own["end"] < day)
                raise InputError(
                    f"{columns.sheet.place(running.idxmax())}: on {day:%Y-%m-%d} the shop {each.shop_id!r} did not run "
                    f"{describe(each.menu_named)}. By the data it had {describe(each.menu)} from {each.start:%Y-%m-%d} "
                    f"to {each.end:%Y-%m-%d}. Give a campaign's own dates and all of its tiers, or add it to the "
                    f"data's campaigns table. {_UNDATED}"
                )
        start, end = both[["start", "start_named"]].max(axis=1), both[["end", "end_named"]].min(axis=1)
        found.append(both[list(calendar)].assign(name=name, start=start, end=end))
    return pd.concat(found, ignore_index=True)
