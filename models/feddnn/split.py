"""The publisher's rows, split for validation. Nothing that the advertiser can see of it depends on a label."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from liftworks.errors import InputError
from liftworks.tables.clicks import Impressions

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class ValidationSplit:
    """A value for each of the publisher's rows."""

    clicked: NDArray[np.bool_]
    users: Rows  # places among the shared users, or -1
    held_out: NDArray[np.bool_]
    first_day_held_out: str | None  # None when users are held out

    @classmethod
    def of(cls, table: Impressions, users: Rows, seed: int) -> "ValidationSplit":
        """The last days if the table has dates, and otherwise whole users, so that no user is on both sides."""
        assert table.clicks is not None
        share = 0.1 if (users >= 0).sum() >= 5000 else 0.2
        if table.days is not None:
            days = np.sort(table.days[users >= 0])
            cut = days[-math.ceil(share * len(days))]
            for day in (cut, cut + 1):  # one large day may hold most of the rows
                if share / 4 <= (days >= day).mean() <= 0.5:
                    return cls(table.clicks, users, table.days >= day, str(day))
        owners = np.unique(table.digests, return_inverse=True)[1]
        owners = np.where(table.matchable, owners, len(owners) + np.arange(len(owners)))  # each stranger is their own
        rng, held_out = np.random.default_rng(seed), np.zeros(len(owners), bool)
        for group in (users >= 0, users < 0):
            everyone = rng.permutation(np.unique(owners[group]))
            held_out |= group & np.isin(owners, everyone[: math.ceil(share * len(everyone))])
        return cls(table.clicks, users, held_out, None)

    @cached_property
    def training(self) -> Rows:
        return np.flatnonzero(~self.held_out)

    @cached_property
    def validation(self) -> Rows:
        return np.flatnonzero(self.held_out)

    def shared(self, rows: Rows) -> Rows:
        return rows[self.users[rows] >= 0]


def require_both_classes(table: Impressions, clicked: NDArray[np.bool_], which: str) -> None:
    if clicked.all() or not clicked.any():
        found = "clicked" if clicked.any() else "unclicked"
        raise InputError(
            f"{table.path} has a single class: all {len(clicked):,} {which} are {found}. A model needs both clicks "
            "and impressions without one, even with --positive-only. Check --label, or give more rows."
        )


class ByUser:
    """Rows in groups of whole users, since one pass through the encrypted layer serves all of a user's rows."""

    def __init__(self, rows: Rows, users: Rows, most_users: int) -> None:
        self.rows = rows[np.argsort(users[rows], kind="stable")]
        self._users, self._most = users[self.rows], most_users
        self.users = np.unique(self._users)

    def __len__(self) -> int:
        return math.ceil(len(self.users) / self._most)

    def group(self, number: int) -> tuple[Rows, Rows, Rows]:
        """Its users, their rows, and each row's place among those users."""
        users = self.users[number * self._most : (number + 1) * self._most]
        span = slice(*np.searchsorted(self._users, [users[0], users[-1] + 1]))
        return users, self.rows[span], np.searchsorted(users, self._users[span])
