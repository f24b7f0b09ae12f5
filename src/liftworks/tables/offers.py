"""Coupon logs: which tier was shown to whom, and whether it was used."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables import schemas
from liftworks.tables.amounts import parse_numbers
from liftworks.tables.campaigns import parse_tiers
from liftworks.tables.dates import parse_days
from liftworks.tables.formats import read_sheet, require_rows
from liftworks.tables.headers import Matched, match_columns
from liftworks.tables.labels import parse_customer_ids, parse_flags, parse_ids, parse_text
from liftworks.tables.sheet import NULL_WORDS, Column, Sheet


def read_offers(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Offers to score: the file's rows as they were, and the same rows checked, without `triggered`."""
    sheet = read_sheet(Path(path), schemas.OFFERS.keys)
    offers = _shown(match_columns(sheet, schemas.OFFERS))
    return sheet.cells.reset_index(drop=True), offers.reset_index(drop=True)


def check_offers(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    """The offers in a sheet, with their outcomes."""
    columns = match_columns(sheet, schemas.OFFERS, mapping)
    columns.require(*schemas.OFFERS.synonyms)
    triggered = columns["triggered"]
    return _shown(columns).assign(triggered=triggered.required(parse_flags(triggered), "1 or 0"))


def _shown(columns: Matched) -> pd.DataFrame:
    sheet = columns.sheet
    columns.require("date", "shop_id", "customer_id", "threshold", "discount")
    require_rows(sheet)
    extra = [header for header in sheet.headers if header not in columns.headers.values()]
    if clashes := [header for header in extra if header in schemas.OFFERS.synonyms]:
        raise InputError(f"{sheet.path} has a column {clashes[0]!r}, and the mapping names another. Rename it.")
    return pd.DataFrame(
        {
            "date": columns["date"].required(parse_days(columns["date"]), "a date"),
            "shop_id": columns["shop_id"].required(parse_ids(columns["shop_id"]), "a shop id"),
            "customer_id": parse_customer_ids(columns["customer_id"]),
            **parse_tiers(columns),
            # A column without a header is a saved index, which would leak the order of the rows.
            **{header: _feature(sheet.column(header)) for header in extra if not header.startswith("(column ")},
        }
    )


def _feature(column: Column) -> pd.Series:
    """Numbers where the column holds them, else text. A few words among numbers are a mistake, and are refused."""
    if column.cells.dtype.kind in "iuf":
        return parse_numbers(column)
    text = parse_text(column)
    values = text.dropna().drop_duplicates()
    values = values[~values.str.lower().isin(NULL_WORDS)]
    numeric = values.str.fullmatch(r"[-+]?\p{Sc}?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?(?: ?\p{Sc})?")
    codes = values.str.fullmatch(r"0\d+|\d{16,}")
    if codes.any() or numeric.sum() < 0.9 * len(values):
        return text
    return parse_numbers(column, small=not values.str.contains(",").any())
