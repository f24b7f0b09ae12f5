"""Plans and jobs: all that one party can ask of another. The package's docstring says how to add a kind."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from liftworks.errors import InputError

# Each has a list, PLANS, and must not import torch.
MODULES = [f"liftworks.jobs.{name}" for name in ("match.plan", "ctr.plans", "online.plan", "measure.plan")]

_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"

Name = Annotated[str, Field(pattern=_NAME)]  # of a party, a table or a use; never a path
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
RoleName = Literal["publisher", "advertiser", "matcher"]


class RefusalError(InputError):
    """Why a job cannot run as asked, in words that the peer is told too: no data, no id, no path.

    The `place` of the cause, such as a file, is for this party alone.
    """

    def __init__(self, reason: str, place: object = None) -> None:
        super().__init__(f"{reason} ({place})" if place else reason)
        self.reason, self.place = reason, place


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Disclosure(NamedTuple):
    """What `job explain` tells a signer about a step, in whole, plain sentences."""

    purpose: str
    learns: Mapping[str, Sequence[str]]  # by role
    cautions: Sequence[str] = ()


class PrivacyCost(NamedTuple):
    """The epsilon of one run, and the most that a contract's runs may spend together."""

    epsilon: float
    budget: float


class Plan(Frozen):
    """What the parties do together, with every setting that they must agree on. Each kind is a step of the language."""

    kind: ClassVar[str]  # also the step's name, and the use that its tables must be granted for
    version: ClassVar[int] = 2  # raised whenever the fields or the messages change
    sides: ClassVar[dict[str, str]]  # each role's `module:function`, which takes the plan and a `Side`
    inputs: ClassVar[dict[str, str]]  # the fields that name tables, in the order of the step's arguments, with roles

    # Fields that the publisher chooses for each run, unless the program fixes them. The values are stand-ins.
    free: ClassVar[dict[str, Any]] = {}
    options: ClassVar[type[BaseModel] | None] = None  # the publisher's own settings, which a program may hold too
    reads_ids_only: ClassVar[bool] = False  # a drafted program then selects no other column
    takes_masks: ClassVar[bool] = True  # hashes and buckets
    long_lived: ClassVar[bool] = False  # a drafted program then allows weeks a run
    followed_by: ClassVar[tuple[str, ...]] = ()  # the steps that a drafted program adds, to use this one's model

    # A contract holds its steps as they compiled when it was signed. These say how version 1 differed.
    first_defaults: ClassVar[dict[str, Any]] = {"ids": "raw"}
    later_fields: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def from_version_1(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """With those later fields whose defaults would not mean what was signed."""
        return settings

    def roles(self) -> list[str]:
        return list(self.sides)

    def tables(self, role: str) -> list[str]:
        """The tables that a role reads, by their names in its own catalogue."""
        return [table for name, owner in self.inputs.items() if owner == role and (table := getattr(self, name))]

    def privacy_cost(self) -> PrivacyCost | None:
        """If there is one, each side calls `Side.spend` before it sends anything that depends on its data."""
        return None

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        """`names` are the parties', by role."""
        raise NotImplementedError


class Member(Frozen):
    role: RoleName
    name: Name
    fingerprint: Digest

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"


class Job(Frozen):
    """One run of a contract's step. The first member starts it, and each calls those after it."""

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    plan: SerializeAsAny[Plan]
    members: Annotated[tuple[Member, ...], Field(min_length=2, max_length=3)]
    contract: Digest
    step: Annotated[int, Field(ge=1, le=1000)]

    def member(self, role: str) -> Member:
        return next(member for member in self.members if member.role == role)


def plan_classes() -> dict[str, type[Plan]]:
    return {plan.kind: plan for module in MODULES for plan in import_module(module).PLANS}


def plan_class(kind: str) -> type[Plan]:
    if kind not in (known := plan_classes()):
        raise RefusalError(f"It knows no job of the kind {kind[:40]!r}. Install the same release of liftworks on both.")
    return known[kind]


def check_name(name: str, of: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise InputError(f"{name!r} cannot name {of}. Use up to 63 letters, digits, hyphens and underscores.")
    return name
