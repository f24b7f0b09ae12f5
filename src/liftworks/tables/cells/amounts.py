"""Numbers and money, with any decimal mark, grouping or currency sign."""

from decimal import ROUND_HALF_UP, Decimal, InvalidOperation

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from liftworks.conventions import remedy
from liftworks.errors import InputError
from liftworks.tables.sheets.sheet import Column

MAX_AMOUNT = 10**12  # up to here, a float64 holds every cent with digits to spare

# Text that is all prices cannot show whether its one odd byte is £ or Ł, ¥ or Ą.
_CURRENCY = r"[ŁĄ]|[A-Z]{0,3} ?\p{Sc}|[A-Z]{3}|(?i:eur|euros?|usd|gbp|kr|fr|rs|rp|rm|zł|kč|ft|lei)\.?|[R元円원]"
_FORMATTED = (
    rf"^(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+(]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)(?:[.,]-|\.)? ?(?P<after>{_CURRENCY})? ?(?P<close>[-)]?)$"
)
_WITH_POINT = r"(?:\d*|[1-9]\d{0,2}(?:[, ']\d{2,3})*[, ']\d{3})(?:\.\d+)?(?:[eE][-+]?\d+)?"
_WITH_COMMA = r"(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+)?"
_WHOLE_CURRENCIES = ["¥", "JPY", "円", "₩", "KRW", "원"]  # written without decimals, so a comma groups


def to_cents(amount: float | str) -> int:
    """An amount such as 49.9 or "49.90" in cents, halves rounded away from zero."""
    try:
        return int((Decimal(str(amount).strip()) * 100).quantize(Decimal(1), ROUND_HALF_UP))
    except (InvalidOperation, ValueError):
        raise InputError(f"{amount!r} is not an amount. Write it like 1234.50.") from None


def parse_money(column: Column) -> pd.Series:
    """A column of amounts as cents (Int64)."""
    if column.cells.dtype.kind == "O":
        percent = column.cells.astype("str").str.contains("%")
        column.refuse(percent, "is a percentage, where money is needed. Write the amount, like 5.00.")
    amounts = parse_numbers(column)
    column.refuse(amounts.abs() >= MAX_AMOUNT, f"is too large for an amount (the limit is {MAX_AMOUNT:,}). Correct it.")
    exact = amounts * 100
    cents = np.sign(exact) * np.floor(exact.abs() + 0.500001)  # the excess covers 1.005 being stored as 1.00499...
    rounded = (exact - cents).abs() > 0.02
    column.sheet.note(f"Amounts in {column.header!r} were rounded to the cent.", rounded)
    return cents.astype("Int64")


def parse_numbers(column: Column, *, small: bool = False) -> pd.Series:
    """A column of numbers as float64.

    One decimal mark must fit the whole column. `small` says that values stay under a thousand, so that the mark in
    1.234 can only be decimal.
    """
    if column.cells.dtype == "float64" or column.cells.isna().all():
        numbers = column.cells.astype("float64")
    else:
        numbers = column.without_null_words().per_value(lambda some: _numbers(some, small))
    column.refuse(np.isinf(numbers), "is not a finite number. Correct it, or leave the cell empty.")
    return numbers


def points_are_decimal(column: Column) -> bool:
    """Whether 1.234 in a feature is taken at its word. Programs write three decimals far oftener than thousands."""
    said = column.sheet.conventions.decimal if column.sheet.conventions else "auto"
    mark = column.sheet.decimal if said == "auto" else said
    return mark != "comma" and not column.cells.astype("str").str.contains(",").any()


def _numbers(column: Column, small: bool) -> pd.Series:
    cells = column.cells
    if cells.dtype.kind in "iuf":
        return _floats(cells.astype("str"))  # through text, so that a float32 0.1 is 0.1
    if cells.dtype != object:
        return _spelled(column, small)
    typed = cells.map(lambda cell: isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)).astype(bool)
    spelled = _spelled(column.holding(cells[~typed]), small)
    return pd.concat([cells[typed].astype("float64"), spelled]).reindex(cells.index)


def _spelled(column: Column, small: bool) -> pd.Series:
    text = column.cells.astype("str").str.strip()
    if text.str.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9][0-9]?)?").all():  # as most columns are, at a fraction of the cost
        return _floats(text)
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("[\u2212\u2013]", "-", regex=True).str.replace("\u2019", "'")
    percent = text.str.endswith("%")
    text = text.str.removesuffix("%").str.strip()
    text = text[text != ""]
    if text.empty:
        return pd.Series(np.nan, index=column.cells.index)
    matches = pc.extract_regex(pa.array(text), _FORMATTED)
    parts = pa.table({"": matches}).flatten().to_pandas().rename(columns=lambda name: name[1:]).set_axis(text.index)
    digits, signs = parts["digits"], parts["sign"] + parts["inner"] + parts["close"]
    point, comma = digits.str.fullmatch(_WITH_POINT), digits.str.fullmatch(_WITH_COMMA)
    readable = (point | comma) & signs.isin(["", "+", "-", "()"])
    column.refuse(~readable, "is not a number. Write it like 1234.50, or leave the cell empty.")

    currency = parts["before"] + parts["after"]
    named = currency[currency != ""]
    if not named.empty:
        first = named.iloc[0]
        column.refuse(named != first, f"is not in {first}, as row {named.index[0]} is. Convert to one currency.")
    if small:
        point, comma = point & ~digits.str.contains(","), comma & ~digits.str.contains(".", regex=False)
    elif named.isin(_WHOLE_CURRENCIES).any() and point.all():
        comma &= ~digits.str.contains(",")

    if _has_decimal_comma(column, digits, point, comma):
        digits = digits.str.replace("[. ']", "", regex=True).str.replace(",", ".")
    else:
        digits = digits.str.replace("[, ']", "", regex=True)
    numbers = _floats(digits) / np.where(percent[text.index], 100, 1)
    return numbers.mask(signs.isin(["-", "()"]), -numbers).reindex(column.cells.index)


def _has_decimal_comma(column: Column, digits: pd.Series, point: pd.Series, comma: pd.Series) -> bool:
    """Settle the decimal mark, from which values each one can read."""
    if point.all() and comma.all() and (marked := digits.str.contains("[.,]")).any():
        sheet = column.sheet
        if sheet.conventions and sheet.conventions.decimal != "auto":
            return sheet.conventions.decimal == "comma"
        if sheet.decimal != "auto":
            sheet.note(f"{column.header!r} was read with the decimal {sheet.decimal} of the file's other columns.")
            return sheet.decimal == "comma"
        rewrite = "the column with two decimals (1234.00 or 1.23) or without marks"
        answer = remedy(sheet.conventions, "decimal", ["point", "comma"], rewrite)
        column.refuse(marked, f"is ambiguous: the mark could be decimal, or group thousands. {answer}")
    if point.all() or comma.all():
        return not point.all()
    usual, mark = (point, "point") if point.sum() >= comma.sum() else (comma, "comma")
    column.refuse(~usual, f"does not fit the decimal {mark} of the other rows. Write the whole column one way.")
    return False


def _floats(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), index=text.index)
