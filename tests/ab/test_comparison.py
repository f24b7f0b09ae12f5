import itertools

import numpy as np
import pytest
import statsmodels.api as sm
import tea_tasting as tt
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW, ttest_ind

from liftworks.experiments.ab.comparison import compare
from liftworks.experiments.ab.permutation import PermutationTest
from liftworks.experiments.ab.sample import Sample


def welch(control, treated):
    interval = CompareMeans(DescrStatsW(treated), DescrStatsW(control)).tconfint_diff(usevar="unequal")
    return pytest.approx([*interval, ttest_ind(treated, control, usevar="unequal")[1]])


def inference(estimate):
    return [estimate.difference_low, estimate.difference_high, estimate.p_value]


def arms(treated, *columns):
    return [Sample(*(None if column is None else column[arm] for column in columns)) for arm in (~treated, treated)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_mean_has_welchs_interval_and_fiellers_lift(rng):
    control, treated = rng.normal(10, 2, 300), rng.normal(11, 4, 75)
    estimate = compare(Sample(control), Sample(treated))
    assert inference(estimate) == welch(control, treated)
    for lift in (estimate.lift_low, estimate.lift_high):
        assert ttest_ind(treated, control * (1 + lift), usevar="unequal")[1] == pytest.approx(0.05, abs=2e-4)


def test_a_ratio_has_the_error_of_a_weighted_regression_with_robust_errors(rng):
    treated, visits = np.arange(6000) < 3000, 1.0 + rng.poisson(20, 6000)
    orders = rng.binomial(visits.astype(int), rng.beta(4, 12, 6000) + 0.02 * treated).astype(float)
    fit = sm.WLS(orders / visits, sm.add_constant(treated.astype(float)), weights=visits).fit(cov_type="HC1")
    estimate = compare(*arms(treated, orders, visits))
    assert estimate.difference == pytest.approx(fit.params[1])
    assert inference(estimate)[:2] == pytest.approx(fit.conf_int()[1], rel=1e-3)


def test_cuped_agrees_with_a_regression_on_the_before_period(rng):
    treated, before = np.arange(4000) < 1000, rng.normal(50, 10, 4000)
    after = 0.8 * before + rng.normal(0, 3, 4000) + treated
    fit = sm.OLS(after, sm.add_constant(np.column_stack([treated, before]))).fit(cov_type="HC2")
    estimate = compare(*arms(treated, after, None, before))
    assert estimate.adjustment == "CUPED"
    assert inference(estimate)[:2] == pytest.approx(fit.conf_int()[1], abs=0.002)


def test_a_difference_in_differences_is_welchs_test_of_the_changes(rng):
    treated = np.arange(200) < 60
    before = rng.normal(50, 10, 200) + 20 * treated
    change = rng.normal(3, 2, 200) + treated
    estimate = compare(*arms(treated, before + change, None, before), randomised=False)
    assert inference(estimate) == welch(change[~treated], change[treated])
    assert estimate.lift == pytest.approx(estimate.difference / (before[treated].mean() + change[~treated].mean()))


def test_tea_tastings_global_settings_change_nothing(rng):
    control, treated = rng.normal(10, 2, (2, 30))
    with tt.config_context(confidence_level=0.5, alternative="less", use_t=False, equal_var=True):
        assert inference(compare(Sample(control), Sample(treated))) == welch(control, treated)


@pytest.mark.parametrize("small_is_treated", [True, False])
def test_the_permutation_test_matches_all_assignments_in_turn(rng, small_is_treated):
    values = rng.lognormal(0, 1.5, 20) * np.repeat([3, 1], [4, 16])
    chosen = np.array([np.isin(range(20), each) for each in itertools.combinations(range(20), 4)])
    small, large = (np.broadcast_to(values, chosen.shape)[arm].reshape(len(chosen), -1) for arm in (chosen, ~chosen))
    t = stats.ttest_ind(small, large, axis=1, equal_var=False).statistic
    samples = [Sample(values[4:]), Sample(values[:4])][:: 1 if small_is_treated else -1]
    exact = 2 * min(np.mean(t >= t[0]), np.mean(t <= t[0]))
    assert PermutationTest(*samples, 0.05).p_value() == pytest.approx(exact, abs=0.02)


def test_skewed_shops_keep_the_error_rate_that_welchs_test_loses(rng):
    treated, ours, theirs = np.arange(100) < 12, [], []
    for _ in range(400):
        sales = rng.lognormal(0, 2, 100)
        ours.append(PermutationTest.if_needed(*arms(treated, sales), 0.05).p_value() < 0.05)
        theirs.append(ttest_ind(sales[treated], sales[~treated], usevar="unequal")[1] < 0.05)
    assert 0.025 <= np.mean(ours) <= 0.075
    assert np.mean(theirs) > 0.12


def test_a_lift_planted_in_skewed_shops_moves_the_interval_by_just_that(rng):
    """So the interval covers a planted lift exactly as often as it covers none in an A/A test."""
    treated, before = np.arange(375) < 75, rng.lognormal(0, 1.8, 375)
    after = before * rng.lognormal(0, 0.1, 375)
    for history in (None, before):
        plain, planted = (compare(*arms(treated, after * (1 + lift * treated), None, history)) for lift in (0, 0.2))
        assert plain.test == planted.test == "permutation"
        first, second = (np.log1p([each.lift_low, each.lift, each.lift_high]) for each in (plain, planted))
        assert second - first == pytest.approx([np.log(1.2)] * 3, abs=0.05 * np.ptp(first))  # the deals differ


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32 - 1),
    sizes=st.tuples(st.sampled_from([2, 3, 8, 40]), st.sampled_from([2, 8, 40])),
    skew=st.sampled_from([0.1, 1, 2.5]),
    lift=st.sampled_from([-1, -0.4, 0, 0.3, 2]),
    offset=st.sampled_from([0, 0, -1, -30]),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_the_intervals_and_the_p_value_agree(seed, sizes, skew, lift, offset, flags):
    (is_ratio, has_before, randomised, whole), rng = flags, np.random.default_rng(seed)
    treated, size = np.repeat([False, True], sizes), rng.lognormal(0, skew, sum(sizes))
    after, denom, before, denom_before = size * rng.lognormal(0, 0.4, (4, sum(sizes)))
    columns = [after * (1 + lift * treated) + offset, denom if is_ratio else None]
    columns += [before + offset, denom_before if is_ratio else None] * has_before
    columns = [np.floor(column) if whole and column is not None else column for column in columns]
    found = compare(*arms(treated, *columns), randomised=randomised)

    intervals = [(found.difference_low, found.difference, found.difference_high)]
    for low, estimate, high in [*intervals, (found.lift_low, found.lift, found.lift_high)]:
        if np.isnan(low):
            assert found.note
        else:
            assert low - 1e-9 <= estimate <= high + 1e-9
            assert (low > 0 or high < 0) == (found.p_value < 0.05)
