"""Every metric of every arm against the control, with one verdict each."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import tea_tasting as tt
from tea_tasting.experiment import ExperimentResult

from liftworks.errors import InputError
from liftworks.experiments.ab.comparison import ALPHA, UNADJUSTED, EffectEstimate, compare
from liftworks.experiments.ab.influence import influential_units
from liftworks.experiments.ab.measurement import Measurement
from liftworks.experiments.ab.metrics import BASKET_SHIFT, GUARDRAIL, Metric, total
from liftworks.experiments.ab.paired_t_test import compare_pairs
from liftworks.experiments.ab.sample import Sample
from liftworks.experiments.ab.sample_ratio import SRM_ALPHA, SampleRatio
from liftworks.experiments.ab.sequential import ConfidenceSequence
from liftworks.experiments.ab.split import ArmShares
from liftworks.tables.cells.labels import some_of
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.trials.units import Progress, Units

BETTER, WORSE, HIGHER, LOWER, UNKNOWN = "better", "worse", "higher", "lower", "not yet known"
COLUMNS = """metric arm control_value value difference difference_low difference_high lift lift_low lift_high p_value
    p_adjusted chain_difference verdict segment control_units units control_observed observed control_before before
    adjustment test note""".split()  # noqa: SIM905
MAX_COMPARISONS = 2000
_UNEVEN = (
    "Before the trial, the arms already differed by more than chance explains. If they were not drawn at random, CUPED "
    "misleads: use --design observational."
)


@dataclass(frozen=True)
class Result:
    """`observed` values are those of the trial, unadjusted."""

    metric: Metric
    arm: str
    segment: str  # such as "city=Leeds"; empty for all units
    estimate: EffectEstimate
    control_units: int
    units: int
    control_observed: float
    observed: float
    control_before: float
    before: float
    chain_difference: float
    p_adjusted: float = math.nan
    doubt: str = ""  # a reason to look at the data before acting on it

    @property
    def verdict(self) -> str:
        if not self.p_adjusted < ALPHA:
            return UNKNOWN
        if self.metric.neutral:
            return HIGHER if self.estimate.difference > 0 else LOWER
        return WORSE if (self.estimate.difference > 0) == self.metric.lower_is_better else BETTER

    def row(self) -> dict[str, object]:
        derived = {"difference": self.estimate.difference, "lift": self.estimate.lift, "verdict": self.verdict}
        cells = vars(self) | asdict(self.estimate) | derived | {"metric": self.metric.name}
        return {name: cells[name] for name in COLUMNS}


@dataclass(frozen=True)
class Evaluation:
    control: str
    randomised: bool
    primary: str  # the metric that decides
    results: list[Result]  # those of all units first, then the segments'
    counts: dict[str, int]  # units by arm
    sample_ratio: SampleRatio | None  # none for an observational study without a split
    warnings: list[str]
    findings: list[Finding]
    simulated: bool
    faults: list[str]  # why there is no verdict
    progress: Progress | None
    noun: str  # what the counts are of
    named_primary: bool = False  # by the user or the design
    by: str = ""  # the design, for a trial of menus
    learning: bool = False  # its menus were chosen to teach the model
    expected_lift: float | None = None  # in the primary metric, as the design predicted it
    measurement: Measurement | None = None  # where conversions were measured privately

    @property
    def running(self) -> bool:
        return self.progress is not None and not self.progress.ended

    @property
    def overall(self) -> list[Result]:
        return [result for result in self.results if not result.segment]

    @property
    def adjustment(self) -> str:
        """How the before period was used, where a metric allowed it."""
        used = (result.estimate.adjustment for result in self.results)
        return next((adjustment for adjustment in used if adjustment != UNADJUSTED), UNADJUSTED)

    def table(self) -> pd.DataFrame:
        """The rows of results.csv."""
        return pd.DataFrame([result.row() for result in self.results], columns=COLUMNS)


def evaluate_units(
    units: Units,
    metrics: Sequence[Metric],
    control: str,
    *,
    split: ArmShares | None = None,
    randomised: bool = True,
    primary: str = "",
    measured: Sequence[Result] = (),
) -> Evaluation:
    """Without a `primary` metric, it is the first. `measured` are further results, still to be corrected."""
    sizes = {str(arm): int(count) for arm, count in units.arms.value_counts().items() if count}
    counts, primary = units.counts or sizes, primary or metrics[0].name
    check_arms(counts, control, split)
    arms = [arm for arm in split or counts if arm != control]
    groups = 1 + len(units.parts) + sum(len(labels.categories) + 1 for labels in units.segments.values())
    if (comparisons := groups * len(arms) * len(metrics)) > MAX_COMPARISONS:
        raise InputError(f"That makes {comparisons:,} comparisons; the limit is {MAX_COMPARISONS:,}. Ask for fewer.")

    # Groups of customers and pairs of periods are in their shares by construction.
    ratio = SampleRatio.of(counts, split) if (randomised or split) and not (units.paired or units.counts) else None
    faults = ([ratio.warning] if ratio and not ratio.passed else []) + units.faults
    judge = _Evaluator(randomised, ConfidenceSequence.at(units.progress), len(metrics))
    results = list(measured)
    for segment, some, inside in _segments(units):
        members = {arm: np.flatnonzero(inside & (some.arms == arm)) for arm in (control, *arms)}
        for metric in metrics:
            base = _ArmUnits.of(metric, some, members[control], randomised)
            for arm in arms:
                results.append(
                    judge.result(metric, arm, segment, some, base, _ArmUnits.of(metric, some, members[arm], randomised))
                )

    doubts = {result.doubt.partition(" the result ")[0]: result.doubt for result in reversed(results) if result.doubt}
    warnings = [*faults, *reversed(doubts.values())]
    if not randomised:
        warnings.append(
            "The arms were not randomised, so these effects hold only if the arms would otherwise have "
            + ("moved by the same amount." if units.before else "been alike, and no before period allows for that.")
        )
    results = _corrected(
        results, primary, {result.metric.name: _withheld(result.metric, units, faults) for result in results}
    )
    about = units.findings, units.simulated, faults, units.progress, units.noun
    return Evaluation(control, randomised, primary, results, counts, ratio, warnings + units.warnings, *about)


def check_arms(counts: dict[str, int], control: str, split: ArmShares | None) -> None:
    found = ", ".join(map(repr, counts))
    if not control:
        raise InputError(f"Name the arm to compare the others with by --control. The arms found are {found}.")
    if control not in counts:
        raise InputError(f"No unit is in the arm {control!r}. The arms found are {found}: name one with --control.")
    if split and (unplanned := [arm for arm in counts if arm not in split]):
        raise InputError(f"--split has no share for {unplanned[0]!r}. The arms found are {found}: give each its share.")
    if len(split or counts) < 2:
        raise InputError(f"Every unit is in the arm {control!r}, so there is nothing to compare. Add the other arms.")
    if len({unicodedata.normalize("NFKC", arm).casefold().rstrip(".") for arm in counts}) < len(counts):
        raise InputError(
            f"Some of the arms found differ only in their capitals, a full stop or the encoding of a letter: {found}. "
            "Spell each one way."
        )


def _segments(units: Units) -> Iterator[tuple[str, Units, np.ndarray]]:
    yield "", units, np.ones(len(units.arms), dtype=bool)
    for column, labels in units.segments.items():
        for value in labels.remove_unused_categories().categories:
            yield f"{column}={value}", units, labels == value
        if labels.isna().any():
            yield f"{column}=(empty)", units, labels.isna()
    for name, part in units.parts.items():
        yield name, part, np.ones(len(part.arms), dtype=bool)


class _ArmUnits(NamedTuple):
    """An arm's units whose values are known. Under randomisation, one that lacks only its before period can stay."""

    sample: Sample
    places: np.ndarray  # among all units
    absent: int

    @classmethod
    def of(cls, metric: Metric, units: Units, places: np.ndarray, randomised: bool) -> "_ArmUnits":
        def terms(period: dict[str, np.ndarray]) -> list[np.ndarray]:
            sums = {name: period[name][places] for name in metric.columns if period}
            found = [total(term, sums) for term in (metric.numer, metric.denom) if term and sums]
            return [np.minimum(values, 1) for values in found] if metric.once else found

        after, before = terms(units.after), terms(units.before)
        known = ~_any_unknown(after if randomised else after + before)
        if not known.all():
            after, before = [values[known] for values in after], [values[known] for values in before]
        if before and (unknown := _any_unknown(before)).any():
            before = [np.where(unknown, 0, before[0]), np.where(unknown, 0.0, before[1] if metric.denom else 1)]
        sample = Sample(after[0], after[1] if metric.denom else None, *before)
        return cls(sample, places if known.all() else places[known], len(places) - len(sample))


def _any_unknown(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.logical_or.reduce([np.isnan(values) for values in columns])


class _Evaluator(NamedTuple):
    randomised: bool
    sequence: ConfidenceSequence | None  # while the trial runs
    metrics: int

    def result(self, metric: Metric, arm: str, segment: str, units: Units, *members: _ArmUnits) -> Result:
        base, sample = (each.sample for each in members)
        test = compare_pairs if units.paired else partial(compare, randomised=self.randomised)
        test = partial(test, alpha=self.sequence.alpha if self.sequence else ALPHA)
        estimate, doubt = test(base, sample), ""
        if not (segment or metric.neutral):
            if outliers := influential_units(base, sample, estimate, test, units.paired):
                names = [units.ids.get(int(members[arm].places[place]), "?") for arm, place in outliers.places]
                who, them = (
                    (f"unit {names[0]!r} decides", "it")
                    if len(names) == 1
                    else (f"units {some_of(names)} decide", "them")
                )
                without = f"without {them}, that is {outliers.without.in_words}"
                doubt = f"The {who} the result for {metric.name}: {without}. Check the rows."
                estimate = estimate.noting(doubt)
            elif self.randomised and units.before and self._differed_before(base, sample):
                doubt = _UNEVEN
        if self.sequence:
            estimate = replace(estimate, p_value=self.sequence.p_value(estimate.p_value))
        if absent := sum(each.absent for each in members):
            estimate = estimate.noting(f"Units left out for unknown values: {absent:,}.")
        observed, before = (base.value, sample.value), (base.value_before, sample.value_before)
        chain = sample.chain_ratio - base.chain_ratio
        return Result(metric, arm, segment, estimate, len(base), len(sample), *observed, *before, chain, doubt=doubt)

    def _differed_before(self, base: Sample, sample: Sample) -> bool:
        return compare(base.only_before(), sample.only_before()).p_value < SRM_ALPHA / self.metrics


def _withheld(metric: Metric, units: Units, faults: list[str]) -> str:
    """Why the metric can have no verdict. Empty if it can."""
    if faults:
        return "No verdict: the data failed a check."
    return next((f"No verdict. {units.pending[name]}" for name in metric.columns if name in units.pending), "")


def _corrected(results: list[Result], primary: str, withheld: dict[str, str]) -> list[Result]:
    """Holm's correction within each family: each metric that the decision rests on, the others, and the segments."""
    families: dict[object, dict[str, dict[str, float]]] = {}
    corrected = list(results)
    for index, result in enumerate(results):
        if reason := withheld[name := result.metric.name]:
            corrected[index] = replace(result, estimate=result.estimate.noting(reason))
        elif not math.isnan(p_value := result.estimate.p_value):
            family = None if result.segment else name in (primary, GUARDRAIL, BASKET_SHIFT) and name
            families.setdefault(family, {})[str(index)] = {"pvalue": p_value}

    for tests in families.values():
        holm = tt.adjust_fwer(ExperimentResult(tests), alpha=ALPHA, arbitrary_dependence=True, method="bonferroni")
        for key, test in next(iter(holm.values())).items():
            result = replace(results[int(key)], p_adjusted=min(test["pvalue_adj"], 1.0))
            if result.estimate.p_value < ALPHA <= result.p_adjusted:
                chance = f"By itself it would be clear, but among {len(tests):,} comparisons it could be chance."
                result = replace(result, estimate=result.estimate.noting(chance))
            corrected[int(key)] = result
    return corrected
