"""Whether the arms hold as many units as planned. If not, units were lost or misplaced, and results may be biased."""

from collections.abc import Mapping
from dataclasses import dataclass

import tea_tasting as tt
from scipy import stats
from tea_tasting.aggr import Aggregates

from liftworks.experiments.ab.split import ArmShares, describe_split

SRM_ALPHA = 0.001  # strict, since the check runs on every trial


@dataclass(frozen=True)
class SampleRatio:
    counts: dict[str, int]
    shares: ArmShares
    planned: bool  # otherwise equal shares were assumed
    p_value: float

    @classmethod
    def of(cls, counts: Mapping[str, int], split: ArmShares | None) -> "SampleRatio":
        shares = split or dict.fromkeys(counts, 1 / len(counts))
        found = {arm: counts.get(arm, 0) for arm in shares}
        return cls(found, shares, bool(split), _p_value(found, shares))

    @property
    def passed(self) -> bool:
        return self.p_value >= SRM_ALPHA

    @property
    def warning(self) -> str:
        held = ", ".join(f"{arm} {count:,}" for arm, count in self.counts.items())
        if not self.planned:
            return (
                f"The arms differ in size ({held}), and no split was given. If that was planned, say so with --split; "
                "if not, units were lost or misplaced."
            )
        return (
            f"The sample-ratio check failed: the arms hold {held}, against a plan of {describe_split(self.shares)}. "
            "Units were lost or misplaced: find out where."
        )


def _p_value(counts: Mapping[str, int], shares: ArmShares) -> float:
    if not all(counts.values()):  # however small its share, an arm with no units is not the trial that was planned
        return 0.0
    if len(counts) == 2:
        sizes: dict[object, Aggregates] = {arm: Aggregates(count) for arm, count in counts.items()}
        first, second = counts
        return tt.SampleRatio(shares[second] / shares[first]).analyze(sizes, first, second).pvalue
    units = sum(counts.values())
    return float(stats.chisquare(list(counts.values()), [units * share for share in shares.values()]).pvalue)
