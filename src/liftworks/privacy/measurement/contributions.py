"""The advertiser's conversions as records to be summed, with each user's part in the sums capped."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.privacy.measurement.caps import Caps
from liftworks.privacy.measurement.windows import Integers, Keys
from liftworks.tables.digest import Digests


class Conversions(NamedTuple):
    """One entry each."""

    users: Digests
    days: Integers
    cents: Integers

    def between(self, first_day: int, last_day: int) -> "Conversions":
        return Conversions(*(each[(first_day <= self.days) & (self.days <= last_day)] for each in self))  # type: ignore[arg-type]

    def by_user(self) -> tuple[np.ndarray, np.ndarray]:
        """Each user's number of them, and their cents."""
        _, users = np.unique(self.users, return_inverse=True)
        return np.bincount(users), np.bincount(users, self.cents)


class Records(NamedTuple):
    """One for each user and day. `amounts` has conversions, their squares, cents and their squares."""

    users: Digests
    days: Integers
    amounts: list[tuple[int, ...]]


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


def by_key(keys: Keys, amounts: list[tuple[int, ...]]) -> list[list[int]]:
    """`keys` has a row for each record. For each key in turn: the amounts of all the records that have it."""
    distinct, numbers = np.unique(keys.ravel(), return_inverse=True)
    sums = np.zeros((len(distinct), 4), object)
    np.add.at(sums, numbers, np.array(amounts, object).reshape(-1, 4).repeat(keys.shape[1], axis=0))
    return sums[numbers].tolist()
