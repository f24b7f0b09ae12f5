"""A log of visits to a `ShopLog`: in pieces if it is long and plain, and otherwise whole, as for any other job."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.labels import parse_customer_ids, plainly_spelt
from liftworks.tables.cells.short_cuts import ids_of, may_be_words
from liftworks.tables.cells.spellings import as_logged
from liftworks.tables.conventions import Conventions
from liftworks.tables.layout import SIMULATED, survey
from liftworks.tables.market import schemas
from liftworks.tables.market.campaigns import check_campaigns
from liftworks.tables.market.exports import read_lines
from liftworks.tables.market.folder import read_dataset
from liftworks.tables.market.prepared import read_stamp
from liftworks.tables.market.profiles import check_shops
from liftworks.tables.market.visits import check_visits
from liftworks.tables.sheets.clutter import without_totals
from liftworks.tables.sheets.formats import read_sheet
from liftworks.tables.sheets.headers import Matched, find_column, header_key, match_columns
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.trials.id_keys import NO_ID, keys_of
from liftworks.tables.trials.long_tables import LongTable, first_sheet
from liftworks.tables.trials.order_lines import OrderLines
from liftworks.tables.trials.shop_log import ShopLog, slim

LONG_BYTES = 1 << 22
_REHEARSED_ROWS = 5000
_NAMES = {*schemas.VISITS.synonyms, *schemas.CAMPAIGNS.synonyms, *schemas.SHOPS.synonyms}
_IDS = ("customer_id", "order_id")


def read_shop_log(path: Path, mapping: Mapping[str, str], conventions: Conventions | None = None) -> ShopLog:
    """The arguments are as for `read_dataset`."""
    conventions = conventions or Conventions()
    tables = survey(path)[0] if path.is_dir() else {"visits": [path]}
    usual = "visits" in tables and "offers" not in tables and all(len(files) == 1 for files in tables.values())
    if not (usual and _suits_pieces(file := tables["visits"][0], mapping, conventions)):
        return ShopLog.of(read_dataset(path, mapping, **vars(conventions)))

    pieces = _Pieces(file, mapping, conventions)
    for sheet in pieces.table:
        pieces.add(sheet)
    visits = pieces.visits()
    findings, frames = pieces.table.findings("visits"), {name: schemas.empty(name) for name in ("campaigns", "shops")}
    for name, schema in [("campaigns", schemas.CAMPAIGNS), ("shops", schemas.SHOPS)]:
        if name in tables:
            sheet = read_sheet(tables[name][0], schema.keys | set(map(header_key, mapping.values())))
            sheet = replace(sheet, conventions=conventions)
            own = {ours: header for ours, header in mapping.items() if find_column(sheet, header)}
            frame = check_shops(sheet, own) if name == "shops" else check_campaigns(sheet, own, pieces.shop_ids)
            if name == "shops":
                frame["shop_id"] = as_logged(sheet, frame["shop_id"], pd.Series(pieces.shop_ids))
            frames[name] = schemas.canonical(name, frame)
            findings += sheet.findings(name)
    simulated = (file.parent / SIMULATED).is_file()
    return ShopLog(visits, pieces.shop_ids, **frames, findings=tuple(findings), simulated=simulated)


def _suits_pieces(file: Path, mapping: Mapping[str, str], conventions: Conventions) -> bool:
    """Whether the log is long, and its first rows read the same both ways, as those of an export with habits do not."""
    if not file.is_file() or file.stat().st_size < LONG_BYTES or file.suffix.lower() == ".xlsx":
        return False
    read_stamp(file)  # refuses a table that a newer release prepared
    pieces, sheet = _Pieces(file, mapping, conventions), first_sheet(file, _known(mapping))
    sheet = replace(sheet, cells=sheet.cells.head(_REHEARSED_ROWS), conventions=conventions)
    # Rows far down could hide these habits: offers, Square's shares of a discount, and a status on first lines only.
    if find_column(sheet, "triggered") or find_column(sheet, "Net Sales") or not mapping.keys() <= _NAMES:
        return False
    try:
        columns = pieces.with_days(sheet)
        if "status" in columns and "order_id" in columns and columns["status"].cells.hasnans:
            return False
        careful = check_visits(columns.sheet, mapping)
        pieces.add(sheet)
        quick = pieces.visits()
    except InputError:
        return False
    expected, names = slim(careful, pieces.shop_ids.get_indexer(careful["shop_id"])), list(quick)
    return expected[names].sort_values(names, ignore_index=True).equals(quick.sort_values(names, ignore_index=True))


class _Pieces:
    """Hands each sheet to `read_lines` with its dates and money parsed already, and its ids taken out as keys."""

    def __init__(self, path: Path, mapping: Mapping[str, str], conventions: Conventions) -> None:
        self.table, self.shop_ids = LongTable(path, _known(mapping), conventions), pd.Index([], dtype="str")
        self._mapping, self._lines, self._basket_header = mapping, OrderLines(), ""

    def with_days(self, sheet: Sheet) -> Matched:
        columns = match_columns(replace(sheet, notes=[]), schemas.VISITS, self._mapping)
        columns.require("date")
        columns = _with(Matched(sheet, columns.headers), date=self.table.dates_in(columns["date"]))
        columns = without_totals(columns, "date")
        dates = columns["date"]
        few = dates.cells.dtype == "str" and not self.table.has_zone  # since their times were cut off
        days = dates.per_value(self.table.days) if few else self.table.days(dates)
        return _with(columns, date=dates.required(days, "a date"))

    def add(self, sheet: Sheet) -> None:
        columns = self.with_days(sheet)
        self._basket_header = (
            "" if "price" in self._mapping and "basket" not in self._mapping else columns["basket"].header
        )
        money = {name: self.table.numbers(columns[name]) for name in ("basket", "discount_paid") if name in columns}
        blank = {name: np.nan for name in _IDS if name in columns}
        lines = read_lines(_with(columns, **money, **blank).sheet, self._mapping)
        places, shop_ids = pd.factorize(lines["shop_id"])
        visits = slim(lines, self._numbers_of(shop_ids)[places])

        kept = {name: columns[name].holding(columns[name].cells.loc[lines.index]) for name in _IDS}
        keys = {name.removesuffix("_id"): _keys(kept[name], name) for name in _IDS}
        self._lines.add(visits.assign(**keys), lines.index)

    def _numbers_of(self, shop_ids: pd.Index) -> np.ndarray:
        """A shop keeps the spelling that it had in its first piece."""
        known, given = (pd.Index(plainly_spelt(ids.to_series())) for ids in (self.shop_ids, shop_ids))
        new = known.get_indexer(given) < 0
        self.shop_ids = self.shop_ids.append(shop_ids[new])
        return known.append(given[new]).get_indexer(given)

    def visits(self) -> pd.DataFrame:
        whole = Sheet(self.table.path, pd.DataFrame())
        visits = self._lines.visits(whole, self._basket_header)
        self.table.keep_notes(whole)
        return visits


def _keys(column: Column, name: str) -> np.ndarray:
    ids = ids_of(column)
    keys = keys_of(ids)
    if (wordy := may_be_words(ids)).any():
        some = column.holding(ids[wordy])
        found = parse_customer_ids(some) if name == "customer_id" else some.without_null_words().cells
        keys[np.flatnonzero(wordy)[found.isna()]] = NO_ID
    return keys


def _with(columns: Matched, **cells: object) -> Matched:
    changed = columns.sheet.cells.copy(deep=False)
    for name, values in cells.items():
        changed[columns.headers[name]] = values
    return Matched(replace(columns.sheet, cells=changed), columns.headers)


def _known(mapping: Mapping[str, str]) -> frozenset[str]:
    return schemas.VISITS.keys | set(map(header_key, mapping.values()))
