"""A designed trial, as its files and in words. `menu_design` and `traffic_design` make one."""

from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab import plan
from liftworks.experiments.ab.plan import MenuPlan, TrialPlan
from liftworks.experiments.ab.power import MAX_WEEKS, POWER, Sensitivity
from liftworks.experiments.ab.split import ArmShares
from liftworks.files import staged
from liftworks.tables import write_csv


@dataclass(frozen=True)
class Design:
    plan: TrialPlan
    unit: str  # such as "shops" or "users"
    tables: dict[str, pd.DataFrame]  # `assignment` first
    sensitivity: Sensitivity | None  # none if the history cannot tell
    warnings: list[str] = field(default_factory=list)
    simulated: bool = False
    remarks: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return counts_of(self.tables["assignment"]["arm"], self.plan.split)

    def summary(self) -> list[str]:
        arms = ", ".join(f"{arm} {count:,}" for arm, count in self.counts.items())
        control = f" The control is {self.plan.control}." * (self.plan.control != "control")
        return [
            *["This trial is of SIMULATED data."] * self.simulated,
            f"From {self.plan.start} to {self.plan.end}, in {self.unit}: {arms}.{control}",
            *self._power(),
            *self.remarks,
            *(f"Warning: {warning}" for warning in self.warnings),
        ]

    def write(self, folder: Path) -> list[Path]:
        sensitivity = self.sensitivity and asdict(self.sensitivity) | {"too_small": self.sensitivity.too_small}
        stored = self.plan.to_json(units=self.counts, sensitivity=sensitivity, simulated=self.simulated)
        with staged(folder) as scratch:
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            (scratch / plan.FILE).write_text(stored, encoding="utf-8")
            _refuse_to_overwrite(scratch, folder)
        return [*(folder / f"{name}.csv" for name in self.tables), folder / plan.FILE]

    def _power(self) -> list[str]:
        if (found := self.sensitivity) is None:
            needed = "dated displays and clicks" if self.unit == "users" else "some weeks of sales"
            return [f"The smallest detectable effect is unknown: it takes a history of {needed}."]
        first = f"Not even a doubling of {self.plan.primary} would be detected with {POWER:.0%} power."
        if found.detectable_lift is not None:
            lift = f"a lift of {found.detectable_lift:.1%} in {self.plan.primary}"
            first = f"Smallest detectable effect: {lift}, with {POWER:.0%} power."
        if found.expected_lift is None:
            learning = isinstance(self.plan, MenuPlan) and self.plan.learning
            return [
                first,
                *["No lift is predicted. Give one with --lift to learn how many weeks it needs."] * (not learning),
            ]
        if not found.expected_lift:
            return [first, "The predicted lift is zero, so no trial would be large enough to detect it."]
        weeks = f"{found.weeks_needed} week{'s' * (found.weeks_needed != 1)}"
        if not found.too_small:
            return [first, f"That is enough for the predicted lift of {found.expected_lift:+.1%}, which needs {weeks}."]
        ways = [weeks] * bool(found.weeks_needed) + [f"about {found.units_needed or 0:,} such {self.unit}"] * bool(
            found.units_needed
        )
        needs = f"That would take {', or '.join(ways)}." if ways else f"Nor would {MAX_WEEKS} weeks."
        return [first, f"It will not detect the predicted lift of {found.expected_lift:+.1%}. {needs}"]


def _refuse_to_overwrite(scratch: Path, folder: Path) -> None:
    """A trial that has begun cannot be judged without its assignment. The same design may be written again."""
    for file in sorted(scratch.iterdir()):
        if (earlier := folder / file.name).is_file() and earlier.read_bytes() != file.read_bytes():
            raise InputError(f"{earlier} exists, and a design never replaces a file. Choose another --out.")


def counts_of(arms: pd.Series, split: ArmShares) -> dict[str, int]:
    return {arm: int((arms == arm).sum()) for arm in split}


def control_of(split: ArmShares, control: str) -> str:
    """Without a named control, it is the arm called `control`, or else the first."""
    if control and control not in split:
        raise InputError(f"--control is {control!r}, and the arms of --split are {', '.join(map(repr, split))}.")
    return control or ("control" if "control" in split else next(iter(split)))


def plan_of(split: ArmShares, control: str, start: date, weeks: int, primary: str, salt: str = "") -> TrialPlan:
    control = control_of(split, control)
    return TrialPlan(split, control, str(start), str(start + timedelta(weeks=weeks, days=-1)), primary, salt)
