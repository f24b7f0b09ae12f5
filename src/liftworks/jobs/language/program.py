"""A compiled program: plain data, which every party derives for itself from the same text."""

import re
from typing import Any, Literal, Self

from pydantic import Field

from liftworks.jobs.plans import Frozen, Name, Plan, RoleName, plan_class

BYTES = {"T": 1 << 40, "G": 1 << 30, "M": 1 << 20}
SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
MAX_IDS = 2_000_000_000  # as many as a list can hold
DEFAULT_MAX_IDS = 10_000_000  # on each list, where a program sets no limit

_UNIT_WORDS = {"T": "TiB", "G": "GiB", "M": "MiB", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def amount_of(text: object, units: dict[str, int]) -> int | None:
    """`4G` in bytes or `90m` in seconds, and None for anything else."""
    found = re.fullmatch(rf"([1-9][0-9]{{0,5}}) ?([{''.join(units)}])", text) if isinstance(text, str) else None
    return int(found[1]) * units[found[2]] if found else None


def format_amount(amount: int, units: dict[str, int]) -> str:
    """The inverse of `amount_of`."""
    unit = next((unit for unit, size in units.items() if amount % size == 0), list(units)[-1])
    return f"{amount // units[unit]}{unit}"


def in_words(amount: int, units: dict[str, int]) -> str:
    count, unit = (text := format_amount(amount, units))[:-1], _UNIT_WORDS[text[-1]]
    return f"{count} {unit.removesuffix('s') if count == '1' else unit}"


class Limits(Frozen):
    """Of each party's side of each run."""

    memory: int = 8 * BYTES["G"]
    time: int = 12 * SECONDS["h"]
    # Left out when unset, since contracts that were signed without it must keep their ids.
    ids: int | None = Field(default=None, exclude_if=lambda ids: ids is None)

    @property
    def most_ids(self) -> int:
        return self.ids or DEFAULT_MAX_IDS


def too_many(what: str, most: int) -> str:
    return (
        f"The {what} has more than the contract's {most:,} ids. Shorten it, or agree on a program with limits(ids=N)."
    )


class Mask(Frozen):
    column: str
    kind: Literal["hash", "bucket", "drop"]
    edges: tuple[float, ...] = ()  # of the buckets


class Selection(Frozen):
    """All that a step sees of one table."""

    party: Name
    table: Name
    columns: tuple[str, ...] | None = None  # None is every column that the file has when it is read
    masks: tuple[Mask, ...] = ()
    line: int = 0  # where the program last narrows it

    @property
    def is_whole(self) -> bool:
        return self.columns is None and not self.masks

    def same_as(self, other: Self) -> bool:
        return self.model_copy(update={"line": other.line}) == other


class Step(Frozen):
    line: int
    kind: str
    version: int  # of its kind of plan
    parties: tuple[Name, ...]
    settings: dict[str, Any]  # every field of the plan, defaults too, but for the free ones that are left open
    tables: tuple[Selection, ...]
    options: dict[str, Any]  # the publisher's own, for `job run`; they bind nobody

    def plan(self) -> Plan:
        """With stand-ins for the settings that are left open."""
        kind = plan_class(self.kind)
        return kind.model_validate(
            kind.free | (kind.from_version_1(self.settings) if self.version == 1 else self.settings)
        )

    def differences(self, plan: Plan) -> list[str]:
        """Empty if this step compiles to the plan."""
        if plan.kind != self.kind:
            return [f"the job is a {plan.kind}, and the contract has a {self.kind}"]
        agreed = self.plan().model_dump(mode="json", exclude=plan.free.keys() - self.settings.keys())
        return [
            f"the job has {name}={value!r}, and the contract {agreed[name]!r}"
            for name, value in plan.model_dump(mode="json").items()
            if agreed.get(name, value) != value
        ]


class Program(Frozen):
    parties: dict[RoleName, Name]
    limits: Limits
    steps: tuple[Step, ...]

    def part(self, party: str) -> dict[int, Step]:
        """One party's plan: the steps that it takes part in, by their numbers, each with its own tables alone."""
        return {
            number: step.model_copy(update={"tables": tuple(each for each in step.tables if each.party == party)})
            for number, step in enumerate(self.steps, start=1)
            if party in step.parties
        }
