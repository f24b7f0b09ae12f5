"""What is known of each shop and each customer."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from liftworks.tables.cells.amounts import parse_numbers
from liftworks.tables.cells.labels import as_text, parse_customer_ids, parse_ids, parse_names
from liftworks.tables.market import schemas
from liftworks.tables.sheets.headers import MatchedColumns, match_columns
from liftworks.tables.sheets.sheet import Column, Sheet

_GENDERS = {
    **dict.fromkeys(["f", "female", "woman", "women", "w", "weiblich", "femme", "mujer", "女"], "female"),
    **dict.fromkeys(["m", "male", "man", "men", "männlich", "homme", "hombre", "男"], "male"),
    **dict.fromkeys(["x", "d", "o", "divers", "non-binary", "nonbinary"], "other"),
}
_UNSTATED = ["u", "?", "unknown", "unspecified", "not specified", "prefer not to say"]
_OPEN_BAND = 5  # years: bands are usually ten wide, so `65+` is 70 and `under 25` is 20
_OLDEST = 120


def check_shops(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    columns = match_columns(sheet, schemas.SHOPS, mapping)
    columns.require("shop_id")
    key = columns["shop_id"]
    shops = {
        "shop_id": key.required(parse_ids(key), "a shop id"),
        "category": parse_names(columns["category"].without_null_words()),
        "margin": _margins(columns["margin"].without_null_words()),
    }
    return _one_row_each(key, pd.DataFrame(shops | _place(columns)))


def check_customers(sheet: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    columns = match_columns(sheet, schemas.CUSTOMERS, mapping)
    columns.require("customer_id")
    key = columns["customer_id"]
    gender = parse_names(columns["gender"].without_null_words()).str.lower()
    customers = pd.DataFrame(
        {
            "customer_id": parse_customer_ids(key),
            "age": _ages(columns["age"].without_null_words()),
            "gender": gender.mask(gender.isin(_UNSTATED)).replace(_GENDERS),
            **_place(columns),
        }
    )
    nameless = customers["customer_id"].isna()
    sheet.note("Rows without a customer id were dropped.", nameless)
    return _one_row_each(key, customers[~nameless])


def _one_row_each(key: Column, frame: pd.DataFrame) -> pd.DataFrame:
    """Drop repeated rows, and refuse rows that disagree about one id, which is the frame's first column."""
    ids = frame.iloc[:, 0]
    if ids.is_unique:
        return frame
    repeated = frame.duplicated()
    conflict = ids.duplicated() & ~repeated
    earlier = (ids == ids[conflict.idxmax()]).idxmax()
    key.refuse(conflict, f"is also in row {earlier}, with other values. Keep one row for each id.")
    key.sheet.note("Repeated rows were dropped.", repeated)
    return frame[~repeated]


def _place(columns: MatchedColumns) -> dict[str, pd.Series]:
    place = {"city": parse_names(columns["city"].without_null_words())}
    for name, bound in [("lat", 90), ("lon", 180)]:
        place[name] = parse_numbers(columns[name], small=True)
        columns[name].refuse(
            place[name].abs() > bound,
            f"is outside -{bound} to {bound} degrees. Check that lat and lon are not swapped.",
        )
    return place


def _margins(column: Column) -> pd.Series:
    text = as_text(column.cells)
    numbers = parse_numbers(column.holding(text.str.removesuffix("%")), small=True)
    # Under the header `Margin (%)`, a bare 25 is a percentage; but Excel stores a cell that shows 25% as 0.25.
    percent = text.str.endswith("%") | ("%" in column.header and bool((numbers > 1).any()))
    column.refuse(~percent & (numbers >= 1), "is ambiguous as a margin. Write a share like 0.25, or 25%.")
    margins = numbers.mask(percent, numbers / 100).round(10)
    column.refuse((margins < 0) | (margins > 1), "is not between 0% and 100%. Write a share like 0.25, or 25%.")
    return margins


def _ages(column: Column) -> pd.Series:
    def parse(some: Column) -> pd.Series:
        text = as_text(some.cells).str.lower()
        text = text.mask(text.isin(_UNSTATED))
        ages = text.map(_age, na_action="ignore").astype("float64")
        some.refuse(text.notna() & ages.isna(), "is not an age. Write a number, or a band like 25-34 or 65+.")
        return ages

    ages = column.per_value(parse)
    unlikely = (ages <= 0) | (ages > _OLDEST)
    column.sheet.note(f"Ages outside 1 to {_OLDEST} were read as unknown.", unlikely)
    return ages.mask(unlikely)


def _age(text: str) -> float:
    text = re.sub(r"years?( old)?|yrs?|aged?|\s", "", text)
    if re.fullmatch(r"-?\d+([.,]\d+)?", text):
        return float(text.replace(",", "."))
    if band := re.fullmatch(r"(\d+)(?:[-\u2013\u2014~]|to)(\d+)", text):
        return (int(band[1]) + int(band[2])) / 2
    if above := re.fullmatch(r"(?:>=?|≥|over|above)(\d+)|(\d+)(?:\+|s|plus|(?:and|or)(?:over|older|above|up))", text):
        return int(above[1] or above[2]) + _OPEN_BAND
    if below := re.fullmatch(r"(?:<=?|≤|under|below)(\d+)|(\d+)(?:and|or)(?:under|younger)", text):
        return int(below[1] or below[2]) - _OPEN_BAND
    return np.nan
