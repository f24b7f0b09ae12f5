"""Verdicts and intervals from a measurement's totals."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from liftworks.experiments.ab.comparison import compare
from liftworks.experiments.ab.decision import decide
from liftworks.experiments.ab.measured_results import evaluate_measurement, result_of
from liftworks.experiments.ab.measurement import ArmTotals, Exact, Measurement, Noisy
from liftworks.experiments.ab.sample import Sample
from liftworks.tables.trials.units import Units

USERS = 2000


def totals(clicks, conversions, noise=0.0, rng=None, open_clicks=0):
    def exact(values):
        return {"total": values.sum(), "squares": values @ values}

    drawn = rng.laplace(0, noise / 2, 2).sum() if noise else 0
    return ArmTotals(
        users=len(clicks),
        clickers=len(clicks),
        clicks=Exact(**exact(clicks)),
        open_clicks=open_clicks,
        spend=Exact(**exact(clicks / 2)),
        conversions=Noisy(**exact(conversions) | {"total": conversions.sum() + drawn}, variance=noise**2),
    )


def measurement(old, new):
    days = {"first_day": date(2026, 3, 1), "last_day": date(2026, 3, 14), "window_days": 7}
    caps = {"epsilon": 2.0, "max_conversions": 8, "max_value": None}
    return Measurement(simulated=True, advertiser="", **days, **caps, arms={"old": old, "new": new})


def arm(rng, rate, clicks=1.0):
    clicked = rng.geometric(1 / clicks, USERS).astype(float)
    return clicked, rng.binomial(clicked.astype(int), rate).astype(float)


@pytest.mark.parametrize(("clicks", "most"), [(1, 1.01), (3, 1.4)])
def test_without_noise_an_interval_is_that_of_the_users_rows_or_a_little_wider(clicks, most):
    rng = np.random.default_rng(1)
    old, new = arm(rng, 0.05, clicks), arm(rng, 0.1, clicks)
    ours = result_of(measurement(totals(*old), totals(*new)), "cvr", "old", "new").estimate
    plain = compare(Sample(old[1], old[0]), Sample(new[1], new[0]))
    assert ours.difference == pytest.approx(plain.difference)
    assert 0.97 < (ours.difference_high - ours.difference_low) / (plain.difference_high - plain.difference_low) < most


@pytest.mark.parametrize("metric", ["cvr", "cpa"])
def test_noise_that_outweighs_chance_gives_no_false_verdicts(metric):
    rng = np.random.default_rng(2)
    trials = (measurement(*(totals(*arm(rng, 0.1), 25, rng) for _ in "ab")) for _ in range(1000))
    false = np.mean([result_of(each, metric, "old", "new").estimate.p_value < 0.05 for each in trials])
    assert 0.01 < false <= 0.065


def evaluated(old, new):
    sums = {"clicks": np.ones(2 * USERS), "displays": np.zeros(2 * USERS)}
    units = Units(pd.Categorical(["old", "new"] * USERS), sums)
    return {each.metric.name: each for each in evaluate_measurement(measurement(old, new), units, "old").overall}


def test_there_is_no_verdict_and_no_cvr_to_bid_by_while_many_clicks_can_still_convert():
    rng = np.random.default_rng(3)
    old, new = arm(rng, 0.05), arm(rng, 0.1)
    assert [evaluated(totals(*old), totals(*new))[name].verdict for name in ("cvr", "cpa")] == ["better"] * 2
    early = totals(*old, open_clicks=USERS // 2), totals(*new, open_clicks=USERS // 2)
    assert {each.verdict for each in evaluated(*early).values()} == {"not yet known"}
    assert measurement(*early).cvr is None
    assert "Measure again from 2026-03-22" in evaluated(*early)["cvr"].estimate.note


def test_a_stale_export_gives_no_verdict_and_an_arm_that_was_too_small_is_named():
    rng = np.random.default_rng(3)
    measured = measurement(totals(*arm(rng, 0.05)), totals(*arm(rng, 0.1)))
    sums = {"clicks": np.tile([1.0, 1, 0], USERS), "displays": np.zeros(3 * USERS)}
    units = Units(pd.Categorical(["old", "new", "holdout"] * USERS), sums)
    assert str(decide(evaluation := evaluate_measurement(measured, units, "old"))).startswith("Roll out new")
    assert "in 'holdout', where fewer than --min-size" in evaluation.warnings[-1]
    stale = evaluate_measurement(measured.model_copy(update={"stale": True}), units, "old")
    assert {each.verdict for each in stale.overall if each.metric.name == "cvr"} == {"not yet known"}


def test_counts_that_are_only_noise_give_no_negative_rate_and_no_cpa():
    nobody = totals(np.ones(USERS), np.zeros(USERS))
    low, high = (
        nobody.model_copy(update={"conversions": Noisy(total=each, squares=-9, variance=36)}) for each in (-4, 5)
    )
    results = evaluated(low, high)
    assert (results["cvr"].control_observed, results["cvr"].verdict) == (0, "not yet known")
    assert np.isnan(results["cpa"].observed)
    assert measurement(low, high).cvr is None


def test_the_first_format_opens():
    stored = Measurement.load(Path(__file__).parent / "format_1")
    assert (stored.epsilon, [arm.clickers for arm in stored.arms.values()]) == (2, [1500, 1500])
    assert 0.05 < stored.cvr < 0.1
