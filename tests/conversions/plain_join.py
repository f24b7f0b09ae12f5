"""Made-up clicks and conversions, and their totals by brute force."""

from collections import defaultdict

import numpy as np
from privacy.matches import users

from liftworks.privacy.measurement import intersection_sum
from liftworks.privacy.measurement.contributions import Conversions
from liftworks.privacy.measurement.intersection_sum import Clicks
from liftworks.privacy.roles import ADVERTISER, PUBLISHER

ARMS = 2


def made_up(seed, window, people=12, overlap=True):
    """Clicks as (user, day), and conversions as (user, day, cents). Many fall on a window's edges, or just past."""
    rng = np.random.default_rng(seed)
    clicks = [(int(user), int(rng.integers(100, 140))) for user in rng.integers(people, size=3 * people)]
    delays = [-1, 0, 0, window, window, window + 1, window // 2, 50]
    near = [clicks[at] for at in rng.integers(len(clicks), size=2 * people)]
    stranger = people * (not overlap)
    return clicks, [(user + stranger, day + int(rng.choice(delays)), int(rng.integers(9000))) for user, day in near]


def joined(clicks, conversions, window):
    """For each arm: conversions, the sum of each user's squared, cents, and the same for those."""
    counted = defaultdict(list)
    for user, day, cents in conversions:
        if any(who == user and 0 <= day - clicked <= window for who, clicked in clicks):
            counted[user].append(cents)
    totals = np.zeros((ARMS, 4))
    for user, values in counted.items():
        totals[user % ARMS] += len(values), len(values) ** 2, sum(values), sum(values) ** 2
    return totals


def as_clicks(clicks):
    who, days = np.array(clicks).T
    return Clicks(users(who), days, who % ARMS)


def as_conversions(conversions):
    who, days, cents = np.array(conversions, np.int64).reshape(-1, 3).T
    return Conversions(users(who), days, cents)


def cast(clicks, conversions, terms):
    return {
        PUBLISHER: intersection_sum.publisher(as_clicks(clicks), ARMS, terms),
        ADVERTISER: intersection_sum.advertiser(as_conversions(conversions), ARMS, terms),
    }
