"""From every shop's shortlist to its three ranked menus, within the limits that span shops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from liftworks.menus.alternatives import different
from liftworks.menus.choice import choose
from liftworks.menus.intervals import interval
from liftworks.menus.notes import note_on
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shortlist, ValuedMenu
from liftworks.menus.valuation import BreakEven
from liftworks.tiers import as_written

RANKS = 3

Status = Literal["change", "test", "keep", "alternative", "inactive"]


class Lift(NamedTuple):
    """A gain as a share of the current value. NaN where it cannot be known."""

    lift: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, gain: float, low: float, high: float, current_value: float) -> "Lift":
        return cls(*(amount / abs(current_value) for amount in (gain, low, high))) if current_value else cls()


@dataclass(frozen=True)
class ShopAdvice:
    shortlist: Shortlist
    ranked: list[ValuedMenu]
    note: str
    waiting: bool = False  # it stays as it is only because of the limit on changed shops
    saving: bool = False  # the budget needs it to change

    @property
    def verdict(self) -> Status:
        """The status of its first menu."""
        shortlist, first = self.shortlist, self.ranked[0]
        if not shortlist.shop.active:
            return "inactive"
        if self.waiting or first == shortlist.as_it_is or not shortlist.is_change(first):
            return "keep"
        return "test" if shortlist.trial and not self.saving else "change"

    def status(self, option: ValuedMenu) -> Status:
        if option == self.ranked[0]:
            return self.verdict
        return "alternative" if self.shortlist.is_change(option) else "keep"

    def lift(self, option: ValuedMenu) -> Lift:
        current = self.shortlist.current
        if current is None or option.gain is None:
            return Lift()
        return Lift.of(option.gain, *self.shortlist.range_of(option), current.value)

    def profit_change(self, option: ValuedMenu) -> float:
        """In a week. NaN if the current menu is unknown."""
        return option.profit - self.shortlist.current.profit if self.shortlist.current else math.nan

    def break_even(self, option: ValuedMenu) -> BreakEven | None:
        now = self.shortlist.current
        return None if now is None or option == now else BreakEven.between(now, option)


@dataclass(frozen=True)
class Recommendation:
    advice: list[ShopAdvice]
    rules: Rules
    request: Request
    curve: list[tuple[int, float]]  # discount cost against value, when there is a budget

    def total_lift(self, status: Status = "change") -> Lift:
        """If the shops of this status take their first menus, over all shops whose current menu is known.

        Draws are summed first, since shops share their errors.
        """
        value = sum(advice.shortlist.current.value for advice in self.advice if advice.shortlist.current)
        taking = [advice for advice in self.advice if advice.verdict == status and advice.shortlist.current]
        firsts = [advice.ranked[0] for advice in taking]
        gain, rows = sum(first.gain or 0 for first in firsts), [first.gain_draws for first in firsts]
        # One gain without draws leaves the total without an interval too.
        draws = np.sum(rows, axis=0).tolist() if len({len(row) for row in rows}) == 1 else []
        at_stake = sum(advice.shortlist.as_it_is.value for advice in taking)
        ignored = [advice.shortlist.gain_if_ignored(advice.ranked[0]) for advice in taking]
        if_ignored = None if None in ignored else sum(filter(None, ignored))
        rivals = [sum(gains) for gains in zip(*(first.rival_gains for first in firsts), strict=True)]
        return Lift.of(gain, *interval(gain, draws, at_stake, if_ignored, rivals), value)

    def table(self) -> pd.DataFrame:
        """The rows of menus.csv: one a tier, in money."""
        rows = []
        for advice in self.advice:
            shop = advice.shortlist.shop
            for rank, option in enumerate(advice.ranked, 1):
                figures = {
                    "net_gmv": option.net_gmv / 100,
                    "discount_cost": option.discount_cost / 100,
                    **dict(zip(("lift", "lift_low", "lift_high"), np.round(advice.lift(option), 5), strict=True)),
                    "evidence": shop.evidence,
                    "status": advice.status(option),
                    "orders_seen": shop.orders_seen,
                    **({"profit": round(option.value) / 100} if self.request.objective == "profit" else {}),
                    "note": advice.note if rank == 1 else "",
                    "margin": advice.shortlist.margin,
                    "profit_change": np.round(advice.profit_change(option)) / 100,
                    "break_even_margin": np.round((advice.break_even(option) or BreakEven()).margin, 4),
                }
                for cells in map(as_written, option.menu or [None]):
                    tier = {name: cells.pop(name) for name in ("threshold", "discount")}
                    rows.append({"shop_id": shop.id, "rank": rank, **tier, **figures, **cells})
        return pd.DataFrame(rows)


def make_recommendation(shortlists: Sequence[Shortlist], rules: Rules, request: Request) -> Recommendation:
    """Advice comes in the order of the shortlists, and does not depend on it."""
    by_id = sorted(shortlists, key=lambda shortlist: shortlist.shop.id)
    choice = choose(by_id, request)
    advice = {}
    for i, (shortlist, first) in enumerate(zip(by_id, choice.firsts, strict=True)):
        ranked, waiting = _ranked(first, shortlist, rules, request), i in choice.waiting
        note = note_on(first, shortlist, rules, request, waiting)
        advice[shortlist.shop.id] = ShopAdvice(shortlist, ranked, note, waiting, i in choice.saving)
    settled = request.model_copy(update={"kind": rules.kind})
    return Recommendation([advice[shortlist.shop.id] for shortlist in shortlists], rules, settled, choice.curve)


def _ranked(first: ValuedMenu, shortlist: Shortlist, rules: Rules, request: Request) -> list[ValuedMenu]:
    """Under a budget no runner-up costs more than the first, so the budget holds whichever the sellers adopt."""
    test_menus = shortlist.test_menus if first in shortlist.test_menus else []
    # Menus that could lose, or would lower profit, come last, and only where there are not three that do not.
    losing = sorted(shortlist.open_options, key=lambda option: -option.profit)
    others = [*test_menus, *shortlist.safe, *shortlist.allowed, *losing]
    others = [option for option in others if not rules.broken_by(option.menu)]
    if request.budget is not None:
        others = [option for option in others if option.discount_cost <= first.discount_cost]
    by_menu = {option.menu: option for option in (first, *others)} | {first.menu: first}
    return [by_menu[menu] for menu in different(list(by_menu), shortlist.shop, RANKS)]
