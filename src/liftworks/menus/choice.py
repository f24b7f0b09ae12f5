"""Each shop's first choice, under the budget and the limit on changed shops."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from liftworks.errors import InputError
from liftworks.menus import budget, change_limit
from liftworks.menus.request import Request
from liftworks.menus.rules import SLACK
from liftworks.menus.shop import Shortlist, ValuedMenu
from liftworks.tiers import money


class Choice(NamedTuple):
    firsts: list[ValuedMenu]
    waiting: set[int]  # the shops that would change, but for the limit on changed shops
    curve: list[tuple[int, float]]
    saving: set[int]  # the shops that must change to a cheaper menu for the budget to hold, sure of a gain or not


def choose(shortlists: Sequence[Shortlist], request: Request) -> Choice:
    limit = len(shortlists) if request.max_changed_shops is None else request.max_changed_shops
    better = [[shortlist.as_it_is, *shortlist.worthwhile] for shortlist in shortlists]
    firsts, held, waiting = _within(shortlists, better, math.inf, limit)
    if request.budget is None:
        return Choice(_with_test_menus(shortlists, firsts, math.inf, limit), waiting, [], set())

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
    firsts = _with_test_menus(shortlists, firsts, cents, limit)
    return Choice(firsts, waiting, budget.curve(change_limit.holding(shops, held)), _saving(shortlists, firsts, cents))


def _cheaper(shortlist: Shortlist) -> list[ValuedMenu]:
    """Ending a campaign stays possible even if that costs profit, or a budget might be out of reach."""
    options = [*shortlist.allowed, *(option for option in shortlist.open_options if not option.menu)]
    return [option for option in options if option.discount_cost < shortlist.as_it_is.discount_cost]


def _with_test_menus(
    shortlists: Sequence[Shortlist], firsts: list[ValuedMenu], cents: float, limit: int
) -> list[ValuedMenu]:
    """Menus that are worth a trial though not expected to pay take what room is left, at the busiest shops first."""
    firsts, room = list(firsts), cents - _cost_if_untested(shortlists, firsts)
    free = limit - sum(first != each.as_it_is for each, first in zip(shortlists, firsts, strict=True))
    for i, each in sorted(enumerate(shortlists), key=lambda pair: -pair[1].shop.orders_seen):
        if free > 0 and each.test_menus and firsts[i] == each.as_it_is:
            extra = max(0, each.test_menus[0].discount_cost - firsts[i].discount_cost)
            if extra <= room:
                firsts[i], room, free = each.test_menus[0], room - extra, free - 1
    return firsts


def _cost_if_untested(shortlists: Sequence[Shortlist], firsts: Sequence[ValuedMenu]) -> int:
    """The most that the plan can cost, since a shop whose menu is to be tested may keep the one that it has."""
    return sum(
        max(first.discount_cost, each.as_it_is.discount_cost * each.trial)
        for each, first in zip(shortlists, firsts, strict=True)
    )


def _saving(shortlists: Sequence[Shortlist], firsts: Sequence[ValuedMenu], cents: float) -> set[int]:
    if _cost_if_untested(shortlists, firsts) <= cents:
        return set()
    return {i for i, each in enumerate(shortlists) if firsts[i].discount_cost < each.as_it_is.discount_cost}


def _within(
    shortlists: Sequence[Shortlist], shops: list[list[ValuedMenu]], cents: float, limit: int
) -> tuple[list[ValuedMenu], set[int], set[int]]:
    """An option for each shop, the shops that the limit holds, and those of them that would otherwise change."""
    wanted = budget.allocate(shops, cents)
    changed = {i for i, option in enumerate(wanted) if shortlists[i].is_change(option)}
    if len(changed) <= limit:
        return wanted, set(), set()
    firsts, held = change_limit.allocate(shops, wanted, cents, limit)
    return firsts, held, held & changed
