"""What happens week by week: the season, the sellers' guesses, and the visits."""

import sys
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from liftworks.experiments.market.behaviours import Behaviour
from liftworks.experiments.market.population import SPENDS, TASTES, Customers, SimulatedShop
from liftworks.experiments.market.tiers import MIN_GAP, Floats, Ints, TierArrays, least_threshold, max_discount, rises
from liftworks.tiers import Kind

KINDS: tuple[Kind, ...] = get_args(Kind)
SEASON_WEEKS = 9
CAPPED_SHARE = 0.3  # of menus of percentages
TIER_COUNT_SHARES = (0.12, 0.25, 0.3, 0.23, 0.1)  # of menus with none to four tiers
DAY_SHARES = (0.12, 0.12, 0.13, 0.14, 0.17, 0.18, 0.14)  # of visits, from Monday


class Season(NamedTuple):
    """A week's effect on every shop. The defaults are an ordinary week."""

    order_rate: float = 1.0
    basket_size: float = 1.0
    slowness: float = 0.0  # how far the order rate falls short of an ordinary week's, in standard deviations


class SampledVisits(NamedTuple):
    """One entry a visit in each array. Money is NaN where there was no order."""

    day: Ints
    customer: Ints
    basket: Floats  # in steps
    discount: Floats  # in units, as on the receipt
    delivery: Floats  # the fee paid, in units


def draw_season(week: int, confounded: bool, rng: np.random.Generator) -> Season:
    slowness = float(np.clip(1.25 * np.sin(2 * np.pi * week / SEASON_WEEKS) + rng.normal(0, 0.45), -2, 2))
    swing = 0.16 if confounded else 0.06
    return Season(order_rate=1 - swing * slowness, basket_size=rng.uniform(0.97, 1.03), slowness=slowness)


def guess_menu(shop: SimulatedShop, caution: float, rng: np.random.Generator) -> TierArrays:
    """A seller's legal menu, drawn with no knowledge of the customers. `caution` deepens the discounts."""
    count = rng.choice(len(TIER_COUNT_SHARES), p=TIER_COUNT_SHARES)
    guesses = np.sort(shop.typical_basket * np.geomspace(0.6, 3, 100)[rng.integers(100, size=count)])
    thresholds = guesses.round().astype(int)
    rates = 0.03 + 0.27 / (1 + np.exp(0.55 - caution + rng.normal(0, 0.9) + rng.normal(0, 0.45, count)))
    discounts = np.minimum(np.ceil(thresholds * rates).astype(int), max_discount(thresholds))

    kept: list[int] = []
    for tier in range(count):
        if not kept or (thresholds[tier] - thresholds[kept[-1]] >= MIN_GAP and discounts[tier] > discounts[kept[-1]]):
            kept.append(tier)
    return TierArrays(thresholds[kept], discounts[kept])


def round_menu(shop: SimulatedShop, caution: float, rng: np.random.Generator) -> TierArrays:
    """What a seller prints once and keeps: a round threshold near the typical basket, and sometimes one more."""
    thresholds = 5 * np.ceil(shop.typical_basket * rng.uniform([0.8, 1.7], [1.5, 2.3]) / 5).astype(int)
    discounts = np.ceil(thresholds * np.sort(rng.uniform(0.05, 0.15, 2)) * np.exp(caution / 4)).astype(int)
    is_legal = rises(thresholds, discounts) and (discounts <= max_discount(thresholds)).all()
    count = 1 + (rng.random() < 0.4 and is_legal)
    return TierArrays(thresholds[:count], discounts[:count])


def in_percentages(amounts: TierArrays, rng: np.random.Generator) -> TierArrays:
    """Rising whole percentages, about as deep as these amounts. Caps bind from 1.2 to 2 times each threshold."""
    percents = np.sort(np.round(100 * amounts.discounts / amounts.thresholds).astype(int))
    percents, kept = np.unique(percents, return_index=True)
    thresholds = amounts.thresholds[kept]
    reach = rng.uniform(1.2, 2) if rng.random() < CAPPED_SHARE else np.inf
    return TierArrays.percentages(thresholds, percents, np.ceil(reach * thresholds * percents / 100))


class Sellers(NamedTuple):
    """How a market's sellers set their menus."""

    choose: Callable[[SimulatedShop, float, np.random.Generator], TierArrays]
    change_chance: float  # in a week
    pause: Container[int] = ()  # weeks with no campaign, after which they choose again

    def menu(self, shop: SimulatedShop, kind: str, caution: float, rng: np.random.Generator) -> TierArrays:
        """A new menu of this kind, or of any if it is `mixed`."""
        if kind == "mixed":
            kind = KINDS[rng.integers(len(KINDS))]
        if kind == "delivery":
            # A fee cannot be deepened, so caution lowers the threshold.
            guess = self.choose(replace(shop, typical_basket=shop.typical_basket * np.exp(-caution / 4)), 0, rng)
            threshold = rng.permutation(guess.thresholds)[:1].clip(min=least_threshold(shop.fee))
            return TierArrays.free_delivery(threshold, shop.fee)
        guess = self.choose(shop, caution, rng)
        return in_percentages(guess, rng) if kind == "percent" else guess


SELLERS: Mapping[str, Sellers] = {
    "restless": Sellers(guess_menu, 0.5),
    "settled": Sellers(round_menu, 0.01),
    "pausing": Sellers(round_menu, 0, range(18, 30)),
    "idle": Sellers(round_menu, 0, range(sys.maxsize)),
}


def sample_visits(
    shop: SimulatedShop,
    customers: Customers,
    behaviour: Behaviour,
    menus: Sequence[TierArrays],
    seen: Callable[[Ints, Ints], Ints],
    season: Season,
    stocks: Floats,
    currency: int,
    rng: np.random.Generator,
) -> SampledVisits:
    """One shop's week. `seen` tells from the days and customers of visits which of the menus each sees.

    `stocks` has what each customer added to their last order there, and is brought up to date.
    """
    count = rng.poisson(shop.traffic)
    day = rng.choice(7, count, p=DAY_SHARES)
    customer = rng.choice(shop.neighbours, count, p=shop.visit_shares)
    spend, shown = SPENDS[customers.spend[customer]], seen(day, customer)
    wanted = shop.baskets.sample(count, rng) * spend * season.basket_size
    ordering = rng.random(count)
    overshoots = rng.beta(behaviour.overshoot.alpha, behaviour.overshoot.beta, count)
    choosing, (basket, discount, delivery) = rng.random(count), np.empty((3, count))

    # With carryover, a customer's second visit of the week must wait for the outcome of their first.
    by_day = pd.Series(customer).iloc[np.argsort(day, kind="stable")]
    turns = by_day.groupby(by_day).cumcount().sort_index().to_numpy() if behaviour.carryover else np.zeros(count)
    for turn, number in sorted(set(zip(turns, shown, strict=True))):
        now, tiers = np.flatnonzero((turns == turn) & (shown == number)), menus[number].as_column()
        who = customer[now]
        intended = wanted[now] * behaviour.left_after(stocks[who], shop.baskets.mean * spend[now])
        if shop.price:
            intended = np.maximum(np.round(intended / shop.price), 1) * shop.price
        draw, moves = behaviour.answer(shop, tiers, intended, TASTES[customers.taste[who]])
        ordered = ordering[now] < shop.appeal * season.order_rate * draw
        choice = (choosing[now] >= moves.cumsum(axis=0)).sum(axis=0)  # one past the last tier means staying
        bought = np.vstack([behaviour.landings(shop, tiers, overshoots[now]), intended])[choice, np.arange(len(now))]
        basket[now] = np.where(ordered, bought, np.nan)
        off, is_free = tiers.receipt(bought, currency)
        discount[now] = np.where(ordered, off, np.nan)
        delivery[now] = np.where(ordered, shop.fee * currency * (1 - is_free), np.nan)
        stocks[who[ordered]] = np.maximum(bought - intended, 0)[ordered]
    return SampledVisits(day, customer, basket, discount, delivery)
