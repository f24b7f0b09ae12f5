"""The plan of a match. What each party does is in `sides`."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from liftworks.id_options import IdOptions
from liftworks.jobs.plans import Disclosure, Name, Plan
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER
from liftworks.settings import Options

REPORT_FILE, REPORT_FORMAT = "report.json", 1

USERS, TARGETING, NON_TARGETING = "publisher", "targeting", "non_targeting"  # the lists, as reports name them

MAX_REUSE_DAYS = 90
MIN_KEPT_IDS = 100_000  # a shorter list of users is matched in about a second, so nothing of it is kept


class PublisherOptions(Options):
    """The settings of a match that concern the publisher alone."""

    false_positive_rate: Annotated[float, Field(ge=1e-12, le=0.1)] = 1e-6
    """The chance that a filter holds a user who was not matched."""

    expiry_days: Annotated[int, Field(ge=1, le=3650)] = 30
    """After so many days the filters pass nobody."""

    megabits: Annotated[float, Field(gt=0)] = 1000
    """The speed of the link between the parties, for the estimates."""


class MatchOptions(IdOptions):
    """The settings of a match that the parties agree on."""

    protocol: Literal["auto", "ecdh", "kkrt", "matcher"] = "auto"
    """auto picks the faster of ecdh and kkrt. matcher needs a third party that colludes with neither side."""

    min_size: Annotated[int, Field(ge=0)] = 100
    """A list with fewer distinct, usable ids is refused, and a smaller targeting match gets no filter."""

    reuse_days: Annotated[int, Field(ge=0, le=MAX_REUSE_DAYS)] = 7
    """For so many days, both parties keep their work on a large list of users, so that further matches against it are
    quicker. 0 keeps and reuses nothing, and so does a contract that states no time."""


class Match(MatchOptions, Plan):
    """The publisher learns which of its users are on each of the advertiser's lists, and keeps them as filters."""

    kind = "match"
    sides: ClassVar = {role: f"liftworks.jobs.match.sides:{role}" for role in (PUBLISHER, ADVERTISER, MATCHER)}
    inputs: ClassVar = {"users": PUBLISHER, "targeting": ADVERTISER, "non_targeting": ADVERTISER}
    options = PublisherOptions
    reads_ids_only = True

    users: Name
    targeting: Name | None = None
    non_targeting: Name | None = None
    # Off and left out unless a program states it, so that contracts signed without it keep their ids and their meaning.
    reuse_days: int = Field(default=0, ge=0, le=MAX_REUSE_DAYS, exclude_if=lambda days: not days)

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not self.lists(ADVERTISER):
            raise ValueError("a match needs a targeting list or a non-targeting list")
        return self

    def roles(self) -> list[str]:
        return [PUBLISHER, ADVERTISER, MATCHER] if self.protocol == "matcher" else [PUBLISHER, ADVERTISER]

    def lists(self, role: str) -> dict[str, str]:
        """A role's tables, by the part that each plays."""
        held: dict[str, dict[str, str | None]] = {
            PUBLISHER: {USERS: self.users},
            ADVERTISER: {TARGETING: self.targeting, NON_TARGETING: self.non_targeting},
        }
        return {part: table for part, table in held.get(role, {}).items() if table}

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser = names[PUBLISHER], names[ADVERTISER]
        counts = "the kind of id, the number of rows, and how many are blank, invalid, repeated or without consent"
        aims = {TARGETING: "whom it wants to reach", NON_TARGETING: "whom it does not want to reach"}
        lists = " and ".join(f"{table!r} ({aims[part]})" for part, table in self.lists(ADVERTISER).items())
        learns = {
            PUBLISHER: [
                f"Exactly which people in {self.users!r} are on each of those lists, and nobody else who is on them.",
                f"Of each list: {counts}.",
            ],
            ADVERTISER: [f"Of {self.users!r}: {counts}.", "Not who matched, nor how many."],
            MATCHER: ["The size of each list and of each overlap, and this program. It sees no id."],
        }
        cautions = [
            f"{publisher} can put anybody in {self.users!r}, its user or not, and learn whether {advertiser} lists "
            "them. Two runs show it who has joined or left a list."
        ]
        if self.protocol == "matcher":
            cautions.append(
                f"If {names[MATCHER]} colludes with either party, they can test guesses on the other's list."
            )
        if self.non_targeting:
            cautions.append(
                f"People on {self.non_targeting!r} are matched even if they have refused ads, so that they get none."
            )
        if self.reuse_days:
            lasting = f"{self.reuse_days} day{'s' * (self.reuse_days > 1)}"
            learns[ADVERTISER].append(
                f"Whether {self.users!r} is unchanged since a match in the last {lasting}, with it or with another "
                "advertiser."
            )
            cautions.append(
                f"If {self.users!r} has {MIN_KEPT_IDS:,} rows or more, both may keep files for {lasting}, to make "
                f"further matches quicker. The files of {publisher} hold its own users, hashed. Those of {advertiser} "
                f"take about 90 bytes for each of those users. They hold no id, but are secret: with them, {publisher} "
                "could test any guess against the lists."
            )
        purpose = (
            f"{publisher} finds which of its users are on {advertiser}'s {lists}, and keeps them as filters for "
            f"showing ads. A list of fewer than {self.min_size:,} ids is refused."
        )
        return Disclosure(purpose, learns, cautions)


PLANS = [Match]
