"""Logs that come in many pieces, as trials read them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from ab.made_up import saved

from liftworks.errors import InputError
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables import Conventions, read_dataset
from liftworks.tables.market.spells import discounts_due, spells
from liftworks.tables.sheets import formats
from liftworks.tables.trials.shop_log import ShopLog, read_shop_log

UNSAID = Conventions()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(formats, "PIECE_BYTES", 12_000)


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


def visits_of(log):
    visits = log.visits.assign(shop=log.shop_ids[log.visits["shop"]], customer=log.visits["customer"] < 0).sort_index(
        axis="columns"
    )
    return visits.sort_values(list(visits), ignore_index=True)


def test_an_export_that_fills_only_an_orders_first_line(tmp_path):
    lines = order_lines()
    sparse = saved(lines.assign(shop_id=lines["shop_id"].mask(lines.index % 3 > 0)), tmp_path / "sparse.csv")
    expected = ShopLog.of(read_dataset(saved(lines, tmp_path / "full.csv")))
    pd.testing.assert_frame_equal(visits_of(read_shop_log(sparse, {}, UNSAID)), visits_of(expected))


def test_a_folder_in_pieces_has_its_campaigns_and_their_discounts(tmp_path):
    order_lines().drop(columns="discount_paid").to_parquet(tmp_path / "orders.parquet")
    tiers = [("shop 1", "2026-03-04", "2026-03-09", 40, 4), ("shop 1", "2026-03-07", None, 55, 7.5)]
    tiers += [("shop 3", "2026-02-01", None, 45, 2)]
    saved(pd.DataFrame(tiers, columns=["shop_id", "start", "end", "threshold", "discount"]), tmp_path / "campaigns.csv")
    whole = read_dataset(tmp_path)
    due = discounts_due(whole.visits, spells(whole.campaigns, whole.shop_ids, whole.first_day, whole.last_day))
    log = read_shop_log(tmp_path, {}, UNSAID)
    assert set(due) == {0, 200, 400, 750}
    assert sorted(zip(log.visits["basket"], log.discounts(log.visits), strict=True)) == sorted(
        zip(whole.visits["basket"], due, strict=True)
    )


def test_a_bad_cell_far_down_is_named(tmp_path):
    lines = order_lines().astype({"basket": object})
    lines.loc[550, "basket"] = "lots"
    with pytest.raises(InputError, match="row 552, column 'basket': 'lots' is not a number"):
        read_shop_log(saved(lines, tmp_path / "orders.csv"), {}, UNSAID)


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


def test_times_in_utc_fall_on_the_shops_own_days(tmp_path):
    local = order_lines()
    in_utc = local["date"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    expected = ShopLog.of(read_dataset(saved(local, tmp_path / "local.csv")))
    file = saved(local.assign(date=in_utc), tmp_path / "utc.csv")
    found = read_shop_log(file, {}, Conventions(time_zone="Asia/Tokyo"))
    pd.testing.assert_frame_equal(visits_of(found), visits_of(expected))
    assert not visits_of(read_shop_log(file, {}, UNSAID)).equals(visits_of(expected))


@pytest.mark.parametrize(("decimal", "mean"), [("point", 1.5), ("comma", 1500)])
def test_the_decimal_mark_of_outcomes_is_the_users_to_settle(tmp_path, decimal, mean):
    file = saved(
        pd.DataFrame({"arm": ["old", "new"] * 200, "spend": ["1.250"] * 200 + ["1.750"] * 200}), tmp_path / "t.csv"
    )
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        evaluate_trial(file, "old", metrics=["spend"])
    assert evaluate_trial(file, "old", metrics=["spend"], decimal=decimal).table()["value"].tolist() == [mean]


def test_dates_meant_for_another_table_do_not_turn_the_pieces_that_leave_the_order_open(tmp_path):
    lines = order_lines(900).assign(date=pd.Timestamp("2026-03-01") + pd.to_timedelta(np.arange(900) // 60, unit="D"))
    file = saved(lines.assign(date=lines["date"].dt.strftime("%d/%m/%Y")), tmp_path / "orders.csv")
    log = read_shop_log(file, {}, Conventions(dates="mdy"))
    assert (log.first_day, log.last_day) == (pd.Timestamp("2026-03-01"), pd.Timestamp("2026-03-15"))


def test_a_shop_is_one_however_the_pieces_and_the_other_tables_store_its_accent(tmp_path):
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

    mixed = pd.Series(np.where(lines.index < 450, joined, apart))
    pd.testing.assert_frame_equal(table(mixed, apart), table(joined, joined))


def test_a_folder_of_events_keeps_its_mark_and_its_answers(tmp_path):
    rows = np.arange(400)
    events = pd.DataFrame({"id": rows % 20, "arm": np.resize(["old", "new"], 400), "event": "display"})
    (tmp_path / "events").mkdir()
    saved(events.assign(event=np.where(rows % 7, "display", "click")), tmp_path / "events/march.csv")
    (tmp_path / "SIMULATED.txt").touch()
    assert evaluate_trial(tmp_path, "old").simulated

    (outcomes := tmp_path / "outcomes").mkdir()
    for name in ("march.csv", "refunds.csv"):
        saved(events.assign(spend=rows), outcomes / name)
    assert evaluate_trial(outcomes, "old", metrics=["spend"], answers=["ignore=refunds.csv"]).counts["old"] == 10
