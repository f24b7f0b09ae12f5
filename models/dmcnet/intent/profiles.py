"""Measures each shop's baskets: their spread, and the fixed prices at which many of them sit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from liftworks.models.dmcnet.batch import Batch
from liftworks.models.dmcnet.intent.baskets import CENTRES, BasketProfile
from liftworks.models.dmcnet.intent.priors import TERMS

MAX_PRICES = len(TERMS["popularity"].means)
POOLED_ORDERS = 20  # the market's spread counts as this many of a shop's own orders
MIN_ORDERS, MIN_SHARE = 4, 0.005  # at one amount, for it to be a fixed price
NEAR, MIN_LOCAL_SHARE = 0.025, 0.3  # and its share of the orders within 2.5% of it
MIN_TOTAL_SHARE = 0.05  # at all its fixed prices together, for a shop to have any
LANDING_ZONE = 1.1  # an amount this near above a threshold may be popular only because of the threshold
BANDWIDTH = 0.2  # in log baskets, over which the share at fixed prices is smoothed


class Amounts(NamedTuple):
    """A shop's distinct baskets, rising."""

    sizes: np.ndarray  # their logs, over its typical basket
    orders: np.ndarray
    landed: np.ndarray  # those of the orders that were just above a threshold


def profiles_of(data: Batch, bunches: Tensor, market_spread: float) -> BasketProfile:
    """A row for each slot of a shop, like `bunches`, which has the amounts of those that no campaign explains."""
    ordered = data.visits.basket > 0
    exposure, basket = data.visits.exposure[ordered], data.visits.basket[ordered]
    shops, ratios = len(bunches), basket[:, None] / data.exposures.thresholds[exposure]
    ratios = torch.cat([ratios, basket[:, None] / bunches[data.exposures.shop[exposure]]], 1)
    orders = pd.DataFrame(
        {
            "basket": basket.numpy(),
            "size": (basket / data.exposures.scale[exposure]).log().numpy(),
            "landed": ((ratios >= 1) & (ratios < LANDING_ZONE)).any(1).numpy(),
        }
    )
    spreads, smooth = np.full(shops, market_spread), np.ones((shops, len(CENTRES)))
    prices, widths = np.full((shops, MAX_PRICES), np.inf), np.zeros((shops, MAX_PRICES))
    for shop, own in orders.groupby(data.exposures.shop[exposure].numpy()):
        squares = np.square(own["size"].clip(-4 * market_spread, 4 * market_spread)).sum()
        spreads[shop] = max(0.2, np.sqrt((squares + POOLED_ORDERS * market_spread**2) / (len(own) + POOLED_ORDERS)))
        values, first, amount, count = np.unique(own["basket"], True, True, True)
        amounts = Amounts(own["size"].to_numpy()[first], count, np.bincount(amount, own["landed"]))
        fixed = _fixed_prices(amounts)
        if count[fixed].sum() >= MIN_TOTAL_SHARE * len(own):
            sizes = amounts.sizes[fixed]
            prices[shop, : len(sizes)] = values[fixed]
            widths[shop, : len(sizes)] = _widths(sizes) * _fixed_share(amounts, fixed, sizes)
            smooth[shop] = 1 - _fixed_share(amounts, fixed, spreads[shop] * CENTRES.numpy())
    return BasketProfile(*(torch.tensor(part, dtype=torch.float) for part in (spreads, prices, widths, smooth)))


def _fixed_prices(amounts: Amounts) -> np.ndarray:
    sizes, orders, landed = amounts
    total = np.r_[0, orders.cumsum()]
    nearby = total[np.searchsorted(sizes, sizes + NEAR)] - total[np.searchsorted(sizes, sizes - NEAR)]
    least = np.maximum(max(MIN_ORDERS, MIN_SHARE * orders.sum()), MIN_LOCAL_SHARE * nearby)
    fixed = orders - landed >= least
    # Among fixed prices, one that has only ever been just above a threshold is most likely another.
    doubtful = (orders >= least) & ~fixed
    fixed[doubtful] = _fixed_share(amounts, fixed, sizes[doubtful]) > 0.5
    return fixed & (pd.Series(orders * fixed).rank(method="first", ascending=False).to_numpy() <= MAX_PRICES)


def _fixed_share(amounts: Amounts, fixed: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Of the orders near each size. A fixed price never has none."""
    kernel = np.exp(-np.square((at[:, None] - amounts.sizes) / BANDWIDTH) / 2)
    counted = amounts.orders - amounts.landed * ~fixed
    return (kernel @ (counted * fixed)) / (kernel @ counted + 1)


def _widths(sizes: np.ndarray) -> np.ndarray:
    """From halfway to the price below to halfway to the one above, as far as the smoothing reaches."""
    reach = np.minimum(np.diff(sizes, prepend=-np.inf, append=np.inf) / 2, 1.5 * BANDWIDTH)
    return reach[:-1] + reach[1:]
