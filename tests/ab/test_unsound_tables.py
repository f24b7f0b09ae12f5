"""Tables that cannot bear a verdict as they stand. Each is settled, or asked about."""

import numpy as np
import pandas as pd
import pytest
from ab.made_up import evaluated, row_of, said, saved, two_periods, users

from liftworks.errors import InputError
from liftworks.experiments.ab.decision import decide
from liftworks.experiments.ab.trial import evaluate_trial

SPEND = {"metrics": ["spend"]}


def same(one, other):
    pd.testing.assert_frame_equal(one.table(), other.table())


def daily(frame, days=10):
    """Each user's rows share a level, as real ones do."""
    rows = frame.loc[frame.index.repeat(days)].reset_index(drop=True)
    return rows.assign(spend=(rows["spend"] + np.random.default_rng(0).normal(0, 3, len(rows))).round(2))


@pytest.mark.parametrize("words", [[0, 1], [False, True], ["no", "Yes"]])
def test_a_yes_or_no_outcome_counts_a_unit_once(tmp_path, words):
    frame = users(60, 60).assign(converted=words * 60).drop(columns="spend")
    repeated = pd.concat([frame, frame[:40]])
    assert row_of(evaluated(repeated, tmp_path, metrics=["converted"]), "converted")["control_value"] == 0.5
    counted = evaluated(repeated, tmp_path, metrics=["converted"], answers=["yeses=count", "repeats=keep"])
    assert row_of(counted, "converted")["control_value"] == pytest.approx(50 / 60)


@pytest.mark.parametrize("shape", ["a row a user", "dated rows", "undated rows"])
def test_repeated_rows_are_asked_about_and_chance_ones_are_not(tmp_path, shape):
    frame = users(40, 40) if shape == "a row a user" else daily(users(40, 40))
    if shape == "dated rows":
        frame = frame.assign(day=[f"2026-03-{10 + row % 10}" for row in frame.index])
    clean, twice = evaluated(frame, tmp_path, **SPEND), pd.concat([frame, frame[: len(frame) // 3]])
    with pytest.raises(InputError, match=r"repeat an earlier one in every cell.*repeats=drop.*repeats=keep"):
        evaluated(twice, tmp_path, **SPEND)
    dropped = evaluated(twice, tmp_path, answers=["repeats=drop"], **SPEND)
    assert row_of(dropped, "spend")["control_value"] == pytest.approx(row_of(clean, "spend")["control_value"], rel=0.01)


def test_small_counts_repeat_by_chance(tmp_path):
    frame = daily(users(100, 100)).assign(spend=np.random.default_rng(0).poisson(1, 2000))
    assert row_of(evaluated(frame, tmp_path, **SPEND), "spend")["value"] == frame["spend"][1000:].sum() / 100


@pytest.mark.parametrize("header", ["email", "Member No", "household_key"])
@pytest.mark.parametrize("row_ids", [False, True])
def test_a_unit_is_found_under_other_headers(tmp_path, header, row_ids):
    frame = daily(users(30, 30))
    renamed = frame.rename(columns={"user_id": header}).assign(**{"id": frame.index} if row_ids else {})
    same(evaluated(renamed, tmp_path, **SPEND), evaluated(frame, tmp_path, **SPEND))


def test_a_column_that_keeps_to_the_arms_may_be_what_was_randomised(tmp_path):
    frame = users().assign(city=lambda f: [f"city {n // 40}" for n in f.index], browser=["a", "b", "c", "d"] * 100)
    with pytest.raises(InputError, match=r"each value of 'city' keeps to one arm.*--unit city.*--unit user_id"):
        evaluated(frame, tmp_path, **SPEND)
    assert evaluated(frame, tmp_path, headers={"unit": "city"}, **SPEND).counts == {"new": 5, "old": 5}
    with pytest.raises(InputError, match="rows=units"):
        evaluated(frame := frame.drop(columns="user_id"), tmp_path, **SPEND)
    assert evaluated(frame, tmp_path, answers=["rows=units"], **SPEND).counts == {"new": 200, "old": 200}
    harmless = frame.drop(columns="city").assign(page=frame["arm"] + " page")
    assert evaluated(harmless, tmp_path, **SPEND).counts == {"new": 200, "old": 200}


def test_in_a_trial_of_one_shops_customers_the_shop_is_not_the_unit(tmp_path):
    same(evaluated(users().assign(shop_id="s1"), tmp_path, **SPEND), evaluated(users(), tmp_path, **SPEND))


@pytest.mark.parametrize(
    ("header", "before", "after"),
    [("period", "pre_test", "test"), ("Phase", "Pre-Period", "Experiment"), ("when", "baseline", "post")],
)
def test_periods_are_known_by_other_names(tmp_path, header, before, after):
    frame = two_periods(20, 20)
    renamed = frame.replace({"before": before, "after": after}).rename(columns={"period": header})
    same(evaluated(renamed, tmp_path, **SPEND), evaluated(frame, tmp_path, **SPEND))


@pytest.mark.parametrize(
    ("header", "before", "after"), [("period", "2026-01", "2026-02"), ("is_post", 0, 1), ("wave", "T0", "T1")]
)
def test_periods_that_do_not_say_which_came_first_are_asked_about(tmp_path, header, before, after):
    frame = two_periods(20, 20)
    renamed = frame.replace({"before": before, "after": after}).rename(columns={"period": header})
    with pytest.raises(InputError, match=f"--answer before={before}.*before=none"):
        evaluated(renamed, tmp_path, **SPEND)
    same(evaluated(renamed, tmp_path, answers=[f"before={before}"], **SPEND), evaluated(frame, tmp_path, **SPEND))
    assert evaluated(renamed, tmp_path, answers=["before=none"], **SPEND).adjustment == "none"


def test_units_in_two_arms_can_be_left_out(tmp_path):
    frame = two_periods(20, 20)
    crossed = pd.concat([frame, frame[40:43].assign(arm="new", spend=1)])
    rest = evaluated(frame[~frame["user_id"].isin(["u0", "u1", "u2"])], tmp_path, **SPEND)
    same(dropped := evaluated(crossed, tmp_path, answers=["crossovers=drop"], **SPEND), rest)
    assert "3 of 40 units" in said(dropped)


def test_there_is_no_verdict_while_the_sample_ratio_fails(tmp_path):
    failed = evaluated(users(600, 450, lift=0.2), tmp_path, **SPEND)
    assert (row_of(failed, "spend")["verdict"], decide(failed).action) == ("not yet known", "check")
    planned = evaluated(users(600, 450, lift=0.2), tmp_path, split={"old": 4 / 7, "new": 3 / 7}, **SPEND)
    assert decide(planned).action == "roll out"


@pytest.mark.parametrize("size", [100, 8000])
@pytest.mark.parametrize("period", ["before", "after"])
def test_a_unit_that_decides_the_result_is_named(tmp_path, size, period):
    frame = two_periods(size, size, lift=0.02 if size == 100 else 0.002)
    wrong = (frame["user_id"] == "u7") & (frame["period"] == period)
    evaluation = evaluated(frame.assign(spend=frame["spend"].mask(wrong, 500_000)), tmp_path, **SPEND)
    rest = evaluated(frame[frame["user_id"] != "u7"], tmp_path, **SPEND)
    assert f"'u7' decides the result for spend: without it, that is {rest.results[0].estimate.in_words}" in said(
        evaluation
    )
    assert (decide(evaluation).action, rest.warnings) == ("check", [])


def slow_and_quick_converters():
    """Every third click converts: the next day in one arm, and up to eight days later in the other."""
    rows = []
    for user in range(2800):
        arm, day = ["old", "new"][user % 2], pd.Timestamp("2026-03-02") + pd.Timedelta(days=user // 200)
        rows += [(day, user, arm, "display"), (day, user, arm, "click")]
        delay = pd.Timedelta(days=1 if arm == "old" else user // 6 % 9)
        rows += [(day + delay, user, arm, "conversion")] * (user // 2 % 3 == 0)
    return pd.DataFrame(rows, columns=["date", "id", "arm", "event"])


@pytest.mark.parametrize("log_end", ["2026-04-30", "2026-03-15"])
def test_a_conversion_belongs_to_its_click(tmp_path, log_end):
    log = slow_and_quick_converters()
    arms = log[["id", "arm"]].drop_duplicates().assign(start="2026-03-02", end="2026-03-15")
    options = {"assignment": saved(arms, tmp_path / "arms.csv")}
    file = saved(log[log["date"] <= log_end], tmp_path / "log.csv")
    cvr = row_of(evaluate_trial(file, "old", **options), "cvr")
    assert cvr[["control_value", "value"]].tolist() == pytest.approx([1 / 3, 1 / 3], abs=0.003)
    assert row_of(evaluate_trial(file, "old", conversion_window=3, **options), "cvr")["verdict"] == "worse"


def test_a_log_too_short_for_the_conversions_gives_them_no_verdict(tmp_path):
    log = slow_and_quick_converters()
    cvr = row_of(evaluate_trial(saved(log[log["date"] <= "2026-03-05"], tmp_path / "log.csv"), "old"), "cvr")
    assert (cvr["verdict"], "too short" in cvr["note"]) == ("not yet known", True)


def test_clicks_exported_twice_are_asked_about(tmp_path):
    log = slow_and_quick_converters().assign(date=lambda rows: rows["date"] + pd.Timedelta(seconds=3725))
    with pytest.raises(InputError, match="repeats=drop"):
        evaluate_trial(saved(pd.concat([log, log[:500]]), tmp_path / "log.csv"), "old")


@pytest.mark.parametrize("header", ["event_time", "ts", "occurred_at"])
def test_the_date_of_events_is_found_under_other_headers(tmp_path, header):
    log = slow_and_quick_converters().query("date <= '2026-03-15'")
    same(
        *(
            evaluate_trial(saved(each, tmp_path / "log.csv"), "old")
            for each in (log, log.rename(columns={"date": header}))
        )
    )


def test_outcomes_that_repeat_under_new_row_numbers_are_asked_about(tmp_path):
    twice = pd.concat([users(), users()[-60:]]).assign(row_no=range(460))
    with pytest.raises(InputError, match="repeat an earlier one in their unit and outcomes"):
        evaluated(twice, tmp_path, **SPEND)
    same(evaluated(twice, tmp_path, answers=["repeats=drop"], **SPEND), evaluated(users(), tmp_path, **SPEND))


def test_a_units_own_trait_is_no_period(tmp_path):
    frame = users().assign(stage=["lead", "active"] * 200)
    same(
        evaluated(frame.assign(billing_period=frame["stage"]), tmp_path, **SPEND), evaluated(users(), tmp_path, **SPEND)
    )


def test_the_shapes_of_a_before_period_give_one_result(tmp_path):
    frame, options = two_periods(20, 20), {"randomised": False, **SPEND}
    before, after, expected = frame[:40], frame[40:], evaluated(frame, tmp_path, **options)
    weeks = [before.assign(spend=before["spend"] + shift, week=f"w{shift}") for shift in (-1, 0, 1)]
    for shape in (
        [*weeks, after],
        [before.assign(arm="old"), after],
        [before, after.assign(period="test"), before.assign(period="post")],
    ):
        same(evaluated(pd.concat(shape), tmp_path, **options), expected)


def test_outliers_do_not_hide_each_other(tmp_path):
    frame = users(lift=0.1)
    evaluation = evaluated(
        frame.assign(spend=frame["spend"].mask(frame.index.isin([3, 5, 300]), 5000)), tmp_path, **SPEND
    )
    rest = evaluated(frame.drop([3, 5, 300]), tmp_path, **SPEND).results[0].estimate
    assert f"without them, that is {rest.in_words}" in str(decide(evaluation))


@pytest.mark.parametrize(
    ("frame", "metric", "message"),
    [
        (users().assign(spend=lambda f: f["spend"].where(f["spend"] > 50, -999)), "spend", "stand for no value"),
        (users().assign(order_id=range(400)), "spend", "those who bought nothing seem to be missing"),
        (daily(users())[3:].rename(columns={"spend": "avg_basket"}), "avg_basket", "is an average"),
        (users().assign(city=lambda f: f["arm"] + " town"), "spend", "each value of 'city' keeps to one arm"),
        (
            daily(users())
            .rename(columns={"user_id": "email"})
            .assign(arm=lambda f: f["arm"].mask(f.index % 20 == 0, "new")),
            "spend",
            "100 of 400 units are in more than one arm",
        ),
    ],
)
def test_a_table_that_would_mislead_is_refused(tmp_path, frame, metric, message):
    with pytest.raises(InputError, match=message):
        evaluated(frame, tmp_path, metrics=[metric])
