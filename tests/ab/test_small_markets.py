"""Trials for one shop or a few, by customer and by period, from the design to the next model."""

import hashlib
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ab.made_up import row_of, said, saved

from liftworks.errors import InputError
from liftworks.experiments.ab.decision import decide
from liftworks.experiments.ab.learning_menus import learning_menus
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.experiments.market import Market
from liftworks.menus.request import Request
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.models.dmcnet.monitoring import check_lift_forecast
from liftworks.models.dmcnet.training import train
from liftworks.tables import read_dataset, write_dataset

SHOP, START, MENU = "shop-001", date(2025, 3, 3), ((5000, 800),)
MARKET = Market(1, 8, seed=2, sellers="idle", orders_only=True, visits_per_week=4000)
MENUS = pd.DataFrame({"shop_id": [SHOP], "rank": 1, "menu": [MENU], "changes": True, "lift": 0.05})
MENUS = MENUS.set_index(["shop_id", "rank"])


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    MARKET.write(folder := tmp_path_factory.mktemp("history"))
    return read_dataset(folder)


def without_ids(dataset):
    return replace(dataset, visits=dataset.visits.assign(customer_id=pd.Series(dtype="str")))


def carried_out(design, folder):
    """The assignment's file, and the market's tables after the trial, with the table that the design wrote."""
    assignment = design.write(folder)[0]
    tables = MARKET.continued(4, pd.read_csv(folder / "campaigns.csv")).tables()
    return assignment, tables | {"campaigns": pd.read_csv(folder / "all_campaigns.csv")}


@pytest.fixture(scope="module")
def by_customer(history, tmp_path_factory):
    design = design_menus(history, MENUS, START, DesignOptions({"control": 0.7, "treatment": 0.3}, 4))
    return carried_out(design, tmp_path_factory.mktemp("customers"))


@pytest.fixture(scope="module")
def by_period(history, tmp_path_factory):
    design = design_menus(without_ids(history), MENUS, START, DesignOptions(weeks=4, washout=1))
    return carried_out(design, tmp_path_factory.mktemp("periods"))


def written(trial, folder, **changed):
    for name, table in (trial[1] | changed).items():
        saved(table, folder / f"{name}.csv")
    return folder


def evaluated(trial, folder, segments=(), **changed):
    return evaluate_trial(written(trial, folder, **changed), assignment=trial[0], segments=segments)


def is_treated(customer):
    digest = hashlib.sha256(f"menus-2025-03-03-0:{customer}".encode()).hexdigest()
    return int(digest[:16], 16) / 2**64 >= 0.7


def test_a_lone_shop_gets_the_most_sensitive_design_that_its_log_allows(history):
    with_ids, without = (design_menus(each, MENUS, START, DesignOptions()) for each in (history, without_ids(history)))
    assert (with_ids.plan.by, without.plan.by) == ("customer", "period")
    assert "by shop, none (the arm 'control' needs two shops" in (words := " ".join(without.summary()))
    assert "by customer, none (the log has no customer ids)" in words
    assert "It will not detect the predicted lift of +5.0%" in words
    windfall = 8 * (history.visits["basket"] >= 5000).sum() / 8 / 2
    weeks = ((pd.Timestamp(with_ids.plan.end) - pd.Timestamp(START)).days + 1) // 7
    assert f"it costs {windfall * weeks:,.0f} in discounts" in " ".join(with_ids.summary())


def test_customers_are_summed_by_their_hash_and_scaled_to_the_market(by_customer, tmp_path):
    orders = by_customer[1]["visits"].query("date >= '2025-03-03'")
    treated = orders["customer_id"].map(is_treated)
    assert (orders["discount_paid"] == 8 * (treated & (orders["basket"] >= 50))).all()
    evaluation = evaluated(by_customer, tmp_path, ["category"])
    table = evaluation.table().query("segment == ''").set_index("metric")
    net = orders["basket"] - orders["discount_paid"]
    assert table.loc["gmv", ["control_observed", "observed"]].tolist() == pytest.approx(
        [net[~treated].sum() / 0.7, net[treated].sum() / 0.3]
    )
    near = orders["basket"][treated & orders["basket"].between(35, 65, "neither")]
    assert table.loc["basket_shift", "observed"] == pytest.approx((near >= 50).mean())
    assert table.loc[["basket_shift", "discount_cost"], "verdict"].tolist() == ["higher", "higher"]
    assert evaluation.counts["treatment"] == orders["customer_id"][treated].nunique()
    assert evaluation.table().query("metric == 'gmv'")["value"].nunique() == 1  # its one segment is the whole


@pytest.mark.parametrize("design", ["by_customer", "by_period"])
def test_discounts_come_from_the_campaigns_and_a_checkout_that_strayed_is_caught(design, request, tmp_path):
    trial = request.getfixturevalue(design)
    visits, expected = trial[1]["visits"], evaluated(trial, tmp_path).table()
    unpaid = visits.drop(columns="discount_paid")
    pd.testing.assert_frame_equal(evaluated(trial, tmp_path, visits=unpaid).table(), expected)
    with pytest.raises(InputError, match="lacks the trial's menus"):
        evaluated(trial, tmp_path, visits=unpaid, campaigns=trial[1]["campaigns"][:0])
    everyone = visits.assign(discount_paid=8 * (visits["basket"] >= 50))
    assert "did not follow the assignment" in str(decide(evaluated(trial, tmp_path, visits=everyone)))


def test_a_switchback_counts_whole_pairs_without_their_washouts(by_period, tmp_path):
    periods, visits = pd.read_csv(by_period[0]), by_period[1]["visits"]
    assert (periods.groupby(periods.index // 2)["arm"].nunique() == 2).all()
    washed_out = visits["date"].astype(str).isin(periods["start"])
    inflated = visits.assign(basket=visits["basket"].mask(washed_out, 49))
    same = evaluated(by_period, tmp_path, visits=inflated.assign(discount_paid=visits["discount_paid"] * ~washed_out))
    pd.testing.assert_frame_equal(same.table(), evaluated(by_period, tmp_path).table())

    for last, pairs in [("2025-03-03", 1), ("2025-03-16", 3)]:
        early = evaluated(by_period, tmp_path, visits=visits[visits["date"] <= last])
        assert (row_of(early, "gmv")["units"], decide(early).action) == (pairs, "go on")


def test_a_washout_is_as_long_as_regulars_take_to_come_back(history):
    days = pd.date_range(end="2025-03-02", periods=112)
    visits = pd.DataFrame({"date": days.repeat(20).astype("datetime64[us]"), "shop_id": SHOP, "basket": 4000})
    visits = visits.assign(
        customer_id=(visits.index % 200).astype(str), discount_paid=0, order_id=None
    )  # every ten days
    regulars = replace(history, visits=visits.astype(history.visits.dtypes))
    with pytest.raises(InputError, match="washout of 10 days it would take 24 weeks"):
        design_menus(regulars, MENUS, START, DesignOptions(weeks=8, by="period"))
    first = design_menus(regulars, MENUS, START, DesignOptions(by="period")).tables["assignment"].iloc[0]
    assert first["counted_from"] == "2025-03-13"


def test_a_short_trial_never_gets_a_shorter_washout(history):
    with pytest.raises(InputError, match="washout of 3 days it would take 8 weeks"):
        design_menus(without_ids(history), MENUS, START, DesignOptions(weeks=4))
    periods = design_menus(without_ids(history), MENUS, START, DesignOptions()).tables["assignment"]
    assert set((pd.to_datetime(periods["counted_from"]) - pd.to_datetime(periods["start"])).dt.days) == {3}


def test_the_next_model_sees_each_arms_menu_with_its_share_of_the_week(by_customer, tmp_path):
    dataset = read_dataset(written(by_customer, tmp_path))
    assert not dataset.unexplained_shops
    exposures, rows = exposure_log_of(dataset, pd.Timestamp("2025-03-02"))
    assert exposures["menu"][rows["exposure"]].tolist() == [
        MENU if is_treated(id_) else () for id_ in rows["customer_id"]
    ]
    weeks = exposures.groupby("menu")["weeks"].sum()
    assert (weeks.sum(), weeks[MENU]) == (pytest.approx(4), pytest.approx(1.2, abs=0.15))
    write_dataset(dataset, tmp_path / "prepared")
    assert read_dataset(tmp_path / "prepared") == dataset != replace(dataset, campaign_arms=dataset.campaign_arms[:0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", None), ("b", None)], "runs beside another arm"),
        ([("a", "salt:0:0.6"), ("b", "salt:0.5:1")], "runs beside another arm"),
        ([("a", "salt:0:0.5"), ("b", "pepper:0.5:1")], "runs beside another arm"),
        ([("a", "0.5")], "is not SALT:FROM:TO"),
    ],
)
def test_arms_whose_customers_are_unclear_are_refused(by_customer, tmp_path, rows, message):
    table = pd.DataFrame(rows, columns=["arm", "hash_range"]).assign(start="2025-03-03", threshold=50, discount=5)
    with pytest.raises(InputError, match=message):
        read_dataset(written(by_customer, tmp_path, campaigns=table))


def test_a_shop_that_has_stopped_trading_is_left_out(history):
    closed = history.visits[history.visits["date"] < "2025-02-20"].assign(shop_id="closed")
    menus = pd.concat([MENUS, MENUS.rename(index={SHOP: "closed"})])
    design = design_menus(
        replace(history, visits=pd.concat([history.visits, closed], ignore_index=True)), menus, START, DesignOptions()
    )
    assert (list(design.plan.menus), design.warnings) == (
        [SHOP],
        ["Shops that had stopped trading were left out: 'closed'."],
    )


def test_a_design_replaces_no_file(history, tmp_path):
    design = design_menus(history, MENUS, START, DesignOptions())
    kept = {file: file.read_bytes() for file in design.write(tmp_path / "trial")}
    design.write(tmp_path / "trial")
    with pytest.raises(InputError, match="never replaces"):
        design_menus(history, MENUS, START, DesignOptions(seed=1)).write(tmp_path / "trial")
    assert {file: file.read_bytes() for file in (tmp_path / "trial").iterdir()} == kept
    (tmp_path / "campaigns.csv").write_text("mine")
    with pytest.raises(InputError, match=r"campaigns.csv exists"):
        design.write(tmp_path)
    assert (tmp_path / "campaigns.csv").read_text() == "mine"
    assert not (tmp_path / "assignment.csv").exists()


def test_a_trial_to_learn_from_keeps_its_budget_and_teaches_the_next_model(history, tmp_path):
    first, options = train(history), DesignOptions(weeks=4, vary=True, learning=True)
    menus, _ = learning_menus(first, history, options, Request(objective="gmv"), budget=250)
    design = design_menus(history, menus, START, options)
    windfalls = [
        np.sum([max([0, *(d for t, d in menu if t <= basket)]) for basket in history.visits["basket"]])
        for menu in menus["menu"]
    ]
    assert len(windfalls) == 3
    assert 0 < max(windfalls) / 100 / 8 / 2 < 250

    evaluation = evaluated(carried_out(design, tmp_path / "trial"), tmp_path)
    assert decide(evaluation).action == "retrain"
    assert not evaluation.warnings, said(evaluation)
    later = read_dataset(tmp_path)
    assert (first.card.evidence.label(SHOP), train(later).card.evidence.label(SHOP)) == ("assumed", "learned")

    kept, orders = (
        check_lift_forecast(first, later, history.last_day),
        later.visits[later.visits["date"] > history.last_day],
    )
    net = (orders["basket"] - orders["discount_paid"]).groupby(design.plan.arms_of(orders["customer_id"])).mean()
    assert kept.controlled
    assert kept.realised == pytest.approx(net["treatment"] / net["control"] - 1, abs=0.02)


def test_a_stored_design_and_prepared_folder_of_version_2_open():
    plan, dataset = (
        TrialPlan.load(Path(__file__).parent / "format_2"),
        read_dataset(Path(__file__).parent / "format_2" / "prepared"),
    )
    assert (plan.by, plan.menus) == ("customer", {SHOP: {"control": [()], "treatment": [MENU]}})
    assert dataset.campaign_arms[["threshold", "hash_range"]].to_numpy().tolist() == [
        [5000, "menus-2025-03-03-0:0.5:1.0"]
    ]


def test_a_closed_period_is_left_out_with_its_pair(by_period, tmp_path):
    visits, closed = by_period[1]["visits"], pd.read_csv(by_period[0])["counted_from"][4]
    evaluation = evaluated(by_period, tmp_path, visits=visits[visits["date"] != closed])
    assert row_of(evaluation, "gmv")["units"] == 6
    assert "no trade in one half were left out, at 'shop-001': 1" in said(evaluation)


def test_washouts_that_would_cover_all_trade_are_refused(history):
    mondays = without_ids(replace(history, visits=history.visits[history.visits["date"].dt.day_of_week < 2]))
    with pytest.raises(InputError, match="start on another weekday"):
        design_menus(mondays, MENUS, START, DesignOptions(weeks=12))


def test_ids_that_a_spreadsheet_has_changed_are_refused(by_customer, tmp_path):
    visits = by_customer[1]["visits"]
    with pytest.raises(InputError, match="other capitals or leading zeros"):
        evaluated(by_customer, tmp_path, visits=visits.assign(customer_id=visits["customer_id"].str.upper()))
