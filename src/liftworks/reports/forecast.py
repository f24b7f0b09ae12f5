"""The report beside forecast.csv, which needs no other file, and the few lines that the command prints."""

import math

from liftworks.menus.forecast import Comparison, Row
from liftworks.menus.forecast_figures import Change
from liftworks.menus.options import DEFAULT_MARGIN
from liftworks.reports.axis import Axis
from liftworks.reports.figures import MINUS, amount, count
from liftworks.reports.menus import FORMAT_VERSION, Provenance
from liftworks.reports.rendering import render
from liftworks.tables.cells.labels import some_of

PRINTED = 8  # of the ideas, and of the past campaigns


def forecast_page(comparison: Comparison, provenance: Provenance) -> str:
    totals = comparison.totals
    ends = [end for row in totals for end in row.figures.change("net_gmv") if math.isfinite(end)]
    return render(
        "forecast.html",
        format_version=FORMAT_VERSION,
        provenance=provenance,
        comparison=comparison,
        totals=totals,
        axis=Axis.over(0, *ends),
        default_margin=DEFAULT_MARGIN if comparison.request.margin is None else comparison.request.margin,
    )


def is_forecast(page: bytes) -> bool:
    return b'<main id="forecast">' in page


def summary(comparison: Comparison, about: Provenance) -> list[str]:
    lines = ["These results are SIMULATED."] if about.simulated else []
    if about.why_assumed:
        lines.append(f"{about.why_assumed}, so every figure rests on an assumed response.")
    lines.append(f"Model: {about.model}, which saw the days to {about.model_last_day}.")
    if totals := comparison.totals[1:]:
        ranges = "ranges from no response to a strong one" if about.why_assumed else "95% intervals"
        lines += [f"A week, against today's menus, with {ranges}:", *_listed(totals)]
        if markdown := totals[0].markdown:
            shown = amount(markdown, totals[0].figures.amount("net_gmv"))
            lines.append(
                f"Ours is marked down by {shown} a week, because a search picked it. An idea is not, "
                "except where it is one of our menus."
            )
    if unknown := comparison.uncompared:
        lines.append(f"Today's menu is unknown at {some_of(unknown)}, which no total includes. Give it with --current.")
    if past := comparison.past_totals:
        lines += ["Past campaigns over their days, against no campaign, as the model estimates:", *_listed(past)]
    if comparison.default_margins and comparison.request.margin is None:
        lines.append(
            f"Shops with no margin in the data are assumed to have {DEFAULT_MARGIN:.0%}. Set it with --margin."
        )
    return lines


def _listed(totals: list[Row]) -> list[str]:
    lines = []
    for row in totals[:PRINTED]:
        net, cost, profit = map(row.figures.change, ("net_gmv", "discount_cost", "profit"))
        among = row.figures.amount("net_gmv")
        figures = f"net GMV {_ranged(net, among)}, discounts {_signed(cost.value, among)}"
        lines.append(f"  {row.name}: {figures}, profit {_ranged(profit, among)}. {row.note}".rstrip())
    more = len(totals) - PRINTED
    return lines + [f"  The report has {count(more)} more."] * (more > 0)


def _ranged(change: Change, among: float) -> str:
    value, low, high = (_signed(each, among) for each in change)
    return f"{value} ({low} to {high})" if change.low < change.high else value


def _signed(cents: float, among: float) -> str:
    return amount(cents, among, signed=True).replace(MINUS, "-")
