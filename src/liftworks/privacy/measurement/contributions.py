"""The advertiser's conversions as records to be summed, with each user's part in the sums capped."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.privacy.measurement import noise
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.measurement.windows import Integers
from liftworks.tables.digest import Digests

CONVERSION_CAPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
VALUE_CAPS = tuple(100 << doublings for doublings in range(34))  # cents
VALUE_STEPS = 10_000  # to the cap. Squares are counted in these, so that their noise fits in 64 bits


class Conversions(NamedTuple):
    """One entry each."""

    users: Digests
    days: Integers
    cents: Integers

    def between(self, first_day: int, last_day: int) -> "Conversions":
        return Conversions(*(each[(first_day <= self.days) & (self.days <= last_day)] for each in self))  # type: ignore[arg-type]


class Caps(NamedTuple):
    """For one user. None is no cap."""

    conversions: int | None
    cents: int | None

    @property
    def step(self) -> int:
        """The cents in which squares of values are counted."""
        return math.ceil((self.cents or 1) / VALUE_STEPS)


class Records(NamedTuple):
    """One for each user and day. `amounts` has conversions, their squares, cents and their squares."""

    users: Digests
    days: Integers
    amounts: list[tuple[int, ...]]


def choose_caps(conversions: Conversions, terms: Terms) -> Caps:
    """Those that the terms leave open are chosen privately, to cut a few users in a hundred."""
    shares, (_, users) = terms.shares, np.unique(conversions.users, return_inverse=True)
    most, cents = terms.max_conversions, terms.max_cents
    if epsilon := shares.get("conversion cap"):
        # Few users say little, and most convert once. So a step up must also spare more users than noise could feign.
        most = _cap(np.bincount(users), CONVERSION_CAPS, 1 / 200, epsilon, toll=2 / epsilon)
    if epsilon := shares.get("value cap"):
        cents = _cap(np.bincount(users, conversions.cents), VALUE_CAPS, 1 / 32, epsilon, toll=0)
    return Caps(most, cents)


def records(conversions: Conversions, caps: Caps) -> Records:
    """A user's earliest conversions count, until a cap is reached.

    Which of them follow a click is never known. So a record's square is what it adds to the square of the user's
    running total: their sum is the user's square if all match, and is more than that if some do not.
    """
    users, numbers = np.unique(conversions.users, return_inverse=True)
    rows = pd.DataFrame({"user": numbers, "day": conversions.days, "cents": conversions.cents, "count": 1})
    rows = rows.sort_values(["user", "day", "cents"], ascending=[True, True, False])
    rows = rows.groupby("user").head(caps.conversions or len(rows))
    after = rows.groupby(["user", "day"]).sum().groupby("user").cumsum()
    after["cents"] = after["cents"].clip(upper=caps.cents)
    before = after.groupby("user").shift(fill_value=0)

    def sums(count: int, cents: int) -> tuple[int, ...]:
        return count, count**2, cents, (-(-cents // caps.step)) ** 2

    pairs = zip(*(each[["count", "cents"]].to_numpy().tolist() for each in (after, before)), strict=True)
    amounts = [tuple(new - old for new, old in zip(sums(*now), sums(*then), strict=True)) for now, then in pairs]
    user, day = (after.index.get_level_values(name).to_numpy(np.int64) for name in ("user", "day"))
    return Records(users[user], day, amounts)


def _cap(totals: np.ndarray, caps: Sequence[int], slope: float, epsilon: float, toll: float) -> int:
    """A user gives a point to the lowest cap that spares them, and `slope` less to each above it."""
    lowest = np.bincount(np.searchsorted(caps, totals), minlength=len(caps) + 1)[:-1]
    above = np.subtract.outer(places := np.arange(len(caps)), places)
    points = np.where(above < 0, 0, np.maximum(1 - slope * above, 0))
    return caps[noise.noisy_max((points @ lowest - toll * places).tolist(), epsilon)]
