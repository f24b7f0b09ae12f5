"""The effects of the market, categories, shops and weeks on every term, laid out in one vector."""

from collections.abc import Collection
from functools import cached_property
from typing import get_args

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from liftworks.models.dmcnet.intent.priors import APPEAL_OF, COLUMNS, MEANS, TERMS, Level, columns_at

LEVELS: tuple[Level, ...] = get_args(Level)
WEEKLY = sorted({*columns_at("week"), *columns_at("drift")})
RECENT_WEEKS = 8


class Effects:
    """Slot 0 of the categories, shops and weeks stands for an unknown one."""

    def __init__(self, categories: int, shops: int, weeks: int, prices: int, kinds: Collection[str]) -> None:
        self.width = COLUMNS["popularity"].start + prices  # the last term has a column for each fixed price
        self.rows = dict(zip(LEVELS, (1, categories, shops, weeks, weeks), strict=True))
        self.unseen = [name for kind, name in APPEAL_OF.items() if kind not in kinds]
        kept = set(range(self.width)) - {COLUMNS[name].start for name in self.unseen}
        self.columns = {level: [column for column in columns_at(level) if column in kept] for level in LEVELS}
        self.sizes = [self.rows[level] * len(self.columns[level]) for level in LEVELS]

    def place_of(self, term: str) -> int:
        """Of the market's effect on it, in the vector."""
        return self.columns["market"].index(COLUMNS[term].start)

    def of_shops(self, effects: Tensor, category: Tensor, shop: Tensor) -> Tensor:
        """(..., S, columns): the terms at these shops, before any week's effect."""
        tables = self._tables(effects)
        values = MEANS.repeat(*effects.shape[:-1], len(shop), 1)
        for level, rows in zip(LEVELS, (torch.zeros_like(shop), category, shop), strict=False):
            values[..., self.columns[level]] += tables[level][..., rows, :]
        return values

    def of_weeks(self, effects: Tensor) -> Tensor:
        """(..., weeks, columns): what each week adds. An unknown week is like the average recent one."""
        tables, values = self._tables(effects), torch.zeros(*effects.shape[:-1], self.rows["week"], len(MEANS))
        values[..., self.columns["week"]] += tables["week"]
        values[..., 1:, self.columns["drift"]] += tables["drift"][..., 1:, :].cumsum(-2)
        values[..., 0, :] = values[..., 1:, :][..., -RECENT_WEEKS:, :].mean(-2)
        return values

    def design(self, categories: np.ndarray) -> sparse.csr_array:
        """`of_shops` and `of_weeks` as one matrix, given each shop's category.

        Its rows are each shop's columns, and then each week's WEEKLY ones.
        """
        shops, weeks = self.rows["shop"], self.rows["week"]
        drifting = np.tri(weeks)
        drifting[:, 0] = 0
        members = {
            "market": np.ones((shops, 1)),
            "category": np.eye(self.rows["category"])[categories],
            "shop": sparse.eye_array(shops),
            "week": sparse.eye_array(weeks),
            "drift": drifting,
        }

        def block(levels: tuple[Level, ...], rows: list[int]) -> sparse.coo_array:
            picks = (np.eye(self.width)[rows][:, self.columns[level]] for level in levels)
            pairs = zip((sparse.csr_array(members[level]) for level in levels), picks, strict=True)
            return sparse.hstack([sparse.kron(each, sparse.csr_array(pick), "csr") for each, pick in pairs])

        return sparse.block_diag([block(LEVELS[:3], [*range(self.width)]), block(LEVELS[3:], WEEKLY)], "csr")

    @cached_property
    def groups(self) -> tuple[np.ndarray, list[tuple[Level, str]]]:
        """Each effect's group, and each group's level and term. A group's effects share one prior."""
        names = [name for name, term in TERMS.items() for _ in term.means]
        groups = list(dict.fromkeys((level, names[column]) for level in LEVELS for column in self.columns[level]))
        members = [
            np.tile([groups.index((level, names[column])) for column in self.columns[level]], self.rows[level])
            for level in LEVELS
        ]
        return np.concatenate(members), groups

    def _tables(self, effects: Tensor) -> dict[Level, Tensor]:
        parts = zip(LEVELS, effects.split(self.sizes, -1), strict=True)
        return {level: part.unflatten(-1, (self.rows[level], -1)) for level, part in parts}
