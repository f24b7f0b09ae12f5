"""The analyst's ideas beside today's menus and ours, at each shop and in total."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from liftworks.menus.forecast_figures import MEASURES, Figures, measures
from liftworks.menus.recommendation import Recommendation, ShopAdvice
from liftworks.menus.request import Request
from liftworks.menus.rules import SLACK, Rules
from liftworks.menus.shop import ForecastCache, Forecasts, Shop
from liftworks.menus.valuation import Valuation
from liftworks.tiers import Menu, as_tier, describe, money

Source = Literal["today", "ours", "idea", "past"]
Ideas = Mapping[str, Mapping[str, Menu]]  # by name, and then by shop

ASSUMED, BEYOND, RULES = "assumed response", "beyond the log", "breaks the rules"
INACTIVE, UNKNOWN, TEST = "inactive", "today unknown", "test"


@dataclass(frozen=True)
class Row:
    """A menu's week beside today's or, for a past campaign, its days beside no campaign."""

    source: Source
    name: str
    shop_id: str | None  # None in a total
    menu: Menu | None  # None if it is unknown, or in a total of several
    figures: Figures
    marks: Mapping[str, str]  # the reasons for doubt, each with a sentence
    markdown: float = 0.0  # of its net GMV, because a search picked it
    evidence: str = ""
    margin: float = math.nan
    start: date | None = None
    end: date | None = None

    @property
    def note(self) -> str:
        return " ".join(self.marks.values())

    @property
    def compared(self) -> bool:
        return UNKNOWN not in self.marks


@dataclass(frozen=True)
class Comparison:
    weeks: list[Row]  # by shop: today's menu, ours, and then the ideas that name it
    past: list[Row]
    request: Request
    default_margins: int  # the shops that have no margin in the data

    @property
    def by_shop(self) -> dict[str | None, list[Row]]:
        shops = defaultdict(list)
        for row in self.weeks:
            shops[row.shop_id].append(row)
        return shops

    @property
    def uncompared(self) -> list[str]:
        """The shops whose current menu is unknown, which the totals leave out."""
        return [str(row.shop_id) for row in self.weeks if row.source == "today" and not row.compared]

    @property
    def totals(self) -> list[Row]:
        """A shop that an idea does not name, or that is inactive, keeps today's menu."""
        today = {row.shop_id: row.figures for row in self.weeks if row.source == "today" and row.compared}
        totals = []
        for rows in _by_name(row for row in self.weeks if row.compared):
            taking = {row.shop_id: row.figures for row in rows if INACTIVE not in row.marks}
            totals.append(_total(rows, list((today | taking).values())))
        return totals

    @property
    def past_totals(self) -> list[Row]:
        return [
            replace(
                _total(rows, [row.figures for row in rows]),
                start=min(row.start for row in rows if row.start),
                end=max(row.end for row in rows if row.end),
            )
            for rows in _by_name(self.past)
        ]

    def table(self) -> pd.DataFrame:
        """The rows of forecast.csv, in money."""
        return pd.DataFrame(map(_cells, [*self.totals, *self.weeks, *self.past_totals, *self.past]))


def compare(
    recommendation: Recommendation, shops: Iterable[tuple[Shop, Forecasts]], ideas: Ideas, past: list[Row]
) -> Comparison:
    """`shops` are the recommendation's, with only the thresholds and rates that the log vouches for."""
    request, advice = recommendation.request, {each.shortlist.shop.id: each for each in recommendation.advice}
    rules = request.binding(recommendation.rules)
    rows: list[Row] = []
    for shop, forecasts in shops:
        own = {name: menus[shop.id] for name, menus in ideas.items() if shop.id in menus}
        rows += _rows_at(shop, forecasts, advice[shop.id], own, rules, request)
    return Comparison(rows, past, request, sum(each.shortlist.shop.margin is None for each in advice.values()))


def assumptions(menu: Menu, evidence: str, kinds_seen: Sequence[str]) -> dict[str, str]:
    """The mark of a menu whose response the log cannot show, if it is one."""
    if evidence == "assumed":
        return {ASSUMED: "The log cannot show how customers respond, so that is assumed."}
    if unseen := sorted({as_tier(tier).kind for tier in menu} - set(kinds_seen)):
        return {ASSUMED: f"The log has no tier of the kind {' or '.join(unseen)}, so the response to one is assumed."}
    return {}


def _rows_at(
    shop: Shop, forecasts: Forecasts, advice: ShopAdvice, ideas: Mapping[str, Menu], rules: Rules, request: Request
) -> Iterator[Row]:
    margin, shortlist, first = advice.shortlist.margin, advice.shortlist, advice.ranked[0]
    review = ForecastCache(forecasts.review)
    now, none, *others = Valuation(shop, request, trial=True).options(
        forecasts._replace(review=review), [(), *(option.menu for option in advice.ranked), *ideas.values()]
    )
    plain = {option.menu: option for option in others}
    # A menu that our search picked is marked down whoever proposes it, so that one menu has one value.
    picked = {option.menu: option for option in advice.ranked if shortlist.is_change(option)}
    state = {}
    if not shop.active:
        state[INACTIVE] = "Too few recent orders to judge."
    if shop.current is None:
        state[UNKNOWN] = "Today's menu is unknown: discounts were paid that no campaign explains."

    def row(source: Source, name: str, menu: Menu | None, marks: Mapping[str, str]) -> Row:
        unmoved = np.full((1, len(MEASURES)), np.nan if shop.current is None else 0)
        option, markdown = shortlist.as_it_is, 0.0
        if menu is None or menu == shop.current:
            figures = Figures(np.array([getattr(option, each) for each in MEASURES], float), unmoved)
        elif not shop.active:
            figures = Figures(np.full(len(MEASURES), np.nan), unmoved * np.nan)
        else:
            option = picked.get(menu, plain[menu])
            markdown = plain[menu].net_gmv - option.net_gmv
            draws, rivals = (
                measures(np.diff(week.gross)[:, 0], np.diff(week.discount_cost)[:, 0], margin)
                for week in review([now.menu, menu]).split(shop.rivals)
            )
            level, before = (np.array([getattr(one, each) for each in MEASURES], float) for one in (option, now))
            ignored = None
            if shop.evidence == "assumed" and (gain := shortlist.gain_if_ignored(option)) is not None:
                ignored = measures(0.0, -gain, margin)
            elif {ASSUMED, BEYOND} & set(marks) and option.windfall is not None:
                # The response to today's menu is known, and would be lost.
                ignored = measures(none.gross, option.windfall, margin) - before
            changes = draws - draws[0] + level - before + unmoved
            figures = Figures(level, changes, ignored, shop.evidence == "assumed", rivals=rivals + unmoved)
        return Row(source, name, shop.id, menu, figures, {**state, **marks}, markdown, shop.evidence, margin)

    yield row("today", "today", shop.current, {})
    tested = {TEST: "Not sure to pay, so it is proposed only for a test."} if advice.verdict == "test" else {}
    if advice.verdict in ("change", "test"):
        yield row("ours", "ours", first.menu, tested | assumptions(first.menu, shop.evidence, shop.kinds_seen))
    else:
        yield row("ours", "ours", shop.current, {})
    for name, menu in ideas.items():
        yield row("idea", name, menu, _doubts(menu, shop, rules) if shop.active and menu != shop.current else {})


def _doubts(menu: Menu, shop: Shop, rules: Rules) -> dict[str, str]:
    marks = assumptions(menu, shop.evidence, shop.kinds_seen)
    new = [tier for tier in menu if tier not in (shop.current or ())]
    limits = {
        f"thresholds from {money(math.ceil(shop.lowest))} to {money(math.floor(shop.highest))}": any(
            not shop.lowest <= threshold <= shop.highest for threshold, *_ in new
        ),
        f"discounts of up to {shop.deepest:.0%} of their threshold": any(
            discount > shop.deepest * threshold + SLACK for threshold, discount, *_ in new
        ),
    }
    if passed := [limit for limit, is_passed in limits.items() if is_passed]:
        marks[BEYOND] = f"The log speaks only for {' and '.join(passed)} here."
    if broken := rules.broken_by(menu):
        marks[RULES] = f"It is outside the rules: {'; '.join(broken)}."
    return marks


def _by_name(rows: Iterable[Row]) -> Iterable[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.source, row.name].append(row)
    return groups.values()


def _total(rows: Sequence[Row], parts: Sequence[Figures]) -> Row:
    marked, menus = defaultdict(set), {row.menu for row in rows}
    for row in rows:
        for mark in row.marks.keys() - {INACTIVE}:
            marked[mark].add(row.shop_id)
    shops = len({row.shop_id for row in rows})
    marks = {
        mark: f"{mark.capitalize()} at {len(ids):,} of {shops:,} shop{'s' * (shops > 1)}."
        for mark, ids in sorted(marked.items())
    }
    menu, markdown = menus.pop() if len(menus) == 1 else None, sum(row.markdown for row in rows)
    return Row(rows[0].source, rows[0].name, None, menu, Figures.total(parts), marks, markdown)


def _cells(row: Row) -> dict[str, object]:
    amounts = {measure: row.figures.amount(measure) for measure in MEASURES}
    for measure in MEASURES:
        names = (f"{measure}_change{end}" for end in ("", "_low", "_high"))
        amounts.update(zip(names, row.figures.change(measure), strict=True))
    return {
        "source": row.source,
        "name": row.name,
        "scope": "total" if row.shop_id is None else "shop",
        "shop_id": row.shop_id,
        "menu": None if row.menu is None else describe(row.menu),
        "start": row.start,
        "end": row.end,
        **{name: np.round(cents) / 100 + 0.0 for name, cents in amounts.items()},
        **dict(zip(("lift", "lift_low", "lift_high"), np.round(row.figures.lift, 5), strict=True)),
        "markdown": round(row.markdown) / 100,
        "margin": row.margin,
        "evidence": row.evidence,
        "marks": "; ".join(row.marks),
        "note": row.note,
    }
