"""Logs that are read in pieces give what the careful reader makes of the whole."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from ab.made_up import saved

from liftworks.errors import InputError
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables import Conventions, read_dataset
from liftworks.tables.market.spells import discounts_due, spells
from liftworks.tables.sheets.streaming import stream_sheet
from liftworks.tables.trials import long_tables, long_visits
from liftworks.tables.trials.id_keys import NO_ID, keys_of, numbered
from liftworks.tables.trials.shop_log import ShopLog


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(long_tables, "stream_sheet", lambda path, known, **_: stream_sheet(path, known, 12_000))
    monkeypatch.setattr(long_visits, "LONG_BYTES", 0)


def order_lines(count=600):
    """Three lines an order, with its discount on each. The first days are all up to the twelfth of their month."""
    rng, order = np.random.default_rng(0), np.arange(count) // 3
    return pd.DataFrame(
        {
            "date": pd.Timestamp("2026-03-01 09:30") + pd.to_timedelta(order * 2, unit="h"),
            "shop_id": [f"shop {n % 5}" for n in order],
            "customer_id": np.array(["guest", None, *(f"c{n}" for n in range(30))])[order * 7 % 32],
            "basket": rng.integers(100, 3000, count) / 100,
            "discount_paid": order % 4 * 0.5,
            "order_id": [f"A-{n}" for n in order],
        }
    )


def with_refunds(lines):
    later = lines[::40].assign(date=pd.Timestamp("2026-03-25"), discount_paid=np.nan)
    back = later.assign(basket=np.resize([-1, -500], len(later)))
    return pd.concat([lines, back, back[:1].assign(order_id="none such"), back[:1].assign(order_id=None)])


def visits_of(log):
    visits = log.visits.assign(shop=log.shop_ids[log.visits["shop"]]).sort_index(axis="columns")
    return visits.sort_values(list(visits), ignore_index=True)


HABITS = {
    "lines scattered, with refunds": lambda lines: with_refunds(lines).sample(frac=1, random_state=0),
    "one line's discount differs": lambda lines: lines.assign(
        discount_paid=lines["discount_paid"] + (lines.index == 590)
    ),
    "tills restart their numbers": lambda lines: lines.assign(order_id=lines.index // 3 % 15),
    "orders cross midnight": lambda lines: lines.assign(date=lines["date"] + pd.to_timedelta(lines.index % 3, "h")),
    "visits, day first, and a total": lambda lines: pd.concat(
        [
            lines.assign(
                date=lines["date"].dt.strftime("%d/%m/%Y %H:%M:%S"),
                basket=lines["basket"].mask(lines.index % 3 > 0),
                order_id=lines["order_id"].mask(lines.index % 3 > 0, "NULL"),
            ),
            pd.DataFrame({"date": ["Total"], "basket": [1234.5]}),
        ]
    ),
    "prices, zones and a status": lambda lines: lines.rename(columns={"basket": "price"}).assign(
        date=lines["date"].dt.strftime("%Y-%m-%dT%H:%M:%S+09:00"),
        quantity=2,
        status=np.where(lines.index // 3 % 9, "paid", "cancelled"),
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_log_in_pieces_has_the_visits_of_the_whole(tmp_path, monkeypatch, habit):
    expected = ShopLog.of(read_dataset(file := saved(HABITS[habit](order_lines()), tmp_path / "orders.csv")))
    monkeypatch.delattr(long_visits, "read_dataset")
    pd.testing.assert_frame_equal(visits_of(long_visits.read_shop_log(file, {})), visits_of(expected))


def test_an_export_that_fills_only_an_orders_first_line_is_read_whole(tmp_path):
    lines = order_lines()
    sparse = saved(lines.assign(shop_id=lines["shop_id"].mask(lines.index % 3 > 0)), tmp_path / "sparse.csv")
    expected = ShopLog.of(read_dataset(saved(lines, tmp_path / "full.csv")))
    pd.testing.assert_frame_equal(visits_of(long_visits.read_shop_log(sparse, {})), visits_of(expected))


def test_a_folder_in_pieces_has_its_campaigns_and_their_discounts(tmp_path, monkeypatch):
    order_lines().drop(columns="discount_paid").to_parquet(tmp_path / "orders.parquet")
    tiers = [("shop 1", "2026-03-04", "2026-03-09", 40, 4), ("shop 1", "2026-03-07", None, 55, 7.5)]
    tiers += [("shop 3", "2026-02-01", None, 45, 2)]
    saved(pd.DataFrame(tiers, columns=["shop_id", "start", "end", "threshold", "discount"]), tmp_path / "campaigns.csv")
    whole = read_dataset(tmp_path)
    due = discounts_due(whole.visits, spells(whole.campaigns, whole.shop_ids, whole.first_day, whole.last_day))
    monkeypatch.delattr(long_visits, "read_dataset")
    log = long_visits.read_shop_log(tmp_path, {})
    assert set(due) == {0, 200, 400, 750}
    assert sorted(zip(log.visits["basket"], log.discounts(log.visits), strict=True)) == sorted(
        zip(whole.visits["basket"], due, strict=True)
    )


def test_a_bad_cell_far_down_is_named(tmp_path):
    lines = order_lines().astype({"basket": object})
    lines.loc[550, "basket"] = "lots"
    with pytest.raises(InputError, match="row 552, column 'basket': 'lots' is not a number"):
        long_visits.read_shop_log(saved(lines, tmp_path / "orders.csv"), {})


def test_a_later_piece_of_the_events_settles_whether_the_day_comes_first(tmp_path):
    rows, users = np.arange(1500), [f"u{n}" for n in range(20)]
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(rows * 14, unit="min")
    events = pd.DataFrame({"id": np.resize(users, 1500), "event": np.where(rows % 7, "display", "click")})
    arms = pd.DataFrame({"id": users, "arm": ["old", "new"] * 10, "start": "2026-03-08"})
    evaluated = partial(evaluate_trial, control="old", assignment=saved(arms, tmp_path / "arms.csv"))
    expected = evaluated(saved(events.assign(date=times), tmp_path / "iso.csv")).table()
    day_first = events.assign(date=times.strftime("%d/%m/%Y %H:%M"))
    pd.testing.assert_frame_equal(evaluated(saved(day_first, tmp_path / "local.csv")).table(), expected)
    with pytest.raises(InputError, match=r"ambiguous.*--dates dmy"):
        evaluated(saved(day_first[:1200], tmp_path / "short.csv"))
    expected = evaluated(saved(events.assign(date=times)[:1200], tmp_path / "iso.csv")).table()
    pd.testing.assert_frame_equal(evaluated(tmp_path / "short.csv", dates="dmy").table(), expected)


def test_times_in_utc_fall_on_the_shops_own_days(tmp_path, monkeypatch):
    local = order_lines()
    in_utc = local["date"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    expected = ShopLog.of(read_dataset(saved(local, tmp_path / "local.csv")))
    monkeypatch.delattr(long_visits, "read_dataset")
    file = saved(local.assign(date=in_utc), tmp_path / "utc.csv")
    found = long_visits.read_shop_log(file, {}, Conventions(time_zone="Asia/Tokyo"))
    pd.testing.assert_frame_equal(visits_of(found), visits_of(expected))
    assert not visits_of(long_visits.read_shop_log(file, {})).equals(visits_of(expected))


@pytest.mark.parametrize(("decimal", "mean"), [("point", 1.5), ("comma", 1500)])
def test_the_decimal_mark_of_outcomes_is_the_users_to_settle(tmp_path, decimal, mean):
    file = saved(
        pd.DataFrame({"arm": ["old", "new"] * 200, "spend": ["1.250"] * 200 + ["1.750"] * 200}), tmp_path / "t.csv"
    )
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        evaluate_trial(file, "old", metrics=["spend"])
    assert evaluate_trial(file, "old", metrics=["spend"], decimal=decimal).table()["value"].tolist() == [mean]


def test_keys_tell_ids_apart_as_their_text_does():
    stems = ["", "a", "a\0", "12345678", "123456789", "é" * 20]
    ids = pd.Series([f"{first}{n}{last}" for first in stems for last in stems for n in range(600)] * 2, dtype="str")[1:]
    numbers = numbered(keys_of(ids))
    assert len(set(zip(ids, numbers, strict=True))) == ids.nunique() == numbers.max() + 1
    close = np.array([5, 2**40, 4, 5, 3, 4, 2**40 + 1, 2**40], dtype=np.uint64)  # some differ only in their last bits
    assert numbered(close).tolist() == [0, 1, 2, 0, 3, 2, 4, 1]
    assert keys_of(pd.Series([None], dtype="str")) == NO_ID


def test_dates_meant_for_another_table_do_not_turn_the_pieces_that_leave_the_order_open(tmp_path):
    lines = order_lines(900).assign(date=pd.Timestamp("2026-03-01") + pd.to_timedelta(np.arange(900) // 60, unit="D"))
    file = saved(lines.assign(date=lines["date"].dt.strftime("%d/%m/%Y")), tmp_path / "orders.csv")
    log = long_visits.read_shop_log(file, {}, Conventions(dates="mdy"))
    assert (log.first_day, log.last_day) == (pd.Timestamp("2026-03-01"), pd.Timestamp("2026-03-15"))


def test_a_shop_is_one_however_the_pieces_and_the_other_tables_store_its_accent(tmp_path, monkeypatch):
    lines, joined, apart = order_lines(900), "Caf\u00e9 ", "Cafe\u0301 "
    number = lines["shop_id"].str[-1]
    arms = pd.DataFrame({"shop_id": [f"{joined}{n}" for n in range(5)], "arm": ["old", "new", "old", "new", "old"]})
    shops = arms[["shop_id"]].assign(city="Leeds")

    def table(logged, listed):
        (data := tmp_path / "data").mkdir(exist_ok=True)
        saved(lines.assign(shop_id=logged + number), data / "orders.csv")
        saved(shops.replace(joined, listed, regex=True), data / "shops.csv")
        assignment = saved(arms.replace(joined, listed, regex=True), tmp_path / "arms.csv")
        return evaluate_trial(data, "old", assignment=assignment, metrics=["net_gmv"], segments=["city"]).table()

    monkeypatch.delattr(long_visits, "read_dataset")
    mixed = pd.Series(np.where(lines.index < 450, joined, apart))
    pd.testing.assert_frame_equal(table(mixed, apart), table(joined, joined))
