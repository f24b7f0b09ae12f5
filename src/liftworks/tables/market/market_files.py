"""A market's tables, found in a folder, a workbook or one file, and opened."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.cells.similar_ids import as_logged
from liftworks.tables.layout import survey, table_named
from liftworks.tables.market import schemas
from liftworks.tables.market.campaigns import check_campaigns
from liftworks.tables.market.delivery_fees import DeliveryFees
from liftworks.tables.market.offers import check_offers
from liftworks.tables.market.prepared import read_stamp
from liftworks.tables.market.profiles import check_customers, check_shops
from liftworks.tables.market.visits import check_visits
from liftworks.tables.sheets.formats import read_pieces, require_rows
from liftworks.tables.sheets.headers import find_column, header_key, listed
from liftworks.tables.sheets.sheet import Finding, Sheet
from liftworks.tables.sheets.table import Table, read_table
from liftworks.tables.sheets.workbook import worksheet_titles

_SCHEMAS = {
    "visits": schemas.VISITS,
    "offers": schemas.OFFERS,
    "campaigns": schemas.CAMPAIGNS,
    "shops": schemas.SHOPS,
    "customers": schemas.CUSTOMERS,
}


@dataclass
class MarketFiles:
    """A market's tables while its log is open. If that is of visits, they are checked, in the relation `lines`."""

    kind: str
    log: Table
    mapping: Mapping[str, str]
    sheets: dict[str, Sheet]
    ignored: list[str]
    reconciliation: list[str] = field(default_factory=list)
    fees: DeliveryFees = field(default_factory=DeliveryFees)

    def log_frame(self) -> pd.DataFrame:
        """Indexed by row number."""
        if self.kind == "offers":
            offers = check_offers(self.log.whole(), self.mapping)
            self.reconciliation = [f"Read {self.log.rows:,} rows, and kept {len(offers):,} offers."]
            return offers
        visits = self.log.frame(f"SELECT row, {', '.join(schemas.DTYPES['visits'])} FROM lines")
        return visits.set_index(visits.pop("row").to_numpy("int64")).astype(schemas.DTYPES["visits"])

    def other_tables(self, shop_ids: pd.Series, customer_ids: pd.Series | None = None) -> dict[str, pd.DataFrame]:
        """With their ids spelt as the log's are. Without `customer_ids`, the customers are left out."""
        frames, sheets = {}, self.sheets
        if "campaigns" in sheets:
            frames["campaigns"] = check_campaigns(
                sheets["campaigns"], self.own("campaigns"), shop_ids.unique().tolist(), self.fees
            )
        for table, check, logged in [("shops", check_shops, shop_ids), ("customers", check_customers, customer_ids)]:
            if table in sheets and logged is not None:
                frames[table], key = check(sheets[table], self.own(table)), f"{table[:-1]}_id"
                frames[table][key] = as_logged(sheets[table], frames[table][key], logged)
                _note_unlisted(sheets[table], table, logged, frames[table][key])
        return frames

    def own(self, table: str) -> dict[str, str]:
        """The mapping is written for the log. The other tables take from it the headers that they have."""
        names, sheet = _SCHEMAS[table].synonyms, self.sheets[table]
        off = {name: "" for name in ("kind", "cap", "percent") if name in names and self.mapping.get(name) == ""}
        return off | {name: said for name, said in self.mapping.items() if name in names and find_column(sheet, said)}

    def findings(self) -> tuple[Finding, ...]:
        sheets = {self.kind: self.log.sheet} | self.sheets
        findings = [finding for table, sheet in sheets.items() for finding in sheet.findings(table)]
        if self.ignored:
            names = ", ".join(self.ignored[:20])
            findings.append(Finding("folder", f"Files not named as a table were ignored: {names}.", len(self.ignored)))
        return tuple(findings)


@contextmanager
def opened_market(
    path: Path, mapping: Mapping[str, str], conventions: Conventions, rows_named: int | None = None
) -> Iterator[MarketFiles]:
    schemas.check_names(mapping, _SCHEMAS.values())

    def known(table: str) -> set[str]:
        tables = [table] if table else ["visits", "offers"]
        return {key for each in tables for key in _SCHEMAS[each].keys} | set(map(header_key, mapping.values())) - {""}

    def from_files(table: str, files: list[Path]) -> Table:
        for file in files:
            read_stamp(file)  # refuses a table that a newer release prepared
        return read_table(files, known(table), conventions, rows_named)

    def from_worksheet(table: str, title: str) -> Table:
        return Table(read_pieces(path, known(table), conventions, title), conventions, rows_named)

    files, others = _table_files(path, conventions) if path.is_dir() else ({"": [path]}, [])
    readers: dict[str, Callable[[], Table]] = {table: partial(from_files, table, files[table]) for table in files}
    if titles := _worksheets(path):
        readers = {table: partial(from_worksheet, table, title) for table, title in titles.items()}
    kind = next(iter(readers))
    with readers.pop(kind)() as log:
        require_rows(log.sheet)
        if titles and (unread := [title for title in worksheet_titles(path) if title not in titles.values()]):
            log.sheet.note(f"Worksheets not named as a table were ignored: {listed(unread)}.")
        kind = kind or ("offers" if _holds_offers(log.sheet, mapping) else "visits")
        sheets = {table: read().whole() for table, read in readers.items()}
        market = MarketFiles(kind, log, mapping, sheets, [file.name for file in others])
        for name, header in mapping.items():
            if header and name not in _SCHEMAS[kind].synonyms and not any(name in market.own(each) for each in sheets):
                raise InputError(
                    f"The column mapping gives {header!r} for {name!r}, and no table with a {name} has that column. "
                    f"The columns of {kind} are {', '.join(_SCHEMAS[kind].synonyms)}. Correct the mapping."
                )
        if kind == "visits":
            market.reconciliation = check_visits(log, mapping)
        market.fees = DeliveryFees.of(conventions, log if kind == "visits" else None)
        yield market


def _worksheets(path: Path) -> dict[str, str]:
    """The worksheet of each table, in a workbook that is laid out like a folder."""
    titles = defaultdict(list)
    for title in worksheet_titles(path):
        titles[table_named(title)].append(title)
    if len(logs := titles["visits"] + titles["offers"]) > 1:
        raise InputError(f"{path} has both the worksheets {logs[0]!r} and {logs[1]!r}. Keep one of them.")
    tables = {table: titles[table][0] for table in _SCHEMAS if titles[table]}
    return tables if logs and len(tables) > 1 else {}


def _table_files(folder: Path, conventions: Conventions) -> tuple[dict[str, list[Path]], list[Path]]:
    """The log first."""
    tables, others = survey(folder, conventions.all_of("ignore"))
    others += [file for table in tables if table not in ("", *_SCHEMAS) for file in tables[table]]
    if not (logs := [tables[table][0].name for table in ("visits", "offers", "") if table in tables]):
        held = ", ".join(file.name for file in others[:10])
        raise InputError(
            f"{folder} has no visits, orders or offers table{f' (it holds {held})' if held else ''}. "
            "Name the log visits.csv, orders.xlsx, offers.parquet or the like, or give the file itself."
        )
    if len(logs) > 1:
        raise InputError(f"{folder} has both {logs[0]} and {logs[1]}. Keep one of them.")
    return {table: tables[table] for table in ("", *_SCHEMAS) if table in tables}, others


def _holds_offers(sheet: Sheet, mapping: Mapping[str, str]) -> bool:
    def has(table: str, name: str) -> bool:
        words = [mapping.get(name, name), *_SCHEMAS[table].synonyms[name]]
        return not keys.isdisjoint(map(header_key, words))

    keys = set(map(header_key, sheet.headers))
    if header_key(mapping.get("basket", "basket")) in keys:
        return False
    tier, outcome = has("offers", "threshold"), has("offers", "triggered")
    return (tier and outcome) if has("visits", "basket") else (tier or outcome)


def _note_unlisted(sheet: Sheet, table: str, logged: pd.Series, described: pd.Series) -> None:
    ids = logged.dropna().drop_duplicates()
    unlisted = ids[pd.Index(described).get_indexer(ids) < 0]
    if not unlisted.empty:
        sheet.note(f"{len(unlisted):,} of the log's {len(ids):,} {table} are not listed, such as {unlisted.min()!r}.")
