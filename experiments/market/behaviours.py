"""Four ways in which customers might answer a menu.

A visitor arrives with an intended basket. A behaviour says how the menu changes their chance of ordering, and their
chance of moving that basket to each tier. Arrays broadcast, with tiers on the first axis, so that one formula serves
both a week of sampled visits and a batch of menus under quadrature. It may jump only where a basket meets a threshold.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from liftworks.experiments.market.population import SimulatedShop
from liftworks.experiments.market.tiers import Floats, TierArrays


class TrueResponse(NamedTuple):
    draw: Floats  # multiplies the chance of an order
    moves: Floats  # given an order, the chance of moving to each tier; the rest keep their intended basket


class Overshoot(NamedTuple):
    """How far past its threshold a moved basket lands: a beta-distributed share of the room there."""

    span: float  # the room above a top tier, in typical baskets
    alpha: float
    beta: float

    def room(self, shop: SimulatedShop, tiers: TierArrays) -> Floats:
        # Always less than the way to the next threshold, so a basket triggers the tier that it was aimed at.
        return 1 / (1 / (self.span * shop.typical_basket) + 1 / (tiers.ceilings() - tiers.thresholds))

    @property
    def mean_share(self) -> float:
        return self.alpha / (self.alpha + self.beta)

    def even_shares(self, count: int = 200) -> Floats:
        """Shares that are all as likely, for the mean of something that is not linear in them."""
        return betaincinv(self.alpha, self.beta, (np.arange(count) + 0.5) / count)


class Behaviour(NamedTuple):
    respond: Callable[[SimulatedShop, TierArrays, Floats, Floats], TrueResponse]
    overshoot: Overshoot
    noticing: float = 1.0  # the share of visitors who look at the menu at all
    carryover: float = 0.0  # the share of a top-up that the customer takes from their next order at that shop
    percent_value: float = 1.0  # what money saved by a percentage seems worth, against an amount off
    delivery_value: float = 1.0  # the same, for a waived fee

    def answer(self, shop: SimulatedShop, tiers: TierArrays, intended: Floats, taste: Floats) -> TrueResponse:
        """`respond`, over those who look and those who do not."""
        seen = tiers.in_whole(shop.price).perceived(self.percent_value, self.delivery_value)
        draw, moves = self.respond(shop, seen, intended, taste)
        if self.noticing == 1:
            return TrueResponse(draw, moves)
        overall = 1 + self.noticing * (draw - 1)
        return TrueResponse(overall, moves * self.noticing * draw / overall)

    def landings(self, shop: SimulatedShop, tiers: TierArrays, share: Floats | float) -> Floats:
        """Where a basket moved to each tier ends, if it takes this share of the room there."""
        if shop.price:
            return tiers.in_whole(shop.price).thresholds + 0 * np.asarray(share)
        return tiers.thresholds + self.overshoot.room(shop, tiers) * share

    def left_after(self, top_up: Floats, usual_basket: Floats) -> Floats:
        """The share of their next basket that a customer still wants after a top-up."""
        return np.maximum(1 - self.carryover * top_up / usual_basket, 0.1)


def calculating(shop: SimulatedShop, tiers: TierArrays, intended: Floats, taste: Floats) -> TrueResponse:
    """Weighs the extra saving of every tier above against the extra spend, and may skip a tier for a better one.

    The saving that they can expect makes them likelier to order.
    """
    held, gap, saving = _prospects(tiers, intended)
    effort_cost = 0.45 * gap + 0.04 * shop.typical_basket
    affordable = np.exp(-gap / (0.45 * shop.category.stretch * shop.typical_basket))
    odds = taste**2 * ((saving / effort_cost) ** 2 * affordable * 3)
    # The best tier alone decides whether they move, so that near copies of a tier win nothing.
    best = odds.max(axis=0, initial=0)
    moves = best / (1 + best) * odds**2 / np.maximum((odds**2).sum(axis=0), 1e-300)
    expected_saving = held + (moves * saving).sum(axis=0)
    draw = 1 + 0.16 * shop.category.pull * taste * np.tanh(expected_saving / (0.2 * shop.typical_basket))
    return TrueResponse(draw, moves)


def nearest(shop: SimulatedShop, tiers: TierArrays, intended: Floats, taste: Floats) -> TrueResponse:
    """Sees only the next tier up, and tops up if it is within a personal reach, which grows with the saving.

    They notice the menu at the checkout, so it wins no orders.
    """
    _, gap, saving = _prospects(tiers, intended)
    is_next = (gap > 0) & ((gap > 0).cumsum(axis=0) == 1)
    propensity = taste * saving / (taste * saving + 0.07 * shop.typical_basket)
    reach = 0.8 * shop.category.stretch * shop.typical_basket * propensity
    within_reach = np.exp(-((gap / np.maximum(reach, 1e-9)) ** 2))  # reaches follow a Rayleigh distribution
    return TrueResponse(np.ones_like(intended), 0.85 * is_next * np.sqrt(propensity) * within_reach)


def trimming(shop: SimulatedShop, tiers: TierArrays, intended: Floats, taste: Floats) -> TrueResponse:
    """Treats a threshold as the right amount to spend: tops up to one above, or trims back to the one just below.

    A discount that their basket already earns makes them a little likelier to order.
    """
    held, gap, saving = _prospects(tiers, intended)
    attraction = taste * np.tanh(saving / (0.15 * shop.typical_basket))
    top_up = 3.5 * attraction * np.exp(-gap / (0.26 * shop.category.stretch * shop.typical_basket))

    is_held = (gap == 0) & (intended < tiers.ceilings())
    # Trimming tempts most at a fifth over the threshold: nearer there is nothing to drop, and further it is too much.
    excess = is_held * (intended / tiers.thresholds - 1) / 0.2
    rate = tiers.worth(tiers.thresholds) / tiers.thresholds
    trim = 1.3 * taste * (excess**2 * np.exp(2 - 2 * excess) * np.tanh(rate / 0.1))

    odds = top_up + trim
    draw = 1 + 0.12 * shop.category.pull * taste * np.tanh(held / (0.12 * intended))
    return TrueResponse(draw, odds / (1 + odds.sum(axis=0)))


def headline(shop: SimulatedShop, tiers: TierArrays, intended: Floats, taste: Floats) -> TrueResponse:
    """Is won by the best advertised rate whatever the basket, and put off by many tiers or by unreachable ones.

    They seldom do the sums, and top up only across a short gap.
    """
    _, gap, saving = _prospects(tiers, intended)
    # A steep rate on a token threshold fools nobody: it counts as a rate on a typical basket.
    advertised_on = (tiers.thresholds**6 + shop.typical_basket**6) ** (1 / 6)
    best_rate = (tiers.worth(advertised_on) / advertised_on).max(axis=0, initial=0)
    won = 1 + 0.17 * shop.category.pull * taste * np.tanh((best_rate / 0.13) ** 1.5)
    clutter = 1 / (1 + 0.008 * max(len(tiers.thresholds) - 1, 0) ** 2)
    unreachable = 1 / (1 + (2.1 * shop.typical_basket / tiers.thresholds) ** 5)
    draw = won * clutter * (1 - 0.14 * unreachable).prod(axis=0)

    is_short = 1 / (1 + (gap / (0.2 * shop.category.stretch * shop.typical_basket)) ** 4)
    odds = 0.7 * taste * (is_short * np.tanh(saving / (0.1 * shop.typical_basket)))
    return TrueResponse(draw, odds / (1 + odds.sum(axis=0)))


BEHAVIOURS: Mapping[str, Behaviour] = {
    "calculating": Behaviour(calculating, Overshoot(span=0.3, alpha=1, beta=4)),  # mostly just past the threshold
    "nearest": Behaviour(nearest, Overshoot(span=0.3, alpha=2, beta=3)),  # adds one more item, whatever it costs
    "trimming": Behaviour(trimming, Overshoot(span=0.12, alpha=0.7, beta=2.5)),  # aims for the very cent
    "headline": Behaviour(headline, Overshoot(span=0.35, alpha=1, beta=1)),  # anywhere in the room
}


def _prospects(tiers: TierArrays, intended: Floats) -> tuple[Floats, Floats, Floats]:
    """The discount that a basket already earns, then the gap up to each tier and the extra saving there.

    Gap and saving are zero for a tier that the basket has reached.
    """
    held = tiers.payout(intended)
    gap = np.maximum(tiers.thresholds - intended, 0)
    return held, gap, np.maximum(tiers.worth(tiers.thresholds) - held, 0) * (gap > 0)
