import math
import re

import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.tables import Dataset

BAD = {
    "search": ["fastest", ""],
    "objective": ["revenue"],
    "tiers": [0, 9, 2.5],
    "min_gap": [-1, 0.005, 1e300],
    "step": [0, -1, 0.001, 1.005, 12_345_678.001, 1e300],
    "threshold_step": [0, -5, 0.001, 1e300],
    "max_rate": [0, -0.1, 1, 30],
    "margin": [0, -0.1, 25],
    "budget": [-0.01, 1e300],
    "max_change": [-0.1, 1e300],
    "max_changed_shops": [-1, 1.5],
    "seed": [-1, 2**32, 0.5],
}


def orders(*baskets, **tables):
    cents = pd.array([None if basket is None else round(100 * basket) for basket in baskets], dtype="Int64")
    visits = pd.DataFrame({"date": pd.Timestamp("2025-01-06"), "shop_id": "a", "basket": cents})
    return Dataset(visits=visits, **tables)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_value_is_refused_with_its_option_and_what_is_wanted(name):
    for value in (*BAD[name], math.nan, math.inf, -math.inf):
        with pytest.raises(
            InputError, match=rf"^--{name.replace('_', '-')} must be .+, not {re.escape(str(value) or 'empty')}\.$"
        ):
            Request(**{name: value})


def test_a_huge_amount_is_told_that_it_is_too_large():
    with pytest.raises(InputError, match=r"--step must be .* below 10,000,000,000,000"):
        Request(step=1e20)


def test_values_at_the_edges_are_taken():
    Request(tiers=8, min_gap=0, step=0.01, margin=1, budget=0, max_change=0, max_changed_shops=0, seed=2**32 - 1)
    for amount in (0.07, 0.29, 1.1, 19.99, 987_654_321.07):
        Request(step=amount, min_gap=amount)


def test_defaults_follow_the_currency_and_given_amounts_do_not():
    dollars, yen = orders(20, 45, None, 90), orders(2000, 4500, None, 9000)
    assert Request().rules_for(dollars) == Rules(3, 500, 100, 0.3, threshold_step=500)
    assert Request().rules_for(yen) == Rules(3, 50_000, 10_000, 0.3, threshold_step=50_000)
    assert Request(threshold_step=1).rules_for(dollars) == Rules(3, 500, 100, 0.3)
    assert Request(step=12.5, min_gap=0, tiers=2, exact_tiers=True).rules_for(yen) == Rules(
        2, 0, 1250, 0.3, True, 50_000
    )


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"max_rate": 1e-7}, "No menu can meet --threshold-step .*, --step 1 and --max-rate 1e-07"),
        ({"max_rate": 5e-324}, "No menu can meet --threshold-step .*, --step 1 and --max-rate"),
        ({"step": 123_456_789}, "No menu can meet --threshold-step .*, --step 123456789 and --max-rate 0.3"),
        ({"step": 0.03, "min_gap": 1e9, "exact_tiers": True}, "--tiers 3, --min-gap 1000000000"),
        ({"step": 0.03, "min_gap": 190, "tiers": 8, "exact_tiers": True, "max_rate": 0.001}, "--min-gap 190"),
        ({"step": 0.01}, r"--step 0.01 is too fine for baskets of about 45\. Try 1\."),
        ({"locked": ("a", "b")}, "--locks names shops that the data does not hold: 'b'"),
        ({"current": dict.fromkeys("bcdefgh", ())}, "--current names .* 'f' and 2 more"),
        ({"objective": "profit"}, "needs margins, and there is none for 'a'"),
    ],
)
def test_what_the_data_cannot_answer_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        Request(**asked).rules_for(orders(20, 45, 900))


def test_a_margin_of_zero_is_a_margin():
    assert Request(objective="profit").rules_for(orders(45, shops=pd.DataFrame({"shop_id": ["a"], "margin": [0.0]})))


def test_a_log_without_baskets_is_refused():
    with pytest.raises(InputError, match="holds no orders"):
        Request().rules_for(orders(None, 0))
    with pytest.raises(InputError, match="log of offers"):
        Request().rules_for(Dataset(offers=pd.DataFrame({"shop_id": ["a"]})))
