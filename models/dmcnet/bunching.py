"""Finds amounts just above which orders bunch, though no campaign of the log has its threshold there.

Such a bunch is the mark of an offer that the campaigns table lacks, such as free delivery.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.exposures import ExposureLog

REACH = (0.7, 1.25)  # the multiples of its amount between which such an offer distorts the baskets
EXPLAINED_WITHIN = 1.45  # a campaign's threshold within this factor of an amount accounts for the baskets around it
WINDOWS = {"far below": (0.6, 0.75), "below": (0.92, 1.0), "above": (1.0, 1.08), "far above": (1.16, 1.35)}
MIN_ORDERS, MIN_RATIO, MIN_SCORE = 200, 1.5, 4.5  # the score is in standard errors; hundreds of amounts are tried
MAX_BUNCHES = 3


class Bunch(NamedTuple):
    amount: int  # in cents
    excess: float  # the extra orders just above it, as a share of all


def unexplained_bunches(shown: ExposureLog) -> dict[str, list[Bunch]]:
    orders = shown.rows.loc[(shown.rows["basket"] > 0).fillna(False), ["shop_id", "exposure", "basket"]]
    found = {}
    for shop_id, own in orders.groupby("shop_id"):
        if len(own) >= MIN_ORDERS and (bunches := _bunches(own, shown.exposures["menu"])):
            found[str(shop_id)] = bunches
    return found


def _bunches(orders: pd.DataFrame, menus: pd.Series) -> list[Bunch]:
    amounts, roundness = _round_amounts(*np.quantile(orders["basket"].to_numpy(float), [0.1, 0.97]))
    menu, distinct = pd.factorize(menus.to_numpy()[orders["exposure"]])
    baskets, basket = np.unique(orders["basket"].to_numpy(float), return_inverse=True)
    counts = np.bincount(menu * len(baskets) + basket, minlength=len(distinct) * len(baskets)).reshape(
        len(distinct), -1
    )
    explained = [
        (abs(np.log(amounts[:, None] / [max(threshold, 1) for threshold, *_ in tiers])) < np.log(EXPLAINED_WITHIN)).any(
            1
        )
        for tiers in distinct
    ]
    free = ~np.array(explained).T  # (amounts, menus)

    # Orders at one amount are counted as one event, so a popular price is no evidence of a bunch.
    density, variance = {}, {}
    for name, (low, high) in WINDOWS.items():
        inside = np.searchsorted(baskets, amounts * low), np.searchsorted(baskets, amounts * high)
        tallies = [free[i] @ counts[:, start:stop] for i, (start, stop) in enumerate(zip(*inside, strict=True))]
        density[name] = np.array([tally.sum() for tally in tallies]) / np.log(high / low)
        variance[name] = np.array([tally @ tally + 1 for tally in tallies]) / np.log(high / low) ** 2

    def exceeds(one: str, other: str) -> np.ndarray:
        return (density[one] - density[other]) / np.sqrt(variance[one] + variance[other])

    # Either a step up that falls away again, or a dip just below it, where top-ups all land on one amount.
    step = np.minimum(exceeds("above", "below"), exceeds("above", "far above"))
    dip = np.minimum(exceeds("far below", "below"), exceeds("far above", "below"))
    around = np.maximum(density["below"], density["far above"])
    score = np.maximum(step, dip) * (density["above"] > MIN_RATIO * around)
    excess = (density["above"] - around) * np.log(WINDOWS["above"][1]) / np.maximum(free @ counts.sum(1), 1)

    bunches: list[Bunch] = []
    for i in np.argsort(-(density["above"] - density["below"]) * (1 + 0.04 * roundness), kind="stable"):
        apart = all(abs(np.log(amounts[i] / other.amount)) > np.log(EXPLAINED_WITHIN) for other in bunches)
        if score[i] > MIN_SCORE and apart:
            bunches.append(Bunch(int(amounts[i]), round(float(excess[i]), 4)))
    return sorted(bunches[:MAX_BUNCHES])


def _round_amounts(lowest: float, highest: float) -> tuple[np.ndarray, np.ndarray]:
    """Those of two significant figures, in cents, and how round each is."""
    figures = np.tile(np.arange(10, 100), 12)
    amounts = figures * 10.0 ** np.arange(12).repeat(90)
    wanted = (lowest <= amounts) & (amounts <= highest)
    return amounts[wanted], ((figures % 5 == 0) * 1 + (figures % 10 == 0))[wanted]
