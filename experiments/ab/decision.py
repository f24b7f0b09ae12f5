"""What to do about a trial, by its primary metric, with profit as the guard."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from liftworks.experiments.ab.evaluation import BETTER, HIGHER, WORSE, Evaluation, Result
from liftworks.experiments.ab.metrics import BASKET_SHIFT, DISCOUNT_COST, GUARDRAIL
from liftworks.experiments.ab.power import DETECTABLE_ERRORS
from liftworks.menus.options import DEFAULT_MARGIN

Action = Literal["roll out", "go on", "stop", "retrain", "check"]

MAX_FOLLOW_UP_SIZE_RATIO = 8  # no follow-up is suggested that needs more than this many times the trial's size
MAX_WEEKS = 26
_ERRORS_IN_INTERVAL = 3.92


@dataclass(frozen=True)
class Decision:
    """`days` is for how much longer to go on, if that is known. `harm` is a loss that chance does not explain."""

    action: Action
    headline: str
    reasons: list[str] = field(default_factory=list)
    arm: str = ""
    days: int | None = None
    harm: bool = False

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.reasons])


def decide(evaluation: Evaluation) -> Decision:
    if evaluation.faults:
        return Decision("check", "Do not decide yet: check the data", evaluation.faults)
    primaries = [result for result in evaluation.overall if result.metric.name == evaluation.primary]
    if primaries[0].metric.neutral:
        why = f"{evaluation.primary} is neither better nor worse. Add sales to the data, or name another --primary."
        return Decision("check", "Do not decide yet: no metric can", [why])
    primaries.sort(key=lambda result: -_gain(result) if math.isfinite(_gain(result)) else math.inf)
    decisions = [replace(_ArmDecider(evaluation, primary).decision(), arm=primary.arm) for primary in primaries]
    # While the trial runs, stopping a harmful arm cannot wait for a good one.
    order = ["check", "roll out", "retrain", "go on", "stop"]
    chosen = min(decisions, key=lambda each: (not (each.harm and evaluation.running), order.index(each.action)))
    others = [f"{each.arm}: {each.headline}." for each in decisions if each is not chosen]
    return replace(chosen, reasons=[*chosen.reasons, *others])


class _ArmDecider:
    def __init__(self, evaluation: Evaluation, primary: Result) -> None:
        self.evaluation, self.primary, self.name = evaluation, primary, primary.arm
        self.results = {result.metric.name: result for result in evaluation.overall if result.arm == primary.arm}
        self.profit = self.results.get(GUARDRAIL) if primary.metric.name != GUARDRAIL else None
        self.facts = [_in_words(each) for each in (primary, self.profit) if each]
        if (shift := self.results.get(BASKET_SHIFT)) and shift.verdict == HIGHER:
            values = (
                f"{shift.estimate.value:.0%} of the orders near it reach it, against {shift.estimate.control_value:.0%}"
            )
            self.facts.append(f"Customers respond to the threshold: {values}.")
        for name, result in self.results.items():
            if result.verdict == WORSE and result not in (primary, self.profit):
                self.facts.append(f"Note that {name} is worse.")

    def decision(self) -> Decision:
        evaluation, primary, profit = self.evaluation, self.primary, self.profit
        if doubts := [result.doubt for result in (primary, profit) if result and result.doubt]:
            return Decision("check", "Do not decide yet: check the data", [*doubts[:1], *self.facts[:1]])
        harmed = next((each for each in (primary, profit) if each and each.verdict == WORSE), None)
        # Menus that are run to learn from were expected to cost some profit, and their cost was stated.
        if harmed and not (evaluation.learning and (harmed is profit or not evaluation.running)):
            verb = "raises" if harmed.metric.lower_is_better else "lowers"
            return Decision("stop", f"Stop {self.name}: it {verb} {harmed.metric.name}", self.facts, harm=True)
        if evaluation.learning and not evaluation.running:
            how = "End the trial. On this data, run: liftworks campaigns retrain DATA --out menus"
            return Decision("retrain", "Recommend again: the model can now learn from this trial", [how, *self.facts])
        if primary.verdict == BETTER and not evaluation.learning:
            return self._after_a_gain()
        return self._go_on(primary) if evaluation.running else self._without_a_verdict()

    def _after_a_gain(self) -> Decision:
        profit, cost = self.profit, self.results.get(DISCOUNT_COST)
        if profit and not (
            profit.estimate.difference >= 0 and (profit.verdict == BETTER or not self.evaluation.running)
        ):
            decision = self._go_on(profit)
            return replace(decision, reasons=["Sales rose, but profit may have fallen.", *decision.reasons])
        sales = self.results.get("gmv")
        if profit or GUARDRAIL in self.results or not (cost and sales) or not cost.estimate.difference > 0:
            return Decision("roll out", f"Roll out {self.name}", self.facts)
        margin = cost.estimate.difference / max(sales.estimate.difference + cost.estimate.difference, 1e-9)
        pays = f"Its discounts pay at a margin above {min(margin, 1):.0%}. Give --margin to have profit judged."
        if margin <= DEFAULT_MARGIN:
            return Decision("roll out", f"Roll out {self.name}", [*self.facts, pays])
        return Decision(
            "check", f"Roll out {self.name} only if your margin is above {min(margin, 1):.0%}", [*self.facts, pays]
        )

    def _without_a_verdict(self) -> Decision:
        if math.isnan(self.primary.p_adjusted):
            return Decision("check", "Do not decide yet: there is too little data", [self.primary.estimate.note])
        return self._go_on(self.primary) if _gain(self.primary) > 0 else self._keep_the_control()

    def _go_on(self, open_question: Result) -> Decision:
        progress, estimate = self.evaluation.progress, open_question.estimate
        if progress and self.evaluation.running:
            if progress.days is None:
                return Decision("go on", "Go on until the end that you planned", self.facts)
            left = progress.days - progress.day
            return Decision("go on", f"Go on for {left} more day{'s' * (left != 1)}", self.facts, days=left)
        error = (estimate.difference_high - estimate.difference_low) / _ERRORS_IN_INTERVAL
        times = max((DETECTABLE_ERRORS * error / (estimate.difference or math.nan)) ** 2, 1)
        if not times <= MAX_FOLLOW_UP_SIZE_RATIO:
            return self._keep_the_control()
        why = "That would show an effect of this size. Judge the new trial alone: extending this one favours luck."
        if progress is None:
            return Decision(
                "go on", f"Go on with a new trial, {max(math.ceil(times), 2)} times as large", [*self.facts, why]
            )
        if (weeks := math.ceil(times * progress.day / 7)) > MAX_WEEKS:
            return self._keep_the_control()
        return Decision("go on", f"Go on with a new trial of {weeks} weeks", [*self.facts, why], days=7 * weeks)

    def _keep_the_control(self) -> Decision:
        learn = ["Recommend again on this data: the model learns from the baskets."] * (BASKET_SHIFT in self.results)
        shown = "no gain in profit" if self.primary.verdict == BETTER else "no gain"
        return Decision("stop", f"Stop, and keep {self.evaluation.control}: {shown} was shown", [*self.facts, *learn])


def _gain(result: Result) -> float:
    return result.estimate.difference * (-1 if result.metric.lower_is_better else 1)


def _in_words(result: Result) -> str:
    return f"{result.metric.name}: {result.verdict}{', ' * bool(effect := result.estimate.in_words)}{effect}."
