import math

import numpy as np
import pytest
from scipy import stats

from liftworks.registry.gate import compare


def test_equal_groups_agree_with_a_t_test_on_their_means():
    rng = np.random.default_rng(0)
    old, new = rng.random((2, 12, 30))
    verdict = compare(old.ravel(), new.ravel(), np.repeat(np.arange(12), 30), confidence=0.95)
    expected = stats.ttest_rel(new.mean(1), old.mean(1)).confidence_interval(0.9)
    assert (verdict.low, verdict.high) == pytest.approx(expected)


def test_a_better_challenger_is_promoted_and_a_worse_or_equal_one_is_not():
    rng = np.random.default_rng(0)
    losses, groups = rng.random(600), np.arange(600) % 20
    better = losses - 0.05 + rng.normal(0, 0.1, 600)
    assert compare(losses, better, groups).promote is True
    assert compare(better, losses, groups).promote is False
    assert compare(losses, losses, groups).promote is False


@pytest.mark.parametrize("sizes", [[50, 50], [200, 10, 10], [5, 20, 80, 300] * 5])
def test_luck_shared_within_groups_promotes_no_more_often_than_promised(sizes):
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    noise = (rng.normal(size=len(sizes))[groups] + rng.normal(size=len(groups)) for _ in range(1000))
    assert np.mean([compare(np.zeros(len(groups)), sampling_noise, groups).promote for sampling_noise in noise]) < 0.13


@pytest.mark.parametrize(
    ("old", "new", "groups", "promote", "reason"),
    [
        ([], [], [], False, "no held-out rows"),
        ([2, 2], [1, 1], ["a", "a"], False, "one group"),
        ([2, 2, 2], [1, 1, math.nan], "abc", False, "fails on 1"),
        ([2, 2, 2], [1, 1, -math.inf], "abc", False, "fails on 1"),
        ([1, 1, math.inf], [2, 2, 2], "abc", False, "no lower"),
        ([2, 2, math.nan], [1, 1, math.nan], ["a", None, "c"], True, "90% confidence"),
        ([math.nan, math.inf], [1, 1], "ab", True, "none of the held-out rows"),
        ([math.nan], [math.nan], "a", False, "Neither"),
    ],
)
def test_awkward_evidence(old, new, groups, promote, reason):
    verdict = compare(old, new, list(groups))
    assert verdict.promote is promote
    assert reason in verdict.reason


def test_rows_must_pair_up():
    with pytest.raises(ValueError, match="one value a row"):
        compare([1, 2], [1], ["a", "b"])
