"""The settings of each flow of `liftworks audience`."""

from typing import Annotated, Literal, Self

from pydantic import field_validator, model_validator

from liftworks.errors import InputError
from liftworks.flows.settings import OutFile, OutFolder, RegistryName
from liftworks.jobs.match.plan import MatchOptions, PublisherOptions
from liftworks.settings import Cli, Settings


class MatchSettings(MatchOptions, PublisherOptions, Settings):
    publisher: Annotated[str, Cli(required=True)] = ""
    """The publisher's users: a file of ids or, with a peer, a registered table. In the UI, leaving all three lists
    empty matches a simulated sample."""

    targeting: str = ""
    """Users whom the advertiser wants: a file of ids or, with a peer, one of its tables."""

    non_targeting: str = ""
    """Users whom the advertiser does not want: a file of ids or, with a peer, one of its tables."""

    out: OutFolder = "audience"

    peer: str = ""
    """A trusted advertiser whose server holds its lists. Empty runs both sides here."""

    matcher: str = ""
    """With a peer and the protocol matcher: the trusted third party."""

    name: RegistryName = ""
    """The audience's name in the registry. Empty names it after any peer and the advertiser's list."""

    @field_validator("region", mode="before")
    @classmethod
    def _as_a_country_code(cls, region: str) -> str:
        from liftworks.tables.user_ids.phones import check_region

        check_region(code := region.strip().upper())
        return code

    @model_validator(mode="after")
    def _has_its_parties(self) -> Self:
        if not self.publisher and (self.targeting or self.non_targeting or self.peer):
            raise InputError("--publisher is empty. Give the publisher's list of users.")
        if self.matcher and not self.peer:
            raise InputError(
                "--matcher needs --peer. With both sides' files, --protocol matcher starts a matcher here."
            )
        return self


class ScreenSettings(Settings):
    audience: Annotated[str, Cli(argument="DIR")] = ""
    """The folder that a match wrote. From the UI, a relative one is under HOME/results. In the UI, leaving this and
    the users empty screens a simulated sample."""

    users: Annotated[str, Cli(argument="IDS")] = ""
    """A file of the ids to screen."""

    out: OutFile = "passed.csv"

    rule: Literal["auto", "targeted", "unblocked", "paper"] = "auto"
    """Who passes. auto is targeted if the match had a targeting list, and otherwise unblocked."""

    @model_validator(mode="after")
    def _has_both_inputs(self) -> Self:
        if bool(self.audience.strip()) != bool(self.users.strip()):
            raise InputError("Give both the folder that a match wrote and a file of ids.")
        return self
