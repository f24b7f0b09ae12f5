from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.errors import InputError
from liftworks.tables import to_cents
from liftworks.tables.cells.amounts import parse_money
from liftworks.tables.cells.dates import parse_days
from liftworks.tables.cells.labels import parse_customer_ids, parse_flags, parse_ids
from liftworks.tables.sheets.sheet import Sheet

quick = settings(max_examples=30)


def column(*cells, dtype=None):
    frame = pd.DataFrame({"x": pd.Series(cells, index=range(2, len(cells) + 2), dtype=dtype)})
    return Sheet(Path("f.csv"), frame).column("x")


@pytest.mark.parametrize(
    ("text", "cents"),
    [
        ("49.9", 4990),
        ("49,90", 4990),
        (".5", 50),
        ("1.234,50 €", 123450),
        ("$1,200.00", 120000),
        ("1\u202f234,50\u00a0zł", 123450),
        ("CHF 1\u2019234.50", 123450),
        ("₹1,23,456.00", 12345600),
        ("R$ 12,30", 1230),
        ("¥1,200", 120000),
        ("1.234.567", 123456700),
        ("12,-", 1200),
        ("1.5e2", 15000),
        ("-$1.00", -100),
        ("$-1.00", -100),
        ("($1.00)", -100),
        ("1.00-", -100),
        ("\u22123,50", -350),
    ],
)
def test_amounts_as_people_write_them(text, cents):
    assert parse_money(column(text)).tolist() == [cents]


@quick
@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_every_cent_survives_any_marks(amounts, marks):
    spelled = [f"{'-' * (cents < 0)}{abs(cents) // 100:,}.{abs(cents) % 100:02}" for cents in amounts]
    assert parse_money(column(*(text.translate(str.maketrans(",.", marks)) for text in spelled))).tolist() == amounts
    assert parse_money(column(*(cents / 100 for cents in amounts))).tolist() == amounts
    assert [to_cents(cents / 100) for cents in amounts] == amounts


def test_other_rows_settle_a_mark():
    assert parse_money(column("1.234", "5,50")).tolist() == [123400, 550]
    assert parse_money(column("1,234", "5.50")).tolist() == [123400, 550]


def test_fractions_of_a_cent_are_rounded_and_reported():
    amounts = column("1.005", "2.50", "0.30000000000000004")
    assert parse_money(amounts).tolist() == [101, 250, 30]
    assert [finding.rows for finding in amounts.sheet.findings("t")] == [(2,)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "5", "ten"], "f.csv, row 4, column 'x': 'ten' is not a number"),
        (["12", "1.234"], "row 3.*'1.234' is ambiguous"),
        (["1.50", "2.50", "3,50"], "row 4.*does not fit the decimal point"),
        (["$1.50", "€2.50"], r"row 3.*is not in \$"),
        (["1.2.3"], "not a number"),
        (["12k"], "not a number"),
        (["--5"], "not a number"),
        (["1e15"], "too large"),
        ([float("inf")], "not a finite number"),
    ],
)
def test_bad_amounts_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse_money(column(*cells))


def test_to_cents():
    assert [to_cents(amount) for amount in (0.1 + 0.2, 1.005, "50", -2.5)] == [30, 101, 5000, -250]
    for amount in ("five", float("nan"), float("inf")):
        with pytest.raises(InputError, match="not an amount"):
            to_cents(amount)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-13",
        "2026/3/13",
        "20260313",
        "13.03.2026",
        "13/3/26",
        "03/13/2026 11:59 PM",
        "13-Mar-26",
        "Friday, March 13th, 2026",
        "13. März 2026",
        "2026年3月13日",
        "2026-03-13T23:59:59.999-08:00",
        "2026-03-13 00:10:00 +0900",
        "Fri, 13 Mar 2026 23:00:00 GMT",
        "Fri Mar 13 23:00:00 PST 2026",
        "46094",  # Excel's count of days
        "1773403200",  # Unix time
    ],
)
def test_the_day_is_the_one_written(text):
    assert parse_days(column(text)).tolist() == [pd.Timestamp("2026-03-13")]


@quick
@given(st.lists(st.dates(date(2000, 1, 1), date(2060, 1, 1)), min_size=1), st.sampled_from(["%d/%m/%Y", "%m/%d/%y"]))
def test_dates_are_read_right_or_refused(days, pattern):
    dates = column(*(day.strftime(pattern) for day in days))
    if any(day.day > 12 for day in days) or all(day.day == day.month for day in days):
        assert parse_days(dates).dt.date.tolist() == days
    else:
        with pytest.raises(InputError, match="day first or month first"):
            parse_days(dates)


def test_zoned_timestamps_keep_their_own_day_and_utc_is_reported():
    late = pd.Timestamp("2026-03-13 23:30", tz="America/Los_Angeles")
    assert parse_days(column(late)).tolist() == [pd.Timestamp("2026-03-13")]
    in_utc = column("2026-03-14T06:30:00Z")
    parse_days(in_utc)
    assert "UTC days" in in_utc.sheet.findings("t")[0].message


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2026-02-30"], "'2026-02-30' is not a date"),
        (["soon"], "not a date"),
        (["17"], "not a date"),
        (["13/01/2026", "14/01/2026", "01/15/2026"], "row 4.*is not day first"),
    ],
)
def test_bad_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse_days(column(*cells))


def test_ids_stay_as_written():
    ids = ["007", "NA", "null", "1e5", "1.0", "9007199254740993001"]
    assert parse_ids(column(*ids)).tolist() == ids
    assert parse_ids(column(7.0, 12.0)).tolist() == ["7", "12"]
    assert parse_ids(column(" a ", '="007"')).tolist() == ["a", "007"]


@pytest.mark.parametrize("rounded", ["9.0072E+18", 9.007199254740993e18])
def test_ids_that_lost_digits_are_refused(rounded):
    with pytest.raises(InputError, match="formatted as text"):
        parse_ids(column(rounded))


def test_guests_have_no_id():
    assert parse_customer_ids(column("Guest", "NULL", " ", None, "NA")).isna().tolist() == [True] * 4 + [False]
    assert parse_customer_ids(column("17.0", None)).dropna().tolist() == ["17"]


def test_flags():
    assert parse_flags(column("TRUE", "no", "1", "0.0")).tolist() == [1, 0, 1, 0]
    with pytest.raises(InputError, match="'2' is neither"):
        parse_flags(column("2"))
