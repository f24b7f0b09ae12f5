"""Lays out a shop's baskets as a histogram, with a flag on it for every tier of a menu."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftworks.menus.shop import Shop
from liftworks.reports.axis import Axis, round_step
from liftworks.tiers import Menu, describe

MAX_BARS = 44
ORDINARY = 0.97  # the share of baskets to show; the rest would squeeze them into a corner
REACH = 1.6  # a current tier beyond this multiple of everything else is pinned to the edge
LETTER = 2.3  # the width of a label's letter, as a percentage of a chart on a narrow phone


class Bar(NamedTuple):
    x: float
    width: float
    height: int  # as a percentage of the tallest


class Flag(NamedTuple):
    x: float
    row: int  # counted outwards from the histogram
    label: str
    leftward: bool


@dataclass(frozen=True)
class BasketChart:
    axis: Axis
    bars: list[Bar]
    proposed: list[Flag]
    current: list[Flag]
    median: float

    @classmethod
    def of(cls, shop: Shop, proposed: Menu) -> "BasketChart":
        current = shop.current or ()
        baskets = np.array(shop.baskets)
        new = [tier[0] for tier in proposed if tier not in current]
        needed = max([baskets[int(ORDINARY * len(baskets))], *new])
        axis = Axis.over(needed, *(threshold for threshold, *_ in current if threshold <= REACH * needed))
        return cls(
            axis, _bars(baskets, axis), _flags(proposed, axis), _flags(current, axis), baskets[len(baskets) // 2]
        )


def _bars(quantiles: np.ndarray, axis: Axis) -> list[Bar]:
    """Shares are read off the distribution function, since counting a hundred points into bins would look ragged."""
    step = round_step(axis.high / MAX_BARS)
    edges = np.arange(0, axis.high + step, step)
    levels = (np.arange(len(quantiles)) + 0.5) / len(quantiles)
    # Half a cent early, so that a basket exactly on a threshold stands on the side that earns the discount.
    shares = np.diff(np.interp(edges - 0.5, quantiles, levels, left=0, right=1))
    heights = np.rint(100 * shares / shares.max()).astype(int).tolist()
    width = 100 * step / axis.high
    return [Bar(round(i * width, 1), round(0.9 * width, 1), height) for i, height in enumerate(heights) if height]


def _flags(menu: Menu, axis: Axis) -> list[Flag]:
    """A staircase: each label has a row to itself, and flies over the shorter poles beside it."""
    tiers = [(axis.at(tier[0]), describe((tier,)) + (" →" if tier[0] > axis.high else "")) for tier in menu]

    def fits(label: str, room: float) -> bool:
        return LETTER * (len(label) + 1) <= room

    overlapping = not all(fits(label, x) for x, label in tiers)
    rightward = [(x, label) for x, label in tiers if overlapping and fits(label, 100 - x)]
    leftward = [tier for tier in tiers if tier not in rightward]
    return [Flag(x, row, label, row < len(leftward)) for row, (x, label) in enumerate(leftward + rightward[::-1])]
