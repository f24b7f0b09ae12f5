"""A plan's figures, added up over its shops."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from liftworks.menus.plan import Lift, Plan
from liftworks.menus.shop import Option


class Sum(NamedTuple):
    net_gmv: int
    discount_cost: int
    value: float

    @classmethod
    def of(cls, options: Sequence[Option]) -> "Sum":
        return cls(*(sum(getattr(option, field) for option in options) for field in cls._fields))


@dataclass(frozen=True)
class Totals:
    """`current`, `proposed` and `lift` cover the same shops: the `compared` ones, whose current menu is known."""

    shops: int
    compared: int
    current: Sum
    proposed: Sum
    lift: Lift
    uncompared: Sum  # the other shops, under their proposed menus
    by_status: Counter[str]
    by_evidence: Counter[str]

    @classmethod
    def of(cls, plan: Plan) -> "Totals":
        pairs = [(advice.shortlist.current, advice.ranked[0]) for advice in plan.advice]
        current = [now for now, _ in pairs if now]
        return cls(
            shops=len(pairs),
            compared=len(current),
            current=Sum.of(current),
            proposed=Sum.of([first for now, first in pairs if now]),
            lift=plan.total_lift(),
            uncompared=Sum.of([first for now, first in pairs if not now]),
            by_status=Counter(advice.status(advice.ranked[0]) for advice in plan.advice),
            by_evidence=Counter(advice.shortlist.shop.evidence for advice in plan.advice),
        )
