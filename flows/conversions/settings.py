"""The settings of `liftworks conversions measure`."""

from typing import Annotated, Self

from pydantic import field_validator, model_validator

from liftworks.errors import InputError
from liftworks.flows.settings import OutFolder
from liftworks.jobs.measure.plan import MeasureOptions, TrialOptions
from liftworks.settings import Cli, Settings


class MeasureSettings(MeasureOptions, TrialOptions, Settings):
    publisher: Annotated[str, Cli(required=True)] = ""
    """The publisher's ad events, with arms: a file, the folder that the app exported or, with a peer, a registered
    table. In the UI, leaving both sides empty measures a simulated sample."""

    advertiser: Annotated[str, Cli(required=True)] = ""
    """The advertiser's conversions, with id, date and perhaps value: a file or, with a peer, one of its tables."""

    non_targeting: str = ""
    """For NTHR-A, the users whom the advertiser does not want: a file of ids or, with a peer, one of its tables."""

    out: OutFolder = "conversions"

    peer: str = ""
    """A trusted advertiser whose server holds its tables. Empty runs both sides here."""

    @field_validator("region", mode="before")
    @classmethod
    def _in_capitals(cls, region: str) -> str:
        return region.strip().upper()

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if not (self.publisher and self.advertiser) and any(
            [self.publisher, self.advertiser, self.non_targeting, self.peer]
        ):
            raise InputError("Give both --publisher, with the ad events, and --advertiser, with the conversions.")
        return self
