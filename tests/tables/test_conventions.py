from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.tables import Conventions, read_dataset, read_menus, read_offers
from liftworks.tables.cells.features import numbers_in
from liftworks.tables.clicks import read_users


@pytest.mark.parametrize(("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")])
def test_the_user_settles_day_and_month(save, rows, order, day):
    path = save("date,basket\n01-02-03,5\n")
    with pytest.raises(InputError, match=f"row 2.*--dates {order}.*the parameter 'dates'"):
        read_dataset(path)
    assert rows(read_dataset(path, dates=order).visits, "date") == [(day,)]


@pytest.mark.parametrize(("mark", "cents"), [("point", 125), ("comma", 125000)])
def test_the_user_settles_the_decimal_mark(save, mark, cents):
    path = save("date,basket\n2026-03-02,1.250\n")
    with pytest.raises(InputError, match=f"row 2.*--decimal {mark}"):
        read_dataset(path)
    assert read_dataset(path, decimal=mark).visits["basket"].tolist() == [cents]


def test_answers_never_overrule_a_column_that_is_clear(save, rows):
    dataset = read_dataset(save("date,basket\n03/13/2026,5.50\n"), dates="dmy", decimal="comma")
    assert rows(dataset.visits, "date", "basket") == [("2026-03-13", 550)]


def test_offers_to_score_take_a_mapping_and_answers(save, rows):
    path = save("Sent,shop_id,customer_id,threshold,discount\n01/02/2026,a,c,1.200,50\n")
    _, offers = read_offers(path, {"date": "Sent"}, Conventions(dates="dmy", decimal="comma"))
    assert rows(offers, "date", "threshold") == [("2026-02-01", 120000)]


def test_no_option_is_named_where_there_is_none(save):
    with pytest.raises(InputError, match="is ambiguous") as refusal:
        read_menus(save("shop_id,threshold,discount\na,1.200,50\n"))
    assert "--decimal" not in str(refusal.value)


def test_other_columns_settle_the_decimal_mark(save, tmp_path):
    log = 'date,basket,tax\n2026-03-02,"1,250",0.50\n'
    assert read_dataset(save(log)).visits["basket"].tolist() == [125000]
    users = read_users(save("id;income;share\nu1;34.361;0,5\nu2;950;0,25\n", "users.csv"), tmp_path)
    assert numbers_in(users.features.column("income")).tolist() == [34361, 950]
    with pytest.raises(InputError, match="is ambiguous"):  # a version number, against the separator's hint
        read_dataset(save("date;basket;app\n2026-03-02;1.250;2.1\n"))


SPELLINGS = {
    "iso": lambda moment: moment.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "offset": lambda moment: moment.astimezone(timezone(timedelta(hours=5.5))).strftime("%Y-%m-%d %H:%M:%S %z"),
    "hours": lambda moment: moment.astimezone(timezone(timedelta(hours=-3))).strftime("%Y-%m-%d %H:%M:%S-03"),
    "twelve hours": lambda moment: moment.strftime("%b %d, %Y %I:%M %p UTC"),
    "unix": lambda moment: int(moment.timestamp()),
    "microseconds": lambda moment: int(moment.timestamp()) * 10**6,
}


def test_times_are_brought_to_the_shops_zone(tmp_path):
    moments = [datetime(2026, 3, 7, 0, 30, tzinfo=UTC) + timedelta(hours=hours) for hours in range(60)]  # clocks change
    days = [moment.astimezone(ZoneInfo("America/Los_Angeles")).date() for moment in moments]
    tables = {name: {"date": list(map(spell, moments))} for name, spell in SPELLINGS.items()}
    tables["typed"] = {"date": moments}
    tables["header"] = {"Date (UTC)": [moment.strftime("%Y-%m-%d %H:%M") for moment in moments]}
    for name, table in tables.items():
        pd.DataFrame(table).assign(basket=range(1, 61)).to_parquet(tmp_path / "log.parquet")
        visits = read_dataset(tmp_path / "log.parquet", time_zone="America/Los_Angeles").visits
        assert visits.sort_values("basket")["date"].dt.date.tolist() == days, name


def test_times_without_a_zone_stay_and_moved_rows_are_reported(save, rows, found):
    path = save("date,basket\n2026-03-02 23:30,1\n2026-03-02T23:30:00Z,2\n2026-03-02,3\n")
    dataset = read_dataset(path, time_zone="Asia/Tokyo")
    assert rows(dataset.visits, "date", "basket") == [("2026-03-02", 100), ("2026-03-02", 300), ("2026-03-03", 200)]
    assert found(dataset, "another day") == (3,)
    assert found(read_dataset(path), "--time-zone") == ()


def test_wrong_answers_are_refused():
    with pytest.raises(InputError, match=r"'tokyo'.*like Asia/Tokyo"):
        Conventions(time_zone="tokyo")
    with pytest.raises(InputError, match="must be auto, dmy"):
        Conventions(dates="european")
