"""Plans and jobs: all that one party can ask of another. The package's docstring says how to add a kind."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from liftworks.errors import InputError

# Each has a list, PLANS. They are imported in turn until the kind is found, and must not import torch.
MODULES = ["liftworks.jobs.match", "liftworks.jobs.ctr"]

_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"

Name = Annotated[str, Field(pattern=_NAME)]  # of a party, a table or a use; never a path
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


class Plan(Frozen):
    """What the parties do together, with every setting that they must agree on."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1  # raised whenever the fields or the messages change
    sides: ClassVar[dict[str, str]]  # each role's `module:function`, which takes the plan and a `Side`

    def roles(self) -> list[str]:
        return list(self.sides)

    def tables(self, role: str) -> list[str]:
        """The tables that a role reads, by their names in its own catalogue."""
        raise NotImplementedError

    @property
    def use(self) -> str:
        """What a table must be offered for. A plan that reveals more than others of its kind names a use of its own."""
        return self.kind


class Member(Frozen):
    role: RoleName
    name: Name
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"


class Job(Frozen):
    """One run of a plan. The first member starts it, and each calls those after it."""

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    plan: SerializeAsAny[Plan]
    members: Annotated[tuple[Member, ...], Field(min_length=2, max_length=3)]

    def member(self, role: str) -> Member:
        return next(member for member in self.members if member.role == role)


def plan_class(kind: str) -> type[Plan]:
    for module in filter(find_spec, MODULES):
        for plan in import_module(module).PLANS:
            if plan.kind == kind:
                return plan
    raise RefusalError(f"It knows no job of the kind {kind[:40]!r}. Install the same release of liftworks on both.")


def check_name(name: str, of: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise InputError(f"{name!r} cannot name {of}. Use up to 63 letters, digits, hyphens and underscores.")
    return name
