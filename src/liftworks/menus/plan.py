"""From every shop's shortlist to its three ranked menus, within the limits that span shops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.menus.choice import choose
from liftworks.menus.intervals import margin_of_error
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Option, Shortlist
from liftworks.menus.shortlist import different

RANKS = 3


class Lift(NamedTuple):
    """A gain as a share of the current value. NaN where it cannot be known."""

    lift: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, gain: float, draws: Sequence[float], current_value: float) -> "Lift":
        if not current_value:
            return cls()
        margin, base = margin_of_error(gain, draws, current_value), abs(current_value)
        return cls(gain / base) if margin is None else cls(gain / base, (gain - margin) / base, (gain + margin) / base)


@dataclass(frozen=True)
class Advice:
    shortlist: Shortlist
    ranked: list[Option]
    note: str
    waiting: bool = False  # it stays as it is only because of the limit on changed shops

    def status(self, option: Option) -> str:
        if not self.shortlist.shop.active:
            return "inactive"
        held = self.waiting and option == self.ranked[0]  # which tells when the current menu is unknown
        return "change" if self.shortlist.is_change(option) and not held else "keep"

    def lift(self, option: Option) -> Lift:
        current = self.shortlist.current
        if current is None or option.gain is None:
            return Lift()
        return Lift.of(option.gain, option.gain_draws, current.value)


@dataclass(frozen=True)
class Plan:
    advice: list[Advice]
    rules: Rules
    request: Request
    curve: list[tuple[int, float]]  # discount cost against value, when there is a budget

    def total_lift(self) -> Lift:
        """Over the shops whose current menu is known. Replicas are summed first, since shops share their errors."""
        known = [(advice.shortlist.current, advice.ranked[0]) for advice in self.advice if advice.shortlist.current]
        rows = [first.gain_draws for _, first in known if first.gain or first.gain_draws]
        # One gain without draws leaves the total without an interval too.
        draws = np.sum(rows, axis=0).tolist() if len({len(row) for row in rows}) == 1 else []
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
    """Advice comes in the order of the shortlists, and does not depend on it."""
    by_id = sorted(shortlists, key=lambda shortlist: shortlist.shop.id)
    choice = choose(by_id, request)
    advice = {}
    for i, (shortlist, first) in enumerate(zip(by_id, choice.firsts, strict=True)):
        ranked, waiting = _ranked(first, shortlist, rules, request), i in choice.waiting
        advice[shortlist.shop.id] = Advice(shortlist, ranked, _note(first, shortlist, rules, waiting), waiting)
    return Plan([advice[shortlist.shop.id] for shortlist in shortlists], rules, request, choice.curve)


def _ranked(first: Option, shortlist: Shortlist, rules: Rules, request: Request) -> list[Option]:
    """Under a budget no runner-up costs more than the first, so the budget holds whichever the sellers adopt."""
    others = [option for option in shortlist.open_options if not rules.broken_by(option.menu)]
    if request.budget is not None:
        others = [option for option in others if option.discount_cost <= first.discount_cost]
    by_menu = {option.menu: option for option in (first, *others)} | {first.menu: first}
    return [by_menu[menu] for menu in different(list(by_menu), shortlist.shop, RANKS)]


def _note(first: Option, shortlist: Shortlist, rules: Rules, waiting: bool) -> str:
    shop, broken = shortlist.shop, rules.broken_by(first.menu)
    searched = bool(shortlist.open_options)
    nothing_new = all(option.menu in ((), shop.current) for option in shortlist.options)
    notes = {
        "Too few recent orders to judge.": not shop.active,
        "Locked.": shortlist.locked,
        "A change would help, but other shops come first under the limit on changed shops.": waiting,
        "The current menu is unknown: discounts were paid that no campaign explains.": shop.current is None,
        "No new campaign within the limits suits its baskets.": searched and nothing_new,
        f"The current menu is outside the rules: {'; '.join(broken)}.": bool(broken),
    }
    return " ".join(note for note, applies in notes.items() if applies)
