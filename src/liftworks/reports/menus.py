"""The report beside menus.csv: one page that needs no other file, no network and no scripts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from liftworks.menus.options import DEFAULT_MARGIN
from liftworks.menus.recommendation import Recommendation, ShopAdvice
from liftworks.reports.basket_chart import BasketChart
from liftworks.reports.budget_curve import BudgetCurve
from liftworks.reports.fit_chart import FitChart
from liftworks.reports.rendering import render
from liftworks.reports.tier_table import TierRow, tier_rows
from liftworks.reports.totals import Totals
from liftworks.tables.sheets.sheet import Finding

FORMAT_VERSION = 1
STALE_AFTER_DAYS = 14
OBJECTIVES = {"gmv-no-loss": "net GMV", "gmv": "net GMV", "profit": "profit"}


@dataclass(frozen=True)
class Provenance:
    """Where a plan came from, and so how far to trust it."""

    source: str  # the data's file or folder name
    first_day: date
    last_day: date
    model: str  # such as "dmcnet-grocery version 3"
    model_last_day: date  # the last day that the model saw
    simulated: bool  # the data, or the model's
    orders_only: bool  # the log has no browsing visits
    why_assumed: str  # empty when the response was learned; else a clause such as "The log holds no campaigns"
    trial_command: str  # designs a trial of the menus; empty for the sample
    findings: Sequence[Finding]

    @property
    def days_unseen(self) -> int:
        return (self.last_day - self.model_last_day).days

    @property
    def stale(self) -> bool:
        return self.days_unseen > STALE_AFTER_DAYS


class ShopCard(NamedTuple):
    advice: ShopAdvice
    chart: BasketChart
    tiers: list[TierRow]
    fit: FitChart | None

    @classmethod
    def of(cls, advice: ShopAdvice) -> "ShopCard":
        shop, first = advice.shortlist.shop, advice.ranked[0]
        return cls(
            advice, BasketChart.of(shop, first.menu), tier_rows(advice.shortlist, first), FitChart.of([shop.fit])
        )


def menus_page(recommendation: Recommendation, provenance: Provenance) -> str:
    active = sorted(
        (advice for advice in recommendation.advice if advice.shortlist.shop.active), key=_gain, reverse=True
    )
    shops = [advice.shortlist.shop for advice in recommendation.advice]
    return render(
        "menus.html",
        format_version=FORMAT_VERSION,
        provenance=provenance,
        assumed=bool(provenance.why_assumed),
        rules=recommendation.rules,
        request=recommendation.request,
        objective=OBJECTIVES[recommendation.request.objective],
        totals=Totals.of(recommendation),
        curve=None if recommendation.request.budget is None else BudgetCurve.of(recommendation),
        active=list(map(ShopCard.of, active)),
        fit=FitChart.of(shop.fit for shop in shops),
        bunched=[shop for shop in shops if shop.bunches],
        default_margin=DEFAULT_MARGIN if recommendation.request.margin is None else recommendation.request.margin,
        largest_gain=max((abs(advice.ranked[0].gain or 0) for advice in active), default=0),
        inactive=[advice for advice in recommendation.advice if not advice.shortlist.shop.active],
    )


def budget_chart(recommendation: Recommendation) -> str:
    """The curve of spend against return, as a standalone SVG. The plan must have a budget."""
    return render(
        "budget_curve.svg", curve=BudgetCurve.of(recommendation), objective=OBJECTIVES[recommendation.request.objective]
    )


def _gain(advice: ShopAdvice) -> tuple[float, int]:
    """Shops that gain nothing go by their size."""
    return max(advice.ranked[0].gain or 0, 0), advice.shortlist.shop.orders_seen
