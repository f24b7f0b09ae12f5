"""Every metric of every arm against the control, with one verdict each."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import tea_tasting as tt
from tea_tasting.experiment import ExperimentResult

from liftworks.errors import InputError
from liftworks.experiments.ab.comparison import ALPHA, UNADJUSTED, Estimate, compare
from liftworks.experiments.ab.metrics import Metric, columns_of, total
from liftworks.experiments.ab.sample import Sample
from liftworks.experiments.ab.sample_ratio import ALARM, SampleRatio
from liftworks.experiments.ab.split import Split
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.trials.units import Units

BETTER, WORSE, UNKNOWN = "better", "worse", "not yet known"
COLUMNS = """metric arm control_value value difference difference_low difference_high lift lift_low lift_high p_value
    p_adjusted chain_difference verdict segment control_units units control_observed observed control_before before
    adjustment test note""".split()  # noqa: SIM905
MOST_COMPARISONS = 2000


@dataclass(frozen=True)
class Result:
    """`observed` values are those of the trial, unadjusted."""

    metric: Metric
    arm: str
    segment: str  # such as "city=Leeds"; empty for all units
    estimate: Estimate
    control_units: int
    units: int
    control_observed: float
    observed: float
    control_before: float
    before: float
    chain_difference: float
    p_adjusted: float = math.nan

    @property
    def verdict(self) -> str:
        if not self.p_adjusted < ALPHA:
            return UNKNOWN
        return WORSE if (self.estimate.difference > 0) == self.metric.lower_is_better else BETTER

    def row(self) -> dict[str, object]:
        derived = {"difference": self.estimate.difference, "lift": self.estimate.lift, "verdict": self.verdict}
        cells = vars(self) | asdict(self.estimate) | derived | {"metric": self.metric.name}
        return {name: cells[name] for name in COLUMNS}


@dataclass(frozen=True)
class Evaluation:
    control: str
    randomised: bool
    primary: str  # the metric that was named in advance, if any
    results: list[Result]  # those of all units first, then the segments'
    counts: dict[str, int]  # units by arm
    sample_ratio: SampleRatio | None  # none for an observational study without a split
    warnings: list[str]
    findings: list[Finding]
    simulated: bool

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
    split: Split | None = None,
    randomised: bool = True,
    primary: str = "",
) -> Evaluation:
    counts = {str(arm): int(count) for arm, count in units.arms.value_counts().items() if count}
    _check_arms(counts, control, split)
    arms = [arm for arm in split or counts if arm != control]
    groups = 1 + sum(len(labels.categories) + 1 for labels in units.segments.values())
    if (comparisons := groups * len(arms) * len(metrics)) > MOST_COMPARISONS:
        raise InputError(f"That makes {comparisons:,} comparisons; the limit is {MOST_COMPARISONS:,}. Ask for fewer.")

    results, uneven = [], []
    for segment, inside in _segments(units):
        members = {arm: _members(units, columns_of(metrics), inside & (units.arms == arm)) for arm in (control, *arms)}
        for metric in metrics:
            base = _sample(metric, members[control], randomised)
            for arm in arms:
                sample = _sample(metric, members[arm], randomised)
                absent = len(members[control].arms) + len(members[arm].arms) - len(base) - len(sample)
                results.append(_result(metric, arm, segment, base, sample, randomised, absent))
                if randomised and units.before and not segment and _differed_before(base, sample, len(metrics)):
                    uneven.append(metric.name)

    ratio = SampleRatio.of(counts, split) if randomised or split else None
    warnings = [ratio.warning] if ratio and not ratio.passed else []
    if uneven:
        warnings.append(
            f"Before the trial, the arms already differed in {', '.join(dict.fromkeys(uneven))} by more than chance "
            "explains. If they were not drawn at random, CUPED misleads: use --design observational."
        )
    if not randomised:
        warnings.append(
            "The arms were not randomised, so these effects hold only if the arms would otherwise have "
            + ("moved by the same amount." if units.before else "been alike, and no before period allows for that.")
        )
    results, warnings = _corrected(results, primary), warnings + units.warnings
    return Evaluation(control, randomised, primary, results, counts, ratio, warnings, units.findings, units.simulated)


def _check_arms(counts: dict[str, int], control: str, split: Split | None) -> None:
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


def _segments(units: Units) -> Iterator[tuple[str, np.ndarray]]:
    yield "", np.ones(len(units.arms), dtype=bool)
    for column, labels in units.segments.items():
        for value in labels.remove_unused_categories().categories:
            yield f"{column}={value}", labels == value
        if labels.isna().any():
            yield f"{column}=(empty)", labels.isna()


def _members(units: Units, columns: Sequence[str], inside: np.ndarray) -> Units:
    places = np.flatnonzero(inside)
    after, before = ({name: sums[name][places] for name in columns if sums} for sums in (units.after, units.before))
    return Units(units.arms[places], after, before)


def _sample(metric: Metric, units: Units, randomised: bool) -> Sample:
    """The units whose values are known. Under randomisation, one that lacks only its before period can stay."""
    terms = [term for term in (metric.numer, metric.denom) if term]
    after = [total(term, units.after) for term in terms]
    before = [total(term, units.before) for term in terms] if units.before else []
    known = ~_any_unknown(after if randomised else after + before)
    if not known.all():
        after, before = [values[known] for values in after], [values[known] for values in before]
    if before and (unknown := _any_unknown(before)).any():
        before = [np.where(unknown, 0, before[0]), np.where(unknown, 0.0, before[1] if metric.denom else 1)]
    return Sample(after[0], after[1] if metric.denom else None, *before)


def _any_unknown(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.logical_or.reduce([np.isnan(values) for values in columns])


def _result(
    metric: Metric, arm: str, segment: str, base: Sample, sample: Sample, randomised: bool, absent: int
) -> Result:
    estimate = compare(base, sample, randomised=randomised)
    if absent:
        estimate = estimate.noting(f"Units left out for unknown values: {absent:,}.")
    observed, before = (base.value, sample.value), (base.value_before, sample.value_before)
    chain = sample.chain_ratio - base.chain_ratio
    return Result(metric, arm, segment, estimate, len(base), len(sample), *observed, *before, chain)


def _differed_before(base: Sample, sample: Sample, metrics: int) -> bool:
    return compare(base.only_before(), sample.only_before()).p_value < ALARM / metrics


def _corrected(results: list[Result], primary: str) -> list[Result]:
    """Holm's correction within each family: the primary metric, the other metrics, and the segments."""
    families: dict[object, dict[str, dict[str, float]]] = {}
    for index, result in enumerate(results):
        if not math.isnan(p_value := result.estimate.p_value):
            family = "segments" if result.segment else result.metric.name == primary
            families.setdefault(family, {})[str(index)] = {"pvalue": p_value}

    corrected = list(results)
    for tests in families.values():
        holm = tt.adjust_fwer(ExperimentResult(tests), alpha=ALPHA, arbitrary_dependence=True, method="bonferroni")
        for key, test in next(iter(holm.values())).items():
            result = replace(results[int(key)], p_adjusted=min(test["pvalue_adj"], 1.0))
            if result.estimate.p_value < ALPHA <= result.p_adjusted:
                chance = f"By itself it would be clear, but among {len(tests):,} comparisons it could be chance."
                result = replace(result, estimate=result.estimate.noting(chance))
            elif result.verdict != UNKNOWN:
                result = replace(result, estimate=result.estimate.noting(result.metric.caveat))
            corrected[int(key)] = result
    return corrected
