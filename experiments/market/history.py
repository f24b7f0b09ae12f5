"""What happens week by week: the season, the sellers' guesses, and the visits."""

from typing import NamedTuple

import numpy as np

from liftworks.experiments.market.behaviours import Behaviour
from liftworks.experiments.market.population import SPENDS, TASTES, Customers, Shop
from liftworks.experiments.market.tiers import MIN_GAP, Floats, Ints, Tiers, max_discount

SEASON_WEEKS = 9
CHANGE_CHANCE = 0.5
TIER_COUNT_SHARES = (0.12, 0.25, 0.3, 0.23, 0.1)  # of menus with none to four tiers
DAY_SHARES = (0.12, 0.12, 0.13, 0.14, 0.17, 0.18, 0.14)  # of visits, from Monday


class Season(NamedTuple):
    """A week's effect on every shop. The defaults are an ordinary week."""

    order_rate: float = 1.0
    basket_size: float = 1.0
    slowness: float = 0.0  # how far the order rate falls short of an ordinary week's, in standard deviations


class Visits(NamedTuple):
    """One entry a visit in each array. Money is in steps, and NaN where there was no order."""

    day: Ints
    customer: Ints
    basket: Floats
    discount: Floats


def draw_season(week: int, confounded: bool, rng: np.random.Generator) -> Season:
    slowness = float(np.clip(1.25 * np.sin(2 * np.pi * week / SEASON_WEEKS) + rng.normal(0, 0.45), -2, 2))
    swing = 0.16 if confounded else 0.06
    return Season(order_rate=1 - swing * slowness, basket_size=rng.uniform(0.97, 1.03), slowness=slowness)


def guess_menu(shop: Shop, worry: float, rng: np.random.Generator) -> Tiers:
    """A seller's legal menu, drawn with no knowledge of the customers. `worry` deepens the discounts."""
    count = rng.choice(len(TIER_COUNT_SHARES), p=TIER_COUNT_SHARES)
    guesses = np.sort(shop.typical_basket * np.geomspace(0.6, 3, 100)[rng.integers(100, size=count)])
    thresholds = guesses.round().astype(int)
    rates = 0.03 + 0.27 / (1 + np.exp(0.55 - worry + rng.normal(0, 0.9) + rng.normal(0, 0.45, count)))
    discounts = np.minimum(np.ceil(thresholds * rates).astype(int), max_discount(thresholds))

    kept: list[int] = []
    for tier in range(count):
        if not kept or (thresholds[tier] - thresholds[kept[-1]] >= MIN_GAP and discounts[tier] > discounts[kept[-1]]):
            kept.append(tier)
    return Tiers(thresholds[kept], discounts[kept])


def sample_visits(
    shop: Shop, customers: Customers, behaviour: Behaviour, menu: Tiers, season: Season, rng: np.random.Generator
) -> Visits:
    """One shop's week."""
    count = rng.poisson(shop.traffic)
    day = rng.choice(7, count, p=DAY_SHARES)
    customer = rng.choice(shop.neighbours, count, p=shop.visit_shares)
    intended = shop.baskets.sample(count, rng) * SPENDS[customers.spend[customer]] * season.basket_size

    tiers = menu.as_column()
    draw, moves = behaviour.respond(shop, tiers, intended, TASTES[customers.taste[customer]])
    ordered = rng.random(count) < shop.appeal * season.order_rate * draw

    overshoot = behaviour.overshoot
    landings = tiers.thresholds + overshoot.room(shop, tiers) * rng.beta(overshoot.alpha, overshoot.beta, count)
    choice = (rng.random(count) >= moves.cumsum(axis=0)).sum(axis=0)  # one past the last tier means staying
    basket = np.vstack([landings, intended])[choice, np.arange(count)]
    return Visits(day, customer, np.where(ordered, basket, np.nan), np.where(ordered, tiers.payout(basket), np.nan))
