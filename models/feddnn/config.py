"""FedDNN's settings. The module is light, so that flows and plans can check them without torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from liftworks.errors import InputError

MAX_WIDTH = 128  # of the encrypted layer, whose cost grows with the square
MAX_LEAKAGE = 0.35

Width = Annotated[int, Field(ge=2, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=6)]
Header = Annotated[str, Field(min_length=1, max_length=200)]
Leakage = Annotated[float, Field(ge=0.05, le=1)]  # a share of the features' variance; 1 is no limit
Rate = Annotated[float, Field(gt=0, le=1)]


class SharedConfig(BaseModel):
    """The settings that both parties are told."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ids: Literal["auto", "raw", "google", "meta", "uid2"] = "auto"
    region: Annotated[str, Field(pattern=r"^([A-Z]{2})?$")] = ""  # of phone numbers that have no country code
    categorical: Annotated[tuple[Header, ...], Field(max_length=2000)] = ()  # of either party, though numbers
    encryption: Literal["seal", "paillier", "none"] = "seal"
    max_leakage: Leakage = MAX_LEAKAGE  # of the advertiser's features
    cut: Annotated[int, Field(ge=1, le=MAX_WIDTH)] | None = None  # numbers sent a user; None lets the advertiser choose
    adapt_noise: bool = True  # whether the advertiser adds noise where it would otherwise refuse
    embedding_noise: Annotated[float, Field(ge=0, le=10)] = 0.05  # the least, as a share of the clipped length
    gradient_noise: Annotated[float, Field(ge=0, le=100)] = 4.0  # times the gap between the classes
    epochs: Annotated[int, Field(ge=1, le=200)] = 4  # at most
    batch_size: Annotated[int, Field(ge=16, le=16384)] = 4096  # rows in one exchange, at most
    bottom: Widths = (512, 256, 64)  # on each side
    advertiser_learning_rate: Rate = 3e-4

    @classmethod
    def checked(cls, **settings: Any) -> Self:
        """Raises InputError, in the words of the command line."""
        try:
            return cls(**settings)
        except ValidationError as error:
            fault = error.errors()[0]
            name, wanted = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ").replace("Input ", "it ")
            given = settings[name]
            shown = ",".join(map(str, given)) if isinstance(given, list | tuple) else given
            raise InputError(
                f"--{name.replace('_', '-')} cannot be {'empty' if shown == '' else shown}: {wanted}."
            ) from None

    @classmethod
    def from_version_1(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Then the cut was the bottom networks' last layer, and the noise was exactly that stated."""
        return settings | {"cut": settings["bottom"][-1], "adapt_noise": False}

    def terms(self) -> dict[str, Any]:
        return self.model_dump(include=set(SharedConfig.model_fields))


class Config(SharedConfig):
    """The publisher's settings. Those added here stay with it."""

    label: Header = "clicked"
    positive_only: bool = False
    prior: Annotated[float, Field(gt=0, lt=1)] | None = None
    label_epsilon: Annotated[float, Field(gt=0, le=20)] = 1.0  # of randomised response. At 20, no label is flipped
    interactive: Width = 1024
    top: Widths = (256, 256)
    learning_rate: Rate = 7e-4
    shared_learning_rate: Rate = 0.05  # of the encrypted layer, which takes plain SGD
    shrinkage: Annotated[float, Field(gt=0)] = 30.0  # the precision of the prior on categories' vectors
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    averaging: Annotated[float, Field(ge=0, le=10)] = 1.0  # the epochs over which weights are averaged
    patience: Annotated[int, Field(ge=1)] = 2  # epochs without a better validation loss
    repeats: Annotated[int, Field(ge=1, le=100)] = 1  # trainings on these rows, which the gradient noise must last for
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
