"""Columns that a model learns from. Each holds numbers or categories, and any cell may be empty."""

import re

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.cells.amounts import parse_numbers, points_are_decimal
from liftworks.tables.cells.labels import as_text, parse_text
from liftworks.tables.sheets.sheet import NULL_WORDS, Column

PLAIN_NUMBER = r"[-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?"

_NO_NUMBER = NULL_WORDS | {"?", ".", "unknown", "missing", "inf", "-inf", "+inf", "infinity", "-infinity"}
_TRUTHS = {"true": "1", "false": "0"}
CODE = r"0\d+|\d{16,}"  # postcodes and long ids
_NAMES_A_CODE = re.compile(r"(?:^|[\W_])(?i:id|code|zip|zipcode|postcode)$|[a-z]I[Dd]$")
_MANY_VALUES = 20


def holds_numbers(column: Column) -> bool:
    """Whether a column is one of quantities. A few words among many numbers are refused as likely slips."""
    if _NAMES_A_CODE.search(column.header):
        return False
    if column.cells.dtype.kind in "iuf":
        return bool((column.cells.dropna().astype("float64").replace([np.inf, -np.inf], 0).abs() < 1e15).all())
    text = _as_digits(column.cells.dropna().drop_duplicates()).dropna()
    if text.str.fullmatch(CODE).any() or text.str.contains(r"^\W*\d").mean() < 0.5:
        return False
    try:
        numbers_in(column.holding(text))
    except InputError as error:
        if len(text) < _MANY_VALUES or text.str.fullmatch(PLAIN_NUMBER).mean() < 0.9:
            return False
        raise InputError(f"{error} If the column holds categories, name it in --categorical.") from None
    return True


def numbers_in(column: Column) -> pd.Series:
    """As float64. True is 1, and words for an unknown or endless value are empty."""
    if column.cells.dtype.kind in "iufb":
        numbers = column.cells.astype("float64")
        return numbers.mask(np.isinf(numbers))

    def parse(some: Column) -> pd.Series:
        small = points_are_decimal(some)
        if small and some.cells.dtype == "str" and some.cells.str.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]+)?").all():
            return some.cells.astype("float64")  # as most columns are, at a fraction of the cost
        return parse_numbers(some.holding(_as_digits(some.cells)), small=small)

    return column.per_value(parse).astype("float64")


def categories_in(column: Column) -> pd.Series:
    """As text, spelled alike whichever program saved it: 17.0 is 17, and TRUE is true."""

    def parse(some: Column) -> pd.Series:
        text = parse_text(some).str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
        lower = text.str.lower()
        return text.mask(lower.isin(_TRUTHS), lower).mask(lower.isin(NULL_WORDS - {"na", "none"}))

    return column.per_value(parse).astype("str")


def _as_digits(cells: pd.Series) -> pd.Series:
    text = as_text(cells)
    lower = text.str.lower()
    return text.mask(lower.isin(_TRUTHS), lower.map(_TRUTHS)).mask(lower.isin(_NO_NUMBER))
