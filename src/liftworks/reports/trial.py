"""The report beside results.csv, and the words and figures that the terminal and the artifact share with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from liftworks.experiments.ab.comparison import UNADJUSTED
from liftworks.experiments.ab.decision import Decision, decide
from liftworks.experiments.ab.evaluation import Evaluation, Result
from liftworks.experiments.ab.measurement import Noisy
from liftworks.reports import figures
from liftworks.reports.axis import Axis
from liftworks.reports.rendering import render

FORMAT_VERSION = 1
LABEL_LETTERS = 20
TICKS = 4  # about as many as fit on a phone
_AMOUNTS = {
    "customer": "Amounts are totals over the trial, as if all customers had been in that arm.",
    "period": "Amounts are for one shop and one period, without its washout.",
}
_POINTS = 10_000  # in a whole: the axis counts in whole numbers


@dataclass(frozen=True)
class Line:
    """One result as text."""

    result: Result
    name: str
    control: str
    value: str
    difference: str
    difference_interval: str
    lift: str
    lift_interval: str
    p_value: str
    p_adjusted: str
    chain: str

    @classmethod
    def of(cls, result: Result, several_arms: bool) -> "Line":
        estimate, is_share = result.estimate, result.metric.is_share
        differences = [
            _figure(end, is_share, signed=True) for end in (estimate.difference_low, estimate.difference_high)
        ]
        lifts = [figures.percent(end) for end in (estimate.lift_low, estimate.lift_high)]
        return cls(
            result,
            " · ".join(filter(None, [result.metric.name, result.arm * several_arms, result.segment])),
            _figure(estimate.control_value, is_share),
            _figure(estimate.value, is_share),
            _figure(estimate.difference, is_share, signed=True),
            "" if figures.UNKNOWN in differences else " to ".join(differences).replace(" pts to", " to"),
            figures.percent(estimate.lift),
            "" if figures.UNKNOWN in lifts else " to ".join(lifts),
            _p(estimate.p_value),
            _p(result.p_adjusted),
            _figure(result.chain_difference, is_share=True, signed=True),
        )

    @property
    def label(self) -> str:
        """Short enough to stand beside its verdict on a phone. The arm is at the end, so the middle goes."""
        return self.name if len(self.name) <= LABEL_LETTERS else f"{self.name[:10]}…{self.name[-9:]}"

    @property
    def effect(self) -> str:
        """The lift, or where that has no interval the difference."""
        if self.lift_interval:
            return f"{self.lift} ({self.lift_interval})"
        return f"difference {self.difference} ({self.difference_interval})" if self.difference_interval else ""

    def __str__(self) -> str:
        return " ".join(filter(None, [f"{self.name}: {self.result.verdict}.", self.effect, self.result.estimate.note]))


def lines_of(evaluation: Evaluation, results: Sequence[Result]) -> list[Line]:
    several_arms = len({result.arm for result in evaluation.results}) > 1
    return [Line.of(result, several_arms) for result in results]


def day_of(evaluation: Evaluation) -> str:
    if (progress := evaluation.progress) is None:
        return ""
    if progress.ended:
        return f"Ended after {progress.days} days"
    return f"Day {progress.day}" + (f" of {progress.days}" if progress.days else ", under way")


def looks_of(evaluation: Evaluation) -> str:
    if evaluation.running:
        return "The trial is under way, so intervals are wider, and hold however often you look."
    if evaluation.progress is None:
        return "The trial is taken to have ended. If it is under way, give its day, as --day 3/14."
    return ""


def units_of(evaluation: Evaluation) -> str:
    arms = ", ".join(f"{arm} {count:,}" for arm, count in evaluation.counts.items())
    return f"{evaluation.noun.capitalize()}s: {arms}." + f" The control is {evaluation.control}." * (
        evaluation.control != "control"
    )


def amounts_of(evaluation: Evaluation) -> str:
    grouped = evaluation.by == "period" or evaluation.sample_ratio is None
    return _AMOUNTS.get(evaluation.by if grouped else "", f"Amounts are means for one {evaluation.noun}.")


def privacy_of(evaluation: Evaluation) -> str:
    """How conversions were measured, if privately."""
    if (measured := evaluation.measurement) is None:
        return ""
    caps = [
        f"{measured.max_conversions and figures.count(measured.max_conversions, 'conversion')}",
        f"{measured.max_value or 0:,.2f} in value",
        f"{measured.max_clicks and figures.count(measured.max_clicks, 'click')} in nthr_a",
    ]
    caps = list(compress(caps, [measured.max_conversions, measured.max_value, measured.max_clicks]))
    counted = f"A conversion counts once, if its user clicked that day or up to {measured.window_days} days before."
    counted += (
        f" A user counts for at most {', '.join(caps[:-1])}{' and ' * (len(caps) > 1)}{''.join(caps[-1:])}."
        * bool(caps)
    )
    if measured.epsilon is None:
        return f"{counted} No noise was added, so two such reports can show who converted."
    hidden = f"Noise hides who converted (epsilon {measured.epsilon:g}), and the intervals include it."
    return f"{counted} {hidden} The noise in a total is seldom more than the figure after its ±."


def totals_of(evaluation: Evaluation) -> list[str]:
    """A line on each arm of a private measurement. The margins are two standard deviations of the noise."""

    def noisy(sums: Noisy) -> str:
        return f"{max(sums.total, 0):,.0f}" + f" ± {2 * math.sqrt(sums.variance):,.0f}" * bool(sums.variance)

    return [
        f"{name}: {arm.clicks.total:,.0f} clicks"
        + (f" that cost {arm.spend.total:,.2f}" if arm.spend else "")
        + f" brought {noisy(arm.conversions)} conversions"
        + (f", worth {noisy(arm.value)}." if arm.value else ".")
        for name, arm in (evaluation.measurement.arms.items() if evaluation.measurement else ())
    ]


def values_are(evaluation: Evaluation) -> str:
    if evaluation.measurement:
        return "measured"
    return "adjusted" if evaluation.adjustment != UNADJUSTED or evaluation.by == "period" else "observed"


def promise_of(evaluation: Evaluation) -> list[str]:
    """The design's predicted lift against what came."""
    primary = [result.estimate for result in evaluation.overall if result.metric.name == "gmv"]
    if (lift := evaluation.expected_lift) is None or len(primary) != 1 or math.isnan(primary[0].lift_low):
        return []
    fits = "within" if primary[0].lift_low <= lift <= primary[0].lift_high else "outside"
    return [f"The predicted lift in gmv was {lift:+.1%}, which is {fits} the interval."] * (not evaluation.faults)


def decision_of(evaluation: Evaluation) -> Decision:
    decision = decide(evaluation)
    return replace(decision, reasons=[*decision.reasons, *promise_of(evaluation)])


def trial_page(evaluation: Evaluation, source: str) -> str:
    overall, decision = lines_of(evaluation, evaluation.overall), decision_of(evaluation)
    lines = [line for line in overall if not line.result.metric.mechanical]
    return render(
        "trial.html",
        format_version=FORMAT_VERSION,
        source=source,
        evaluation=evaluation,
        decision=decision,
        warnings=[warning for warning in evaluation.warnings if warning not in decision.reasons],
        day=day_of(evaluation),
        looks=looks_of(evaluation),
        units=units_of(evaluation),
        amounts=amounts_of(evaluation),
        privacy=privacy_of(evaluation),
        totals=totals_of(evaluation),
        values_are=values_are(evaluation),
        lines=lines,
        mechanical=[line for line in overall if line.result.metric.mechanical],
        segments=lines_of(evaluation, evaluation.results[len(overall) :]),
        findings=[finding.text for finding in evaluation.findings],
        permuted=any(result.estimate.test == "permutation" for result in evaluation.results),
        ratio_p=_p(evaluation.sample_ratio.p_value) if evaluation.sample_ratio else "",
        primary=evaluation.primary,
        **_plot(overall),
    )


def interval_plot(evaluation: Evaluation) -> str:
    """The lifts of all units with their intervals, as a standalone SVG."""
    return render("trial_plot.svg", primary=evaluation.primary, **_plot(lines_of(evaluation, evaluation.overall)))


def _plot(lines: Sequence[Line]) -> dict[str, object]:
    """Each line's bar as (low, lift, high) along the axis, or None. A lift with no interval is a dot.

    Metrics that are neither better nor worse are left out: they move so far that they would flatten the others.
    """
    lines = [line for line in lines if not line.result.metric.neutral]
    spans = []
    for estimate in (line.result.estimate for line in lines):
        ends = (estimate.lift_low, estimate.lift, estimate.lift_high)
        spans.append([_POINTS * (end if math.isfinite(end) else estimate.lift) for end in ends])
    known = [end for span in spans for end in span if math.isfinite(end)]
    reach = max(map(abs, known), default=0) or _POINTS / 10
    axis = replace(Axis.over(-reach / 10, reach / 10, *known), most_intervals=TICKS + 1)
    ticks = {axis.at(tick): f"{tick / 100:+g}%".replace("-", figures.MINUS) if tick else "0" for tick in axis.ticks}
    bars = [[axis.at(end) for end in span] if math.isfinite(span[1]) else None for span in spans]
    return {"plotted": lines, "bars": bars, "ticks": ticks, "zero": axis.at(0)}


def _figure(value: float, is_share: bool, signed: bool = False) -> str:
    """To at least three figures. The difference of two shares is in percentage points."""
    if not math.isfinite(value):
        return figures.UNKNOWN
    value *= 100 if is_share else 1
    decimals = 0 if not value or abs(value) >= 10_000 else min(max(2, 2 - math.floor(math.log10(abs(value)))), 8)
    sign = figures.MINUS if value < 0 else "+" * (signed and value > 0)
    unit = "" if not is_share else " pts" if signed else "%"
    return f"{sign}{abs(value):,.{decimals}f}{unit}"


def _p(p_value: float) -> str:
    if math.isnan(p_value):
        return figures.UNKNOWN
    return "<0.001" if p_value < 0.001 else f"{math.floor(p_value * 1000 + 1e-9) / 1000:.3f}"  # 0.0499 is not 0.050
