"""`DATA`, a folder of tables or one log, to a `Dataset`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.spellings import as_logged
from liftworks.tables.conventions import Conventions, DateOrder, DecimalMark
from liftworks.tables.layout import SIMULATED, survey, table_named
from liftworks.tables.market import schemas
from liftworks.tables.market.campaigns import check_campaigns
from liftworks.tables.market.dataset import (
    LEAST_BROWSING,
    RECENT,
    Dataset,
    shops_with_unknown_menus,
    unexplained_orders,
)
from liftworks.tables.market.offers import check_offers
from liftworks.tables.market.prepared import read_prepared, read_stamp
from liftworks.tables.market.profiles import check_customers, check_shops
from liftworks.tables.market.visits import check_visits
from liftworks.tables.sheets.formats import read_sheet, require_rows
from liftworks.tables.sheets.headers import find_column, header_key, listed
from liftworks.tables.sheets.sheet import Finding, Sheet
from liftworks.tables.sheets.workbook import worksheet_titles

_SCHEMAS = {
    "visits": schemas.VISITS,
    "offers": schemas.OFFERS,
    "campaigns": schemas.CAMPAIGNS,
    "shops": schemas.SHOPS,
    "customers": schemas.CUSTOMERS,
}


def read_dataset(
    path: Path,
    columns: Mapping[str, str] | None = None,
    *,
    dates: DateOrder = "auto",
    decimal: DecimalMark = "auto",
    time_zone: str = "",
) -> Dataset:
    """Read and check a folder or workbook of tables, or one file of visits, orders or offers.

    Args:
        path: The folder or file. A folder made by `write_dataset` opens as it was written.
        columns: Our column names to the user's headers, for those that the reader does not recognise.
        dates, decimal, time_zone: Answers to what the files leave open; see `Conventions`.

    Raises:
        InputError: Naming the file, the row or column, the value and the remedy.
    """
    path, mapping, conventions = Path(path), dict(columns or {}), Conventions(dates, decimal, time_zone)
    schemas.check_names(mapping, _SCHEMAS.values())

    def read(file: Path, *tables: str, worksheet: str | None = None) -> Sheet:
        read_stamp(file)  # refuses a table that a newer release prepared
        known = {key for table in tables for key in _SCHEMAS[table].keys} | set(map(header_key, mapping.values()))
        return replace(read_sheet(file, known, worksheet), conventions=conventions)

    ignored: list[str] = []
    if path.is_dir():
        if prepared := read_prepared(path):
            return prepared
        files, others = _table_files(path)
        sheets, ignored = {table: read(file, table) for table, file in files.items()}, [file.name for file in others]
    elif titles := _worksheets(path):
        sheets = {table: read(path, table, worksheet=title) for table, title in titles.items()}
        if unread := [title for title in worksheet_titles(path) if title not in titles.values()]:
            next(iter(sheets.values())).note(f"Worksheets not named as a table were ignored: {listed(unread)}.")
    else:
        sheet = read(path, "visits", "offers")
        sheets = {"offers" if _holds_offers(sheet, mapping) else "visits": sheet}
    return _check(sheets, mapping, ignored, simulated=((path if path.is_dir() else path.parent) / SIMULATED).is_file())


def _worksheets(path: Path) -> dict[str, str]:
    """The worksheet of each table, in a workbook that is laid out like a folder."""
    titles = defaultdict(list)
    for title in worksheet_titles(path):
        titles[table_named(title)].append(title)
    if len(logs := titles["visits"] + titles["offers"]) > 1:
        raise InputError(f"{path} has both the worksheets {logs[0]!r} and {logs[1]!r}. Keep one of them.")
    tables = {table: titles[table][0] for table in _SCHEMAS if titles[table]}
    return tables if logs and len(tables) > 1 else {}


def _table_files(folder: Path) -> tuple[dict[str, Path], list[Path]]:
    tables, others = survey(folder)
    logs = tables.get("visits", []) + tables.get("offers", [])
    if not logs:
        held = ", ".join(file.name for file in others[:10])
        raise InputError(
            f"{folder} has no visits, orders or offers table{f' (it holds {held})' if held else ''}. "
            "Name the log visits.csv, orders.xlsx, offers.parquet or the like, or give the file itself."
        )
    for files in (logs, *tables.values()):
        if len(files) > 1:
            raise InputError(f"{folder} has both {files[0].name} and {files[1].name}. Keep one of them.")
    return {table: tables[table][0] for table in _SCHEMAS if table in tables}, others


def _holds_offers(sheet: Sheet, mapping: Mapping[str, str]) -> bool:
    def has(table: str, name: str) -> bool:
        words = [mapping.get(name, name), *_SCHEMAS[table].synonyms[name]]
        return not keys.isdisjoint(map(header_key, words))

    keys = set(map(header_key, sheet.headers))
    if header_key(mapping.get("basket", "basket")) in keys:
        return False
    tier, outcome = has("offers", "threshold"), has("offers", "triggered")
    return (tier and outcome) if has("visits", "basket") else (tier or outcome)


def _check(sheets: dict[str, Sheet], mapping: Mapping[str, str], ignored: list[str], *, simulated: bool) -> Dataset:
    log, sheet = next(iter(sheets.items()))
    require_rows(sheet)
    # The mapping is written for the log. The other tables take from it the headers that they have.
    mappings = {table: _applicable(table, sheets[table], mapping) for table in sheets} | {log: dict(mapping)}
    for name, header in mapping.items():
        if not any(name in _SCHEMAS[table].synonyms and name in mappings[table] for table in sheets):
            raise InputError(
                f"The column mapping gives {header!r} for {name!r}, and no table with a {name} has that column. "
                f"The columns of {log} are {', '.join(_SCHEMAS[log].synonyms)}. Correct the mapping."
            )

    frames = {log: (check_visits if log == "visits" else check_offers)(sheet, mapping)}
    if "campaigns" in sheets:
        shop_ids = frames[log]["shop_id"].unique().tolist()
        frames["campaigns"] = check_campaigns(sheets["campaigns"], mappings["campaigns"], shop_ids)
    for table, check, key in [("shops", check_shops, "shop_id"), ("customers", check_customers, "customer_id")]:
        if table in sheets:
            frames[table] = check(sheets[table], mappings[table])
            frames[table][key] = as_logged(sheets[table], frames[table][key], frames[log][key])
            _note_unlisted(sheets[table], table, frames[log][key], frames[table][key])
    if log == "visits":
        if (empty := frames["visits"]["basket"].isna()).mean() < LEAST_BROWSING:
            sheet.note("So few baskets are empty that the log is taken to hold orders only.", empty)
        _note_unexplained(sheet, frames["visits"], frames.get("campaigns", schemas.empty("campaigns")))

    findings = [finding for table in sheets for finding in sheets[table].findings(table)]
    if ignored:
        names = ", ".join(ignored[:20])
        findings.append(Finding("folder", f"Files not named as a table were ignored: {names}.", len(ignored)))
    tables = {table: schemas.canonical(table, frame) for table, frame in frames.items()}
    return Dataset(**tables, findings=tuple(findings), simulated=simulated)


def _applicable(table: str, sheet: Sheet, mapping: Mapping[str, str]) -> dict[str, str]:
    names = _SCHEMAS[table].synonyms
    return {name: header for name, header in mapping.items() if name in names and find_column(sheet, header)}


def _note_unlisted(sheet: Sheet, table: str, logged: pd.Series, described: pd.Series) -> None:
    ids = logged.dropna().drop_duplicates()
    unlisted = ids[pd.Index(described).get_indexer(ids) < 0]
    if not unlisted.empty:
        sheet.note(f"{len(unlisted):,} of the log's {len(ids):,} {table} are not listed, such as {unlisted.min()!r}.")


def _note_unexplained(sheet: Sheet, visits: pd.DataFrame, campaigns: pd.DataFrame) -> None:
    orders = unexplained_orders(visits, campaigns)
    shops = shops_with_unknown_menus(visits, orders)
    recent, unknown = orders["date"] > visits["date"].max() - RECENT, orders["shop_id"].isin(shops)
    named = some_of(sorted(shops), 10)
    messages = {
        f"recent discounts, so the current menu of {named} is unknown.": recent & unknown,
        "few discounts, which were taken for coupons. Weekly figures leave them out.": recent & ~unknown,
        "discounts from before the last eight weeks.": ~recent,
    }
    for message, rows in messages.items():
        sheet.note(f"Campaigns do not explain these {message}", rows)
