"""The plan of a match. Its sides are in `matching`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from liftworks.jobs.plans import Frozen, Name, Plan
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER

REPORT_FILE, REPORT_FORMAT = "report.json", 1

USERS, TARGETING, NON_TARGETING = "publisher", "targeting", "non_targeting"  # the lists, as reports name them


class Match(Plan):
    """The publisher learns which of its users are on each of the advertiser's lists, and keeps them as filters."""

    kind = "match"
    sides: ClassVar = {role: f"liftworks.jobs.matching:{role}" for role in (PUBLISHER, ADVERTISER, MATCHER)}

    users: Name
    targeting: Name | None = None
    non_targeting: Name | None = None
    protocol: Literal["auto", "ecdh", "kkrt", "matcher"] = "auto"
    ids: Literal["raw", "google", "meta", "uid2"] = "raw"
    region: Annotated[str, Field(pattern=r"^([A-Z]{2})?$")] = ""  # of phone numbers that have no country code
    min_size: Annotated[int, Field(ge=0)] = 100

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not self.lists(ADVERTISER):
            raise ValueError("a match needs a targeting list or a non-targeting list")
        return self

    def roles(self) -> list[str]:
        return [PUBLISHER, ADVERTISER, MATCHER] if self.protocol == "matcher" else [PUBLISHER, ADVERTISER]

    def tables(self, role: str) -> list[str]:
        return list(self.lists(role).values())

    def lists(self, role: str) -> dict[str, str]:
        """A role's tables, by the part that each plays."""
        held: dict[str, dict[str, str | None]] = {
            PUBLISHER: {USERS: self.users},
            ADVERTISER: {TARGETING: self.targeting, NON_TARGETING: self.non_targeting},
        }
        return {part: table for part, table in held.get(role, {}).items() if table}


class Preferences(Frozen):
    """The settings of a match that concern the publisher alone."""

    false_positive_rate: Annotated[float, Field(ge=1e-12, le=0.1)] = 1e-6
    expiry_days: Annotated[int, Field(ge=1, le=3650)] = 30
    megabits: Annotated[float, Field(gt=0)] = 1000


PLANS = [Match]
