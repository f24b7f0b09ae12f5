"""What goes wrong in practice with a table of outcomes. The cases that need logs are in test_shops.py."""

import numpy as np
import pandas as pd
import pytest
from ab.made_up import ad_counts, evaluated, row_of, said, two_periods, users

from liftworks.errors import InputError

SPEND = {"metrics": ["spend"]}
INTERVAL = ["difference_low", "difference_high"]


def test_empty_cells_are_named_and_their_units_do_not_narrow_the_interval(tmp_path):
    frame = users(lift=0.05)
    holed = frame.assign(spend=frame["spend"].mask(frame.index % 3 == 0))
    with pytest.raises(InputError, match=r"134 empty cells, such as in row 2.*--empty zero.*--empty unknown"):
        evaluated(holed, tmp_path, **SPEND)
    evaluation = evaluated(holed, tmp_path, empty_is_zero=False, **SPEND)
    (finding,) = [each for each in evaluation.findings if "Empty cells in 'spend'" in each.message]
    assert (finding.count, finding.rows[:2]) == (134, (2, 5))
    assert "left out" in finding.message

    row, rest = row_of(evaluation, "spend"), row_of(evaluated(holed.dropna(), tmp_path, **SPEND), "spend")
    assert row[INTERVAL].tolist() == pytest.approx(rest[INTERVAL].tolist())
    assert "134" in row["note"]
    as_zero = evaluated(holed, tmp_path, empty_is_zero=True, **SPEND)
    assert row_of(as_zero, "spend")["value"] == pytest.approx(holed["spend"][200:].sum() / 200)
    assert "counted as zero" in said(as_zero)


@pytest.mark.parametrize("randomised", [True, False])
@pytest.mark.parametrize("absent", [True, False])
def test_a_before_period_that_one_arm_partly_lacks_does_not_move_the_lift(tmp_path, randomised, absent):
    frame = two_periods(1000, 1000, lift=0.05)
    lacking = (frame["period"] == "before") & (frame["arm"] == "new") & (frame.index % 4 == 0)
    holed = frame[~lacking] if absent else frame.assign(spend=frame["spend"].mask(lacking))
    evaluation = evaluated(holed, tmp_path, randomised=randomised, **SPEND)
    row = row_of(evaluation, "spend")
    assert row[["lift", "chain_difference"]].tolist() == pytest.approx([0.05, 0.05], abs=0.01)
    assert row["units"] == (1000 if randomised else 750)
    assert "before the trial" in said(evaluation)


def test_the_control_is_the_arm_that_was_named(tmp_path):
    frame = users(lift=0.1)
    for control, arm, verdict in [("old", "new", "better"), ("new", "old", "worse")]:
        row = row_of(evaluated(frame, tmp_path, control, **SPEND), "spend")
        assert (row["arm"], row["verdict"]) == (arm, verdict)
        assert row["control_value"] == pytest.approx(frame.loc[frame["arm"] == control, "spend"].mean())
    with pytest.raises(InputError, match=r"'olde'.*arms found are 'new', 'old'"):
        evaluated(frame, tmp_path, "olde", **SPEND)


@pytest.mark.parametrize("shift", [-80, -52])
def test_under_a_negative_control_mean_the_lift_has_the_sign_of_the_difference(tmp_path, shift):
    frame = users(lift=0.1)
    row = row_of(evaluated(frame.assign(spend=(frame["spend"] + shift).round(2)), tmp_path, **SPEND), "spend")
    assert row["control_value"] < 0 < row["lift_low"] < row["lift"] < row["lift_high"]
    assert row["lift"] == pytest.approx(row["difference"] / -row["control_value"])
    assert row["verdict"] == "better"


def test_without_conversions_in_an_arm_cpa_is_empty_and_the_rest_stands(tmp_path):
    frame = ad_counts()
    frame.loc[frame["arm"] == "new", "conversions"] = 0
    table = evaluated(frame, tmp_path, preset="ads").table().set_index("metric")
    assert table.loc["cpa", ["value", "difference", "lift", *INTERVAL, "p_value", "p_adjusted"]].isna().all()
    assert table.loc[["cpa", "cvr", "nthr_p"], "verdict"].tolist() == ["not yet known", "worse", "better"]
    assert table.drop("cpa")[INTERVAL].notna().all(axis=None)


def test_a_numerator_of_zero_has_the_absolute_interval(tmp_path):
    frame = ad_counts()
    frame.loc[frame["arm"] == "new", "non_target_clicks"] = 0
    row = row_of(evaluated(frame, tmp_path, preset="ads"), "nthr_p")
    assert (row["value"], row["lift"], row["verdict"]) == (0, -1, "better")
    assert -0.32 < row["difference_low"] < row["difference"] < row["difference_high"] < -0.28


def test_an_arm_or_a_segment_with_one_unit_is_too_small_and_the_rest_is_reported(tmp_path):
    frame = users(lift=0.1).assign(city="Leeds")
    frame.loc[0, "arm"], frame.loc[399, "city"] = "lone", "York"
    split = {"old": 199 / 400, "new": 0.5, "lone": 1 / 400}
    table = evaluated(frame, tmp_path, segments=["city"], split=split, **SPEND).table().set_index(["arm", "segment"])
    sound = [("new", ""), ("new", "city=Leeds")]
    assert table.loc[sound, "verdict"].tolist() == ["better", "better"]
    assert len(small := table.drop(sound)) == 4
    assert small["note"].str.startswith("Too small").all()
    assert small["p_value"].isna().all()


def test_the_sample_ratio_check_uses_the_planned_shares(tmp_path):
    frame = users(old=952, new=48)
    assert evaluated(frame, tmp_path, split={"old": 0.95, "new": 0.05}, **SPEND).sample_ratio.p_value > 0.8
    assert "no split was given" in said(evaluated(frame, tmp_path, **SPEND))
    assert "check failed" in said(evaluated(frame, tmp_path, split={"old": 0.9, "new": 0.1}, **SPEND))


@pytest.mark.parametrize(
    ("new", "split"), [(48, {"old": 0.95, "new": 0.049, "newer": 0.001}), (0, {"old": 0.95, "new": 0.05})]
)
def test_a_planned_arm_with_no_units_fails_the_check(tmp_path, new, split):
    evaluation = evaluated(users(old=952, new=new), tmp_path, split=split, **SPEND)
    assert evaluation.sample_ratio.p_value == 0
    assert "check failed" in said(evaluation)


@pytest.mark.parametrize("constant", [0, 0.1, 1234.56])
def test_without_variation_before_the_estimate_is_unadjusted(tmp_path, constant):
    frame = two_periods()
    after = frame[frame["period"] == "after"]
    flat = row_of(
        evaluated(pd.concat([after, after.assign(period="before", spend=constant)]), tmp_path, **SPEND), "spend"
    )
    plain = row_of(evaluated(after, tmp_path, **SPEND), "spend")
    assert flat[["lift", *INTERVAL]].tolist() == pytest.approx(plain[["lift", *INTERVAL]].tolist())
    assert (flat["adjustment"], flat["note"]) == ("none", "Unadjusted: the before period does not vary.")


def test_one_unit_in_two_arms_is_refused_by_name(tmp_path):
    frame = users()
    with pytest.raises(InputError, match=r"1 of 400 units .* 'u7', which has both 'new' and 'old' as its arm"):
        evaluated(pd.concat([frame, frame.loc[[7]].assign(arm="new")]), tmp_path, **SPEND)


def test_a_unit_with_rows_only_before_the_trial_counts_as_zero(tmp_path):
    frame = two_periods()[:-10]
    evaluation = evaluated(frame, tmp_path, **SPEND)
    assert row_of(evaluation, "spend")["observed"] == pytest.approx(frame["spend"][600:].sum() / 200)
    assert "count as zero" in said(evaluation)


def test_arms_that_differed_before_bring_a_warning(tmp_path):
    frame = two_periods()
    assert not evaluated(frame, tmp_path, **SPEND).warnings
    picked = frame.assign(spend=frame["spend"] + np.where(frame["arm"] == "new", 10, 0))
    assert "--design observational" in said(evaluated(picked, tmp_path, **SPEND))
