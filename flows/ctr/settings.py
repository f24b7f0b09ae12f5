"""The settings of each flow of `liftworks ctr`. Those of FedDNN itself are declared in `models.feddnn.config`."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import field_validator, model_validator

from liftworks.errors import InputError
from liftworks.flows.settings import HoldoutDays, OutFile, RegistryName
from liftworks.models.feddnn.config import LEAKAGE, Config
from liftworks.settings import Cli, Settings, whole_number


class _Peer(Settings):
    peer: str = ""
    """A trusted advertiser whose server holds its table. Empty runs both sides here."""


class PartySettings(_Peer):
    publisher: Annotated[str, Cli(required=True)] = ""
    """The publisher's impressions: a file or, with a peer, a registered table. In the UI, leaving both tables empty
    uses a simulated sample."""

    advertiser: Annotated[str, Cli(required=True)] = ""
    """The advertiser's features, one row for each user: a file or, with a peer, one of its tables."""

    model: Annotated[RegistryName, Cli(required=True)] = ""
    """The model's name in the registry. In the UI, empty names it after the publisher's table."""

    @model_validator(mode="after")
    def _has_both_tables(self) -> Self:
        if not (self.publisher and self.advertiser) and (self.publisher or self.advertiser or self.peer):
            raise InputError(
                f"--{'advertiser' if self.publisher else 'publisher'} is empty. Give both parties' tables."
            )
        return self


class TrainSettings(PartySettings, Config):
    @field_validator("categorical", "bottom", "top", mode="before")
    @classmethod
    def _split_at_commas(cls, given: str | Sequence[object] | None) -> list[str]:
        text = given if isinstance(given, str) else ",".join(map(str, given or ()))
        return [part.strip() for part in text.split(",") if part.strip()]

    @field_validator("region", mode="before")
    @classmethod
    def _in_capitals(cls, region: str) -> str:
        return region.strip().upper()


class _Tuning(Settings):
    trials: Annotated[int, whole_number(1, 100)] = 5
    """How many sets of hyperparameters to try, each in a whole training. A stored study resumes up to this number."""


class TuneSettings(TrainSettings, _Tuning):
    pass


class _Prediction(_Peer):
    out: OutFile = "ctr.csv"

    max_leakage: Annotated[float | None, LEAKAGE] = None
    """The largest share of the advertiser's features that may be rebuilt. Unset is the training's."""


class PredictSettings(PartySettings, _Prediction):
    pass


class _Retraining(_Peer):
    holdout_days: HoldoutDays = 7


class RetrainSettings(PartySettings, _Retraining):
    pass
