"""From every shop's shortlist to its three ranked menus, within the limits that span shops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.menus import budget
from liftworks.menus.intervals import margin_of_error
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules, money
from liftworks.menus.shop import Option, Shortlist
from liftworks.menus.shortlist import different

RANKS = 3
LEAST_LIFT = 0.002  # below this, a change is not worth a seller's trouble
LEAST_SURENESS = 0.4  # of the margin of error; a gain this large is real about five times in six


class Lift(NamedTuple):
    """A gain as a share of the current value. NaN where it cannot be known."""

    lift: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, gain: float, draws: Sequence[float], current_value: float) -> "Lift":
        if not current_value:
            return cls()
        margin, base = margin_of_error(gain, draws), abs(current_value)
        return cls(gain / base) if margin is None else cls(gain / base, (gain - margin) / base, (gain + margin) / base)


@dataclass(frozen=True)
class Advice:
    shortlist: Shortlist
    ranked: list[Option]
    note: str

    def status(self, option: Option) -> str:
        if not self.shortlist.shop.active:
            return "inactive"
        return "keep" if self.shortlist.locked or option.menu == self.shortlist.shop.current else "change"

    def lift(self, option: Option) -> Lift:
        current = self.shortlist.current
        return (
            Lift() if current is None or option.gain is None else Lift.of(option.gain, option.gain_draws, current.value)
        )


@dataclass(frozen=True)
class Plan:
    advice: list[Advice]
    rules: Rules
    request: Request
    curve: list[tuple[int, float]]  # discount cost against value, when there is a budget

    def total_lift(self) -> Lift:
        """Over the shops whose current menu is known. Replicas are summed first, since shops share their errors."""
        known = [(advice.shortlist.current, advice.ranked[0]) for advice in self.advice if advice.shortlist.current]
        draws = np.sum([first.gain_draws for _, first in known], axis=0).tolist() if known else []
        return Lift.of(sum(first.gain or 0 for _, first in known), draws, sum(current.value for current, _ in known))

    def table(self) -> pd.DataFrame:
        """The rows of menus.csv: one a tier, in money."""
        rows = []
        for advice in self.advice:
            shop = advice.shortlist.shop
            for rank, option in enumerate(advice.ranked, 1):
                lift = advice.lift(option)
                figures = {
                    "net_gmv": option.net_gmv / 100,
                    "discount_cost": option.discount_cost / 100,
                    **dict(zip(("lift", "lift_low", "lift_high"), np.round(lift, 5), strict=True)),
                    "evidence": shop.evidence,
                    "status": advice.status(option),
                    "orders_seen": shop.orders_seen,
                    **({"profit": round(option.value) / 100} if self.request.objective == "profit" else {}),
                    "note": advice.note if rank == 1 else "",
                }
                for threshold, discount in option.menu or [(math.nan, math.nan)]:
                    tier = {"threshold": threshold / 100, "discount": discount / 100}
                    rows.append({"shop_id": shop.id, "rank": rank, **tier, **figures})
        return pd.DataFrame(rows)


def make_plan(shortlists: Sequence[Shortlist], rules: Rules, request: Request) -> Plan:
    eligible = [_eligible(shortlist, request) for shortlist in shortlists]
    firsts = _first_choices(eligible, request)
    changed = [i for i, first in enumerate(firsts) if first.menu != (shortlists[i].shop.current or ())]
    held: list[int] = []
    if request.max_changed_shops is not None and len(changed) > request.max_changed_shops:
        changed.sort(key=lambda i: -_benefit(firsts[i], shortlists[i], request, shortlists))
        held = sorted(set(range(len(shortlists))) - set(changed[: request.max_changed_shops]))
        for i in held:
            eligible[i] = [_as_it_is(shortlists[i])]
        firsts = _first_choices(eligible, request)

    waiting = set(held) & set(changed)
    advice = [
        Advice(shortlist, _ranked(first, shortlist, rules, request), _note(first, shortlist, rules, i in waiting))
        for i, (shortlist, first) in enumerate(zip(shortlists, firsts, strict=True))
    ]
    return Plan(advice, rules, request, [] if request.budget is None else budget.curve(eligible))


def _as_it_is(shortlist: Shortlist) -> Option:
    return shortlist.current or next(option for option in shortlist.options if not option.menu)


def _eligible(shortlist: Shortlist, request: Request) -> list[Option]:
    """A menu may replace the current one if it is likely to be better, or if it saves part of a budget."""
    current = shortlist.current
    if current is None:
        return shortlist.options

    def may_replace(option: Option) -> bool:
        gain = option.gain or 0
        doubt = LEAST_SURENESS * (margin_of_error(gain, option.gain_draws) or 0)
        saves = request.budget is not None and option.discount_cost < current.discount_cost
        return saves or gain > max(LEAST_LIFT * abs(current.value), doubt)

    return [current, *filter(may_replace, shortlist.options)]


def _first_choices(eligible: list[list[Option]], request: Request) -> list[Option]:
    if request.budget is None:
        return [max(options, key=lambda option: option.value) for options in eligible]
    cents = math.floor(request.budget * 100 + 1e-6)
    if (least := budget.least_cost(eligible)) > cents:
        raise InputError(
            f"--budget {money(cents)} cannot be met: shops that keep their menus (locked, inactive, or beyond "
            f"--max-changed-shops) are expected to cost {money(least)} a week. Raise the budget, or free some of them."
        )
    return budget.allocate(eligible, cents)


def _benefit(first: Option, shortlist: Shortlist, request: Request, everyone: Sequence[Shortlist]) -> float:
    """Why to change this shop before others: what it saves while today's menus overspend, and else what it gains."""
    now = _as_it_is(shortlist)
    if request.budget is not None and sum(_as_it_is(each).discount_cost for each in everyone) > request.budget * 100:
        return now.discount_cost - first.discount_cost
    return first.value - now.value


def _ranked(first: Option, shortlist: Shortlist, rules: Rules, request: Request) -> list[Option]:
    """Under a budget no runner-up costs more than the first, so the budget holds whichever the sellers adopt."""
    others = [option for option in shortlist.options if not rules.broken_by(option.menu)]
    if request.budget is not None:
        others = [option for option in others if option.discount_cost <= first.discount_cost]
    by_menu = {option.menu: option for option in (first, *others)}
    return [by_menu[menu] for menu in different(list(by_menu), shortlist.shop, RANKS)]


def _note(first: Option, shortlist: Shortlist, rules: Rules, waiting: bool) -> str:
    shop, broken = shortlist.shop, rules.broken_by(first.menu)
    notes = {
        "Too few recent orders to judge.": not shop.active,
        "Locked.": shortlist.locked,
        "A change would help, but other shops come first under the limit on changed shops.": waiting,
        "The current menu is unknown: discounts were paid that no campaign explains.": shop.current is None,
        "No campaign within the limits suits its baskets.": shop.active
        and not shortlist.locked
        and all(option.menu in ((), shop.current) for option in shortlist.options),
        f"The current menu is outside the rules: {'; '.join(broken)}.": bool(broken),
    }
    return " ".join(note for note, applies in notes.items() if applies)
