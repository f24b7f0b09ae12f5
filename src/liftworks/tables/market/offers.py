"""Coupon logs: which tier was shown to whom, and whether it was used."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers, points_are_decimal
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.features import CODE
from liftworks.tables.cells.labels import parse_customer_ids, parse_flags, parse_ids, parse_text
from liftworks.tables.cells.similar_ids import merge_lookalike_ids
from liftworks.tables.layout import files_of
from liftworks.tables.market import schemas
from liftworks.tables.market.tier_cells import parse_amounts_off
from liftworks.tables.sheets.formats import require_rows
from liftworks.tables.sheets.headers import MatchedColumns, header_key, is_unnamed, match_columns
from liftworks.tables.sheets.junk_rows import without_totals
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet
from liftworks.tables.sheets.table import read_sheet
from liftworks.tables.sources import opened_data

_PLAIN = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9][0-9]?)?"


def read_offers(
    path: Path | str, columns: Mapping[str, str] | None = None, conventions: Conventions | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Offers to score: the file's rows as they were, and the same rows checked, without `triggered`."""
    with opened_data(path, columns or {}, conventions or Conventions()) as (file, mapping, conventions):
        schemas.check_names(mapping, [schemas.OFFERS])
        known = schemas.OFFERS.keys | set(map(header_key, mapping.values()))
        sheet = read_sheet(files_of(file, "offers", conventions), known, conventions)
        offers = _shown(match_columns(sheet, schemas.OFFERS, mapping))
    return sheet.cells.loc[offers.index].reset_index(drop=True), offers.reset_index(drop=True)


def offers_in(frame: pd.DataFrame) -> pd.DataFrame:
    """Offers to score that come as a frame, checked as a file's would be. Without a customer, each is a guest's."""
    cells = frame if "customer_id" in frame else frame.assign(customer_id=None)
    cells = cells.astype({name: "str" for name, kind in cells.dtypes.items() if kind.kind == "O"})
    sheet = Sheet(Path("request"), cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), header_is_row=False)
    return _shown(match_columns(sheet, schemas.OFFERS)).reset_index(drop=True)


def check_offers(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    """The offers in a sheet, with their outcomes."""
    columns = match_columns(sheet, schemas.OFFERS, mapping)
    columns.require(*schemas.OFFERS.synonyms)
    offers = _shown(columns)
    triggered = columns["triggered"].holding(columns["triggered"].cells.loc[offers.index])
    words = {name: merge_lookalike_ids(sheet, offers[name]) for name in offers if offers[name].dtype == "str"}
    return offers.assign(**words).assign(triggered=triggered.required(parse_flags(triggered), "1 or 0"))


def _shown(columns: MatchedColumns) -> pd.DataFrame:
    columns.require("date", "shop_id", "customer_id", "threshold", "discount")
    columns = without_totals(columns, "date")
    sheet = columns.sheet
    require_rows(sheet)
    extra = columns.spare
    if clashes := [header for header in extra if header in schemas.OFFERS.synonyms]:
        raise InputError(f"{sheet.path} has a column {clashes[0]!r}, and the mapping names another. Rename it.")
    return pd.DataFrame(
        {
            "date": columns["date"].required(parse_days(columns["date"]), "a date"),
            "shop_id": columns["shop_id"].required(parse_ids(columns["shop_id"]), "a shop id"),
            "customer_id": parse_customer_ids(columns["customer_id"]),
            **parse_amounts_off(columns),
            # A column without a header is a saved index, which would leak the order of the rows.
            **{header: _feature(sheet.column(header)) for header in extra if not is_unnamed(header)},
        }
    )


def _feature(column: Column) -> pd.Series:
    """Numbers where the column holds nothing else, and text otherwise."""
    if column.cells.dtype == "str" and column.cells.dropna().str.fullmatch(_PLAIN).all() and column.cells.count():
        return column.cells.astype("float64")  # as most columns are, at a fraction of the cost
    text = None if column.cells.dtype.kind in "iuf" else parse_text(column)
    endless = np.isinf(column.cells.astype("float64")) if text is None else text.str.fullmatch(r"(?i)-?inf(inity)?")
    column.sheet.note(f"Infinite values in {column.header!r} were read as empty.", endless)
    finite = column.holding(column.cells.mask(endless)) if endless.any() else column
    if text is None:
        return parse_numbers(finite)

    values = text[~endless].dropna().drop_duplicates().str.normalize("NFKC")
    values = values[~values.str.lower().isin(NULL_WORDS)]
    if values.str.fullmatch(CODE).any() or values.str.contains(r"^\W*\d").mean() < 0.5:
        return text
    try:
        return parse_numbers(finite, small=points_are_decimal(column.holding(values)))
    except InputError as error:
        column.sheet.note(f"The feature {column.header!r} was read as text. If it is a number: {error}")
        return text
