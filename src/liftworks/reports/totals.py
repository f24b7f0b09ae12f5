"""A plan's figures, added up over its shops."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from liftworks.menus.recommendation import Lift, Recommendation, Status
from liftworks.menus.shop import ValuedMenu
from liftworks.menus.valuation import BreakEven


class Sum(NamedTuple):
    net_gmv: int
    discount_cost: int
    value: float
    profit: float
    windfall: float | None

    @classmethod
    def of(cls, options: Sequence[ValuedMenu]) -> "Sum":
        columns = ([getattr(option, field) for option in options] for field in cls._fields)
        return cls(*(None if None in column else sum(column) for column in columns))  # type: ignore[arg-type]


class Proposal(NamedTuple):
    """The shops whose current menu is known, if those of one status take their first menus."""

    total: Sum
    lift: Lift
    break_even: BreakEven

    @classmethod
    def of(cls, recommendation: Recommendation, status: Status, now: Sum) -> "Proposal":
        known = [advice for advice in recommendation.advice if advice.shortlist.current]
        total = Sum.of([each.ranked[0] if each.verdict == status else each.shortlist.as_it_is for each in known])
        cost = total.discount_cost - now.discount_cost
        return cls(total, recommendation.total_lift(status), BreakEven.of(total.net_gmv - now.net_gmv + cost, cost))


@dataclass(frozen=True)
class Totals:
    """`current`, `changed` and `tested` cover the same shops: the `compared` ones, whose current menu is known."""

    shops: int
    compared: int
    current: Sum
    changed: Proposal
    tested: Proposal
    uncompared: Sum  # the other shops, under their first menus
    by_status: Counter[str]
    by_evidence: Counter[str]
    default_margins: int  # the shops that have no margin of their own in the data

    @classmethod
    def of(cls, recommendation: Recommendation) -> "Totals":
        current = [advice.shortlist.current for advice in recommendation.advice if advice.shortlist.current]
        now = Sum.of(current)
        return cls(
            shops=len(recommendation.advice),
            compared=len(current),
            current=now,
            changed=Proposal.of(recommendation, "change", now),
            tested=Proposal.of(recommendation, "test", now),
            uncompared=Sum.of([advice.ranked[0] for advice in recommendation.advice if not advice.shortlist.current]),
            by_status=Counter(advice.verdict for advice in recommendation.advice),
            by_evidence=Counter(advice.shortlist.shop.evidence for advice in recommendation.advice),
            default_margins=sum(advice.shortlist.shop.margin is None for advice in recommendation.advice),
        )
