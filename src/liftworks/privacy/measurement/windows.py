"""Keys that are equal exactly where a conversion falls in the window of its user's click, and then only one pair is.

The days that a user's clicks cover are cut into aligned blocks of 1, 2, 4... days, with a key for each. A conversion
has a key for the block of each size that holds its day. So a click takes about log2(window) keys, not one for each day.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liftworks.tables.digest import DIGEST, Digests

Integers = NDArray[np.int64]
Keys = NDArray[np.void]

KEY = np.dtype([("user", DIGEST), ("level", "u1"), ("block", "<i4")])
LISTED, DUMMY = 254, 255  # levels that no block has


def keys(users: Digests, level: int, blocks: ArrayLike) -> Keys:
    made = np.empty(len(users), KEY)
    made["user"], made["level"], made["block"] = users, level, blocks
    return made


def levels(window: int) -> int:
    """How many sizes of block there are. A window holds the day of its click too."""
    return (window + 1).bit_length()


def of_conversions(users: Digests, days: Integers, window: int) -> Keys:
    """A row of keys for each."""
    return np.stack([keys(users, level, days >> level) for level in range(levels(window))], axis=1)


def of_clicks(users: Digests, days: Integers, window: int) -> Keys:
    owners, start, stop = _covered(users, days, window)
    found, top = [], levels(window) - 1
    for level in range(top):
        odd = (start % 2 == 1) & (start < stop)
        found.append(keys(owners[odd], level, start[odd]))
        start = start + odd
        odd = (stop % 2 == 1) & (start < stop)
        stop = stop - odd
        found.append(keys(owners[odd], level, stop[odd]))
        start, stop = start >> 1, stop >> 1
    lengths = stop - start
    within = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    return np.concatenate([*found, keys(owners.repeat(lengths), top, start.repeat(lengths) + within)])


def _covered(users: Digests, days: Integers, window: int) -> tuple[Digests, Integers, Integers]:
    """Each run of covered days: its user, its first day, and the day after its last."""
    _, numbers = np.unique(users, return_inverse=True)
    order = np.lexsort((days, numbers))
    users, days, numbers = users[order], days[order], numbers[order]
    begins = np.ones(len(days), bool)
    begins[1:] = (np.diff(numbers) != 0) | (np.diff(days) > window + 1)
    return users[begins], days[begins], days[np.roll(begins, -1)] + window + 1
