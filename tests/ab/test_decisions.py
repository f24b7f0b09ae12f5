"""Verdicts at any look, and what they are turned into."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from ab.made_up import evaluated, saved, users
from scipy import stats

from liftworks.experiments.ab.comparison import compare
from liftworks.experiments.ab.decision import decide
from liftworks.experiments.ab.paired_t_test import compare_pairs
from liftworks.experiments.ab.sample import Sample
from liftworks.experiments.ab.sequential import ConfidenceSequence
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables.trials.units import Progress


@pytest.mark.parametrize("days", [14, 84])
def test_daily_looks_add_next_to_nothing_to_the_false_verdicts(days):
    sums = np.random.default_rng(0).standard_normal((40_000, days)).cumsum(axis=1)
    p_values = 2 * stats.norm.sf(abs(sums) / np.sqrt(np.arange(1, days + 1)))
    levels = [ConfidenceSequence.at(Progress(day, days)).alpha for day in range(1, days)]
    assert (p_values < 0.05).any(axis=1).mean() > 0.2
    assert 0.048 < (p_values < [*levels, 0.05]).any(axis=1).mean() < 0.06


@pytest.mark.parametrize("lift", np.linspace(0.02, 0.07, 6))
def test_an_early_interval_excludes_zero_exactly_when_its_p_value_passes(tmp_path, lift):
    early, final = (
        evaluated(users(lift=lift), tmp_path, metrics=["spend"], progress=Progress(day, 14)).results[0].estimate
        for day in (7, 14)
    )
    assert (early.lift_low > 0) == (early.p_value < 0.05)
    assert early.lift_low < final.lift_low < final.lift_high < early.lift_high


def test_a_fresh_log_with_no_planned_end_is_under_way(tmp_path):
    def progress(days_ago):
        log = users(10, 10).assign(event="display", date=date.today() - timedelta(days=days_ago))
        return evaluate_trial(saved(log, tmp_path / "log.csv"), "old").progress

    assert (progress(1), progress(10)) == ((1, None), None)


@pytest.mark.slow
def test_a_large_uneven_split_of_rare_spenders_keeps_its_error_rate():
    rng, ours, welch = np.random.default_rng(0), [], []
    for _ in range(150):
        spend = (rng.random(30_000) < 0.03) * rng.lognormal(3, 2, 30_000)
        ours.append(compare(Sample(spend[3000:]), Sample(spend[:3000])).p_value)
        welch.append(stats.ttest_ind(spend[3000:], spend[:3000], equal_var=False).pvalue)
    assert np.mean(np.less(ours, 0.05)) < 0.08 < np.mean(np.less(welch, 0.05))
    assert stats.kstest(ours, "uniform").pvalue > 0.01


def test_pairs_of_periods_are_compared_as_scipy_compares_them():
    control = np.random.default_rng(0).gamma(20, 5, 12)
    treated = control * np.random.default_rng(1).normal(1.1, 0.1, 12)
    found, expected = compare_pairs(Sample(control), Sample(treated)), stats.ttest_rel(treated, control)
    assert [found.p_value, found.difference_low] == pytest.approx([expected.pvalue, expected.confidence_interval().low])
    for ratio in (1 + found.lift_low, 1 + found.lift_high):
        assert stats.ttest_rel(treated, ratio * control).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("lift", "discount", "options", "headline"),
    [
        (0.2, 1, {"margin": 0.3}, "Roll out new"),
        (0.2, 9, {"margin": 0.3}, "Stop new: it lowers profit"),
        (0.2, 9, {}, "Roll out new only if your margin is above 5"),
        (0.2, 1, {}, "Roll out new"),
        (-0.2, 0, {}, "Stop new: it lowers gmv"),
        (-0.2, 0, {"progress": Progress(3, 14)}, "Stop new: it lowers gmv"),
        (0.05, 0, {"progress": Progress(3, 14)}, "Go on for 11 more days"),
        (0.04, 0, {"progress": Progress(14, 14)}, "Go on with a new trial of"),
        (0.0, 0, {}, "Stop, and keep old"),
    ],
)
def test_the_decision_goes_by_sales_with_profit_as_its_guard(tmp_path, lift, discount, options, headline):
    frame = users(lift=lift).rename(columns={"spend": "net_gmv"})
    frame["discounts"] = np.where(frame["arm"] == "new", discount * frame["net_gmv"] / 55, 0).round(2)
    decision = decide(evaluated(frame, tmp_path, **options))
    assert decision.headline.startswith(headline), decision
    assert decision.harm == ("lowers" in headline)


def test_of_several_arms_the_best_is_rolled_out_but_harm_comes_first_while_they_run(tmp_path):
    arms = [users(lift=lift)[200:].assign(arm=name) for name, lift in {"old": 0, "a": 0.1, "b": 0.2, "c": -0.2}.items()]
    frame = pd.concat(arms).drop(columns="user_id")
    assert decide(evaluated(frame, tmp_path, metrics=["spend"])).headline == "Roll out b"
    assert decide(evaluated(frame, tmp_path, metrics=["spend"], progress=Progress(5, 14))).headline.startswith("Stop c")
