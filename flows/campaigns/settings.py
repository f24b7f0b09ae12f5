"""The settings of each flow of `liftworks campaigns`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from liftworks.errors import InputError
from liftworks.flows.settings import HoldoutDays, OutFile, OutFolder, ReaderSettings, RegistryName
from liftworks.menus.options import MenuOptions
from liftworks.settings import Cli, Seed, Settings, whole_number
from liftworks.urls import is_url

Data = Annotated[
    str,
    Cli(argument="DATA"),
    Field(
        description="A folder of tables or exports, one file of visits, orders or offers, or the URL of a database or "
        "bucket. In the UI, empty is a simulated sample, and a URL must hold no password."
    ),
]
NewModel = Annotated[
    RegistryName, Field(description="The model's name in the registry. Empty names it after the data.")
]


class PrepareSettings(ReaderSettings):
    data: Data = ""
    out: OutFolder = "prepared"

    remember: bool = False
    """Keep these columns, options and answers beside the data, for every later run."""

    @model_validator(mode="after")
    def _has_a_place_for_answers(self) -> Self:
        if self.remember and (is_url(self.data) or not self.data):
            raise InputError("--remember needs a local file or folder. Give the answers as parameters instead.")
        return self


class TrainSettings(ReaderSettings):
    data: Data = ""
    model: NewModel = ""

    variant: Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"] = "auto"
    """The network. auto is intent, our extension of DMCNet, for visits and orders, and paper for offers."""

    seed: Seed = 0


class _Tuning(Settings):
    trials: Annotated[int, whole_number(1, 1000)] = 10
    """How many sets of hyperparameters to try. A stored study resumes up to this number."""


class TuneSettings(TrainSettings, _Tuning):
    pass


class ScoreSettings(ReaderSettings):
    offers: Annotated[str, Cli(argument="OFFERS")] = ""
    """A table of offers to score. In the UI, empty is a simulated sample."""

    model: Annotated[RegistryName, Cli(required=True)] = ""
    """The registered model whose champion scores."""

    out: OutFile = "scores.csv"

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if self.offers and not self.model:
            raise InputError("--model is empty. Name the registered model that should score these offers.")
        return self


class MenuSettings(MenuOptions):
    """What `recommend` and `retrain` both take for their menus."""

    current: str = ""
    """A table of today's menus that overrides the log's, such as an earlier menus.csv. Its rank 1 counts, unless that
    is a test."""

    locks: str = ""
    """A table of shop ids that must keep their menus."""

    publish: bool = False
    """Show these menus to sellers, in place of those that they see now."""


class RecommendSettings(MenuSettings, ReaderSettings):
    data: Data = ""
    out: OutFolder = "menus"

    model: RegistryName = ""
    """The registered model whose champion answers. Empty uses a model of exactly this data, trained if need be."""

    seed: Seed = 0


class RetrainSettings(ReaderSettings):
    data: Data = ""
    model: NewModel = ""
    holdout_days: HoldoutDays = 7

    out: str = ""
    """Where the champion's recommendation goes afterwards. Empty makes none."""

    menus: MenuSettings = MenuSettings()
    """The limits and the objective of that recommendation."""

    seed: Seed = 0

    @model_validator(mode="after")
    def _has_menus_to_publish(self) -> Self:
        if self.menus.publish and not self.out:
            raise InputError("--publish needs --out, since without it no menus are made.")
        return self
