"""A trial of menus, from its design through the logs to its evaluation."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from ab.made_up import design_shops, row_of, said, saved
from statsmodels.stats.weightstats import ttest_ind

from liftworks.errors import InputError
from liftworks.experiments.ab.shop_design import sensitivity_of
from liftworks.experiments.ab.stratification import assign_stratified
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.experiments.market import Market
from liftworks.tables import menu_calendar, read_dataset
from liftworks.tables.market.ranked_menus import read_ranked_menus

START, HALVES = date(2025, 2, 3), {"control": 0.5, "treatment": 0.5}
MARKET = Market(shops=12, weeks=4, visits_per_week=60)
RANKED = [((4000, 400), (7000, 900)), ((5000, 600),), ()]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    MARKET.write(folder := tmp_path_factory.mktemp("history"))
    return read_dataset(folder)


@pytest.fixture(scope="module")
def menus(tmp_path_factory):
    rows = [
        (shop, rank, threshold / 100, discount / 100, 0.04, "keep" if shop in MARKET.shop_ids[:2] else "change")
        for shop in MARKET.shop_ids
        for rank, menu in enumerate(RANKED, 1)
        for threshold, discount in menu or [(np.nan, np.nan)]
    ]
    table = pd.DataFrame(rows, columns=["shop_id", "rank", "threshold", "discount", "lift", "status"])
    return read_ranked_menus(saved(table, tmp_path_factory.mktemp("menus") / "menus.csv"))


@pytest.fixture(scope="module")
def trial(history, menus, tmp_path_factory):
    """The assignment's file, and the market's tables after the trial."""
    design = design_shops(history, menus, HALVES, START, 2)
    return design.write(tmp_path_factory.mktemp("trial"))[0], MARKET.continued(2, design.tables["campaigns"]).tables()


def evaluated(trial, folder, segments=(), **changed):
    assignment, tables = trial
    for name, table in (tables | changed).items():
        saved(table, folder / f"{name}.csv")
    return evaluate_trial(folder, "control", assignment=assignment, segments=segments)


def treated_shops(trial):
    return pd.read_csv(trial[0]).query("arm == 'treatment'")["shop_id"].tolist()


def test_the_logs_give_the_sums_made_by_hand(trial, tmp_path):
    margins = trial[1]["shops"].set_index("shop_id")["margin"]
    evaluation = evaluated(trial, tmp_path, segments=["category"])
    table, visits = evaluation.table().query("segment == ''").set_index("metric"), trial[1]["visits"]
    visits = visits[visits["shop_id"].isin(treated_shops(trial))]
    for column, rows, scale in [
        ("observed", visits["date"] >= str(START), 1),
        ("before", visits["date"] < str(START), 2),
    ]:
        net = (visits["basket"] - visits["discount_paid"])[rows].dropna()
        triggered = visits["discount_paid"][net.index] > 0
        paid, orders = visits["discount_paid"][net.index], visits.loc[net.index]
        tested = orders.loc[~orders["shop_id"].isin(MARKET.shop_ids[:2]), "basket"]
        near = tested[tested.between(28, 52, "neither") | tested.between(49, 91, "neither")]
        assert table[column].to_dict() == pytest.approx(
            {
                "gmv": net.sum() / 6 / scale,
                "profit": (orders["shop_id"].map(margins) * orders["basket"] - paid).sum() / 6 / scale,
                "discount_cost": paid.sum() / 6 / scale,
                "basket_shift": (near.between(40, 40 * 70 / 55, "left") | (near >= 70)).mean(),
                "orders": len(net) / 6 / scale,
                "order_value": net.mean(),
                "triggered_order_value": net[triggered].mean(),
                "untriggered_order_value": net[~triggered].mean(),
                "triggered_share": triggered.mean(),
                "cvr": len(net) / rows.sum(),
            }
        )
    assert (evaluation.adjustment, evaluation.primary, evaluation.sample_ratio.planned) == ("CUPED", "gmv", True)
    assert evaluation.table().query("metric == 'gmv' and segment != ''")["units"].sum() == 6
    assert "planned menu" not in said(evaluation)


def test_discounts_come_from_the_campaigns_where_the_log_has_none(trial, tmp_path):
    unpaid = trial[1]["visits"].drop(columns="discount_paid")
    pd.testing.assert_frame_equal(evaluated(trial, tmp_path, visits=unpaid).table(), evaluated(trial, tmp_path).table())


def test_treated_shops_with_neither_campaign_rows_nor_discounts_are_refused(trial, tmp_path):
    old_rows = MARKET.tables()["campaigns"]
    with pytest.raises(InputError, match="net GMV would leave out their discounts"):
        evaluated(trial, tmp_path, visits=trial[1]["visits"].drop(columns="discount_paid"), campaigns=old_rows)
    assert "does not show the planned menu" in said(evaluated(trial, tmp_path, campaigns=old_rows))


def test_an_assigned_shop_with_no_orders_counts_as_zero(trial, tmp_path):
    visits, (idle, *others) = trial[1]["visits"], treated_shops(trial)
    evaluation = evaluated(trial, tmp_path, visits=visits[visits["shop_id"] != idle])
    orders = visits[visits["shop_id"].isin(others) & (visits["date"] >= str(START))]["basket"].count()
    assert row_of(evaluation, "orders")[["units", "observed"]].tolist() == pytest.approx([6, orders / 6])
    assert f"count as zero: {idle!r}" in said(evaluation)


def test_customers_who_buy_in_both_arms_bring_a_warning(trial, tmp_path):
    visits = trial[1]["visits"]
    assert "sales that moved between the arms look like gain" in said(evaluated(trial, tmp_path)).lower()
    loyal = visits.assign(customer_id=visits["customer_id"] + visits["shop_id"])
    assert not evaluated(trial, tmp_path, visits=loyal).warnings


def test_a_log_that_ends_early_says_its_day_and_one_that_misses_the_trial_is_refused(trial, tmp_path):
    visits = trial[1]["visits"]
    assert evaluated(trial, tmp_path, visits=visits[visits["date"] < "2025-02-10"]).progress == (7, 14)
    assert evaluated(trial, tmp_path, visits=visits[visits["date"].dt.day_of_week < 6]).progress == (
        14,
        14,
    )  # closed on Sundays
    with pytest.raises(InputError, match="misses the trial"):
        evaluated(trial, tmp_path, visits=visits[visits["date"] < str(START)])


def test_a_shop_assigned_to_two_arms_is_refused(trial, tmp_path):
    rows = pd.read_csv(trial[0])
    twice = saved(pd.concat([rows, rows[:1].assign(arm="other")]), tmp_path / "twice.csv")
    with pytest.raises(InputError, match="1 of 12 units are in more than one arm, such as 'shop-001' in row 14"):
        evaluated((twice, trial[1]), tmp_path)


@pytest.mark.parametrize("vary", [False, True])
def test_the_next_training_sees_the_menus_that_ran(menus, tmp_path, vary):
    """The history has open-ended rows, which would otherwise run on beside the trial's."""
    MARKET.write(tmp_path)
    rows, old = pd.DataFrame({"shop_id": MARKET.shop_ids, "start": "2025-01-06"}), ((3000, 100),)
    saved(rows.assign(threshold=30, discount=1), tmp_path / "campaigns.csv")
    design = design_shops(read_dataset(tmp_path), menus, HALVES, START, 3, vary=vary)
    assert "all_campaigns.csv" in " ".join(design.summary())

    MARKET.continued(4, design.tables["all_campaigns"]).write(tmp_path)
    saved(design.tables["all_campaigns"], tmp_path / "campaigns.csv")
    calendar = menu_calendar(read_dataset(tmp_path))
    for shop, arm in design.tables["assignment"][["shop_id", "arm"]].itertuples(index=False):
        spells = calendar[calendar["shop_id"] == shop]
        if arm == "control" or shop in MARKET.shop_ids[:2]:
            assert spells["menu"].tolist() == [old]
        else:
            assert sorted(spells["menu"][1:-1]) == sorted(RANKED if vary else RANKED[:1])
            assert spells["start"].iloc[[1, -1]].dt.date.tolist() == [START, date(2025, 2, 24)]


def test_a_design_is_repeatable_and_further_arms_get_further_ranks(history, menus):
    def assignment(seed):
        split = {"old": 0.5, "first": 0.25, "second": 0.25}
        return design_shops(history, menus, split, START, 2, seed=seed).tables["assignment"]

    assert assignment(1).equals(assignment(1))
    assert not assignment(1).equals(assignment(2))
    changed = assignment(1)[2:].query("arm != 'old'")
    assert set(zip(changed["arm"], changed["menu"], strict=True)) == {
        ("first", "4 off 40, 9 off 70"),
        ("second", "6 off 50"),
    }


def test_every_place_in_the_line_has_the_same_chance_and_every_stretch_its_share():
    rng = np.random.default_rng(0)
    treated = np.array([assign_stratified(50, {"old": 0.8, "new": 0.2}, rng) == "new" for _ in range(4000)])
    assert (treated.sum(axis=1) == 10).all()
    assert treated.mean(axis=0) == pytest.approx(0.2, abs=0.025)
    assert set(treated[:, :25].sum(axis=1)) <= {3, 4, 5, 6, 7}


def test_a_trial_too_small_for_the_predicted_lift_says_what_would_be_enough(history, menus):
    design = design_shops(history, menus, HALVES, START, 2)
    assert 0.03 < design.sensitivity.expected_lift < 0.04  # two shops keep their menus
    assert "will not detect the predicted lift" in (words := " ".join(design.summary()))
    assert "such shops" not in words  # not even ten times as many would do
    larger = design_shops(history, menus, HALVES, START, 2, lift=0.3)
    assert f"about {larger.sensitivity.units_needed} such shops" in " ".join(larger.summary())
    alike = np.random.default_rng(0).poisson(1000, (12, 8)).astype(float)
    ample = replace(design, sensitivity=sensitivity_of(alike, np.ones(12), design.counts, "control", 2, 0.2))
    assert "That is enough" in " ".join(ample.summary())


@pytest.mark.parametrize(("shops", "skew"), [(400, 0.3), (24, 0.8)])
def test_the_smallest_detectable_effect_is_found_four_times_in_five(shops, skew):
    rng, split = np.random.default_rng(0), {"old": 0.5, "new": 0.5}
    sizes, counts = np.sort(rng.lognormal(3.5, skew, (shops, 1)), axis=0), dict.fromkeys(split, shops // 2)
    history = rng.poisson(sizes, (shops, 26)).astype(float)

    def sensitivity(weeks, lift=None):
        return sensitivity_of(history, np.ones(shops), counts, "old", weeks, lift)

    lift, found = sensitivity(4).detectable_lift, []
    for _ in range(600):
        treated, before = assign_stratified(shops, split, rng) == "new", rng.poisson(8 * sizes[:, 0])
        after = rng.poisson(4 * sizes[:, 0] * (1 + lift * treated))
        rest = after - np.polyval(np.polyfit(before, after, 1), before)
        found.append(ttest_ind(rest[treated], rest[~treated], alternative="larger", usevar="unequal")[1] < 0.025)
    assert 0.72 < np.mean(found) < 0.88

    needs = sensitivity(4, 0.9 * lift)
    assert needs.too_small
    assert needs.units_needed > shops
    assert not sensitivity(needs.weeks_needed, 0.91 * lift).too_small
    assert sensitivity(needs.weeks_needed - 1, 0.9 * lift).too_small


def test_a_trial_that_could_find_nothing_says_so(history, menus):
    few = menus.loc[MARKET.shop_ids[:4]]
    design = design_shops(history, few, HALVES, START, 1)
    assert "Not even a doubling of gmv would be detected" in " ".join(design.summary())
    assert design.sensitivity.too_small


def test_further_weeks_leave_the_simulated_past_alone(trial):
    earlier = MARKET.tables()["visits"]
    pd.testing.assert_frame_equal(trial[1]["visits"][: len(earlier)], earlier)
    longer = Market(shops=12, weeks=6, visits_per_week=60).tables()
    pd.testing.assert_frame_equal(MARKET.continued(2, longer["campaigns"]).tables()["visits"], longer["visits"])


def test_an_id_that_a_spreadsheet_has_changed_is_a_warning(history, menus, trial, tmp_path):
    shop = MARKET.shop_ids[0]
    expected = f"{shop.upper()!r} are not in the log, which has {shop!r}"
    assert expected in design_shops(history, menus.rename(index={shop: shop.upper()}), HALVES, START, 2).warnings[0]
    (data := tmp_path / "data").mkdir()
    assignment = saved(pd.read_csv(trial[0]).replace(shop, shop.upper()), tmp_path / "assignment.csv")
    assert expected in " ".join(evaluated((assignment, trial[1]), data).warnings)
