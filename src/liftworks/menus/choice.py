"""Each shop's first choice, under the budget and the limit on changed shops."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from liftworks.errors import InputError
from liftworks.menus import budget, change_limit
from liftworks.menus.intervals import margin_of_error
from liftworks.menus.request import Request
from liftworks.menus.rules import SLACK, money
from liftworks.menus.shop import Option, Shortlist

LEAST_LIFT = 0.002  # below this, a change is not worth a seller's trouble
LEAST_SURENESS = 0.4  # of the margin of error; a gain this large is real about five times in six


class Choice(NamedTuple):
    firsts: list[Option]
    waiting: set[int]  # the shops that would change, but for the limit on changed shops
    curve: list[tuple[int, float]]


def choose(shortlists: Sequence[Shortlist], request: Request) -> Choice:
    limit = len(shortlists) if request.max_changed_shops is None else request.max_changed_shops
    better = [_better(shortlist) for shortlist in shortlists]
    firsts, held, waiting = _within(shortlists, better, math.inf, limit)
    if request.budget is None:
        return Choice(firsts, waiting, [])

    cents = math.floor(request.budget * 100 + SLACK)
    shops = [[*options, *_cheaper(shortlist)] for shortlist, options in zip(shortlists, better, strict=True)]
    # No seller is troubled for a saving unless the budget needs it.
    if budget.total_cost(firsts) > cents:
        if (least := change_limit.least_cost(shops, limit)) > cents:
            raise InputError(
                f"--budget {money(cents)} cannot be met: shops that keep their menus (locked, inactive, or beyond "
                f"--max-changed-shops) are expected to cost {money(least)} a week. Raise the budget, or free some."
            )
        firsts, held, waiting = _within(shortlists, shops, cents, limit)
    return Choice(firsts, waiting, budget.curve(change_limit.holding(shops, held)))


def _better(shortlist: Shortlist) -> list[Option]:
    """The shop as it is, then the menus that are likely to beat that."""
    now = shortlist.as_it_is

    def worthwhile(option: Option) -> bool:
        if option.gain is None:
            return option.value > now.value
        if option.gain <= LEAST_LIFT * abs(now.value):
            return False
        return option.gain > LEAST_SURENESS * (margin_of_error(option.gain, option.gain_draws, now.value) or 0)

    return [now, *filter(worthwhile, shortlist.open_options)]


def _cheaper(shortlist: Shortlist) -> list[Option]:
    cost = shortlist.as_it_is.discount_cost
    return [option for option in shortlist.open_options if option.discount_cost < cost]


def _within(
    shortlists: Sequence[Shortlist], shops: list[list[Option]], cents: float, limit: int
) -> tuple[list[Option], set[int], set[int]]:
    """An option for each shop, the shops that the limit holds, and those of them that would otherwise change."""
    wanted = budget.allocate(shops, cents)
    changed = {i for i, option in enumerate(wanted) if shortlists[i].is_change(option)}
    if len(changed) <= limit:
        return wanted, set(), set()
    firsts, held = change_limit.allocate(shops, wanted, cents, limit)
    return firsts, held, held & changed
