"""What a top-up takes from the customer's next order: those who stock up buy less the next time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

SHARES = np.linspace(0, 1, 101)  # of a top-up, that might be only brought forward
PRIOR = np.r_[0.75, np.full(100, 0.25 / 100)]  # in most markets none of it, and in the rest any share
MIN_CUSTOMERS = 30  # who came back, for their spread to be a measure of chance


class Carryover(NamedTuple):
    share: float  # of what top-ups add, that later orders lose
    error: float  # its standard deviation


def carryover_of(orders: pd.DataFrame) -> Carryover:
    """From orders with `customer` (missing for guests), `shop`, `exposure`, `day`, `scale`, `basket` and two more.

    `expected` is the mean basket of the order's exposure, and `added` the top-up that the model infers from its basket.
    """
    known = orders.dropna(subset="customer")
    known = known.assign(
        excess=known["basket"].clip(upper=3 * known["expected"]) - known["expected"],
        surprise=known["added"] - known.groupby("exposure")["added"].transform("mean"),
        # Orders of one day come in no known sequence.
        alone=~known.duplicated(["customer", "day"], keep=False),
    ).sort_values(["customer", "day"])
    late = known["day"].quantile(0.75, interpolation="lower")

    share = variance = 0.0
    # The next order at the same shop, and the very next order if it is at another.
    for keys, elsewhere in ((["customer", "shop"], False), (["customer"], True)):
        following = known.groupby(keys)[["shop", "day", "scale", "excess", "surprise", "alone"]].shift(-1)
        paired = following["day"].notna() & ((following["shop"] != known["shop"]) == elsewhere)
        # The log's end hides the last orders' successors, but as many of the last orders have a predecessor.
        returning = (following.loc[paired, "day"] >= late).sum() / max((known["day"] >= late).sum(), 1)
        usable = paired & known["alone"] & following["alone"].eq(True)
        if measured := _slope(known[usable], following[usable]):
            returning = returning if elsewhere else 1 - (1 - returning) ** 2  # given as long again to come back
            share, variance = share + returning * measured.share, variance + (returning * measured.error) ** 2

    posterior = np.log(PRIOR) - (np.square(SHARES - share) / (2 * variance) if variance else 0)
    posterior = np.exp(posterior - posterior.max())
    # Guests cannot be followed, so their orders keep the prior.
    followed = orders["customer"].notna().mean() if len(orders) else 0
    posterior = followed * posterior / posterior.sum() + (1 - followed) * PRIOR
    mean = posterior @ SHARES
    return Carryover(float(mean), float(np.sqrt(posterior @ np.square(SHARES - mean))))


def _slope(first: pd.DataFrame, second: pd.DataFrame) -> Carryover | None:
    """The share of a top-up that the second order of a pair loses, if these pairs can tell.

    Customers who top up are not like the others, so each pair is compared with itself in reverse: without carryover,
    a top-up would foretell the order after it no more than it recalls the one before.
    """
    weights = 1 / (first["scale"] * second["scale"])
    exposure = (weights * (first["surprise"] ** 2 + second["surprise"] ** 2)).sum() / 2
    # A customer's pairs share orders, so they are summed before their spread is measured.
    asymmetry = weights * (second["surprise"] * first["excess"] - first["surprise"] * second["excess"])
    by_customer = asymmetry.groupby(first["customer"]).sum()
    if np.count_nonzero(by_customer) < MIN_CUSTOMERS or not exposure > 0:
        return None
    return Carryover(by_customer.sum() / exposure, np.sqrt(np.square(by_customer).sum()) / exposure)
