from itertools import combinations

import numpy as np
import pytest

from liftworks.errors import InputError
from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search import paper
from liftworks.menus.search.paper import candidates, double_greedy, greedy, usm

A, B, C = (5000, 400), (6000, 500), (7000, 900)


def from_table(values, otherwise=0.0):
    return lambda menus: np.array([values.get(menu, otherwise) for menu in menus])


def test_algorithm_1_lists_every_pair_in_order():
    pairs = list(SearchSpace(Rules(), 550, 1000).pairs())
    assert pairs == [
        *[(600, 100), (700, 100), (700, 200), (800, 100), (800, 200)],
        *[(900, 100), (900, 200), (1000, 100), (1000, 200), (1000, 300)],
    ]


def test_algorithms_2_and_3_keep_the_best_pairs_that_fit():
    best_first = [
        (5000, 400),
        (5000, 300),  # a second discount for one threshold
        (5400, 600),  # under 5 away
        (6000, 400),  # the paper's example: after 4 off 50, 60 needs more than 4
        (6000, 500),
        (5500, 500),  # no discount is left between 4 and 5
    ]
    score = from_table({(tier,): 10.0 - i for i, tier in enumerate(best_first)})
    assert candidates(SearchSpace(Rules(), 5000, 6000), score) == ((5000, 400), (6000, 500))


def test_algorithm_4_keeps_what_adds_and_drops_what_costs():
    worth = {A: 3.0, B: -2.0, C: 1.0}

    def score(menus):
        return np.array([sum(worth[tier] for tier in menu) for menu in menus])

    assert {double_greedy((A, B, C), score, np.random.default_rng(seed)) for seed in range(20)} == {(A, C)}


def test_algorithm_4_weighs_adding_against_removing():
    # Adding A gains 3 and removing it gains 1, so it is kept three times in four. B then goes only if A stays.
    score, rng = from_table({(A,): 3.0, (B,): 2.0, (A, B): 1.0}), np.random.default_rng(0)
    results = [double_greedy((A, B), score, rng) for _ in range(1000)]
    assert set(results) == {(A,), (B,)}
    assert results.count((A,)) / 1000 == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("seed", range(10))
def test_algorithm_4_reaches_half_the_optimum_of_a_directed_cut(seed):
    """Cuts are non-negative, submodular and not monotone."""
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=(7, 7)) * (rng.random((7, 7)) < 0.4)
    tiers = tuple((i, i) for i in range(7))
    cuts = {
        menu: sum(weights[i, j] for i, _ in menu for j, _ in set(tiers) - set(menu))
        for size in range(8)
        for menu in combinations(tiers, size)
    }
    assert np.mean([cuts[double_greedy(tiers, from_table(cuts), rng)] for _ in range(100)]) >= max(cuts.values()) / 2


def test_greedy_stops_when_value_stops_rising():
    score = from_table({(): 0.0, (A,): 5.0, (B,): 4.0, (C,): 3.0, (A, C): 6.0, (B, C): 9.0}, otherwise=-1.0)
    assert greedy(SearchSpace(Rules(), 5000, 7000), score, np.random.default_rng(0)) == (A, C)


def test_usm_cuts_its_set_to_size_by_dropping_the_least_useful():
    worth = {A: 3.0, B: 1.0, C: 2.0}

    def score(menus):
        return np.array([sum(worth.get(tier, -1.0) for tier in menu) for menu in menus])

    assert usm(SearchSpace(Rules(tiers=2), 5000, 7000), score, np.random.default_rng(0)) == (A, C)


def test_too_many_pairs_are_refused_before_any_is_valued(monkeypatch):
    monkeypatch.setattr(paper, "MAX_PAIRS", 1000)
    with pytest.raises(InputError, match=r"more than 1,000\. Raise --step"):
        candidates(SearchSpace(Rules(step=1), 0, 10_000), pytest.fail)
