"""FedDNN's settings. The module is light, so that flows and plans can check them without torch."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from liftworks.id_options import IdOptions
from liftworks.settings import Internal, whole_number

MAX_WIDTH = 128  # of the encrypted layer, whose cost grows with the square
MAX_LEAKAGE = 0.35
LEAKAGE = Field(ge=0.05, le=1)  # a share of the features' variance; 1 is no limit

Width = Annotated[int, Field(ge=2, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=6)]
Header = Annotated[str, Field(min_length=1, max_length=200)]
Leakage = Annotated[float, LEAKAGE]
Rate = Annotated[float, Field(gt=0, le=1)]


class SharedConfig(IdOptions):
    """The settings that both parties are told."""

    model_config = ConfigDict(allow_inf_nan=False)

    categorical: Annotated[tuple[Header, ...], Field(max_length=2000)] = ()
    """Columns of either party whose numbers name categories. Commas may stand between them."""

    encryption: Literal["seal", "paillier", "none"] = "seal"
    """How the interactive layer is encrypted. paillier is far slower than seal, and none hides nothing."""

    max_leakage: Leakage = MAX_LEAKAGE
    """The largest share of the advertiser's features that the publisher may be able to rebuild. 1 is no limit."""

    cut: Annotated[int | None, Field(ge=1, le=MAX_WIDTH)] = None
    """How many numbers the advertiser sends for a user. Unset lets it choose. The paper has 64."""

    adapt_noise: Annotated[bool, Internal] = True  # whether the advertiser adds noise where it would otherwise refuse

    embedding_noise: Annotated[float, Field(ge=0, le=10)] = 0.05
    """The least noise on those numbers, as a share of their clipped length. The advertiser may add more."""

    gradient_noise: Annotated[float, Field(ge=0, le=100)] = 4.0
    """Noise that hides the labels, as a multiple of the gap between the classes' gradients. Past 6 epochs it is raised
    by the square root of epochs / 6."""

    epochs: Annotated[int, Field(ge=1, le=200)] = 4
    """The most passes over the rows. Training stops after two without gain, and keeps the best."""

    batch_size: Annotated[int, Field(ge=16, le=16384)] = 4096
    """The most rows in one exchange between the parties. Smaller batches cost more for each row."""

    bottom: Widths = (512, 256, 64)
    """The widths of each side's bottom network."""

    advertiser_learning_rate: Annotated[Rate, Internal] = 3e-4

    @classmethod
    def from_version_1(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Then the cut was the bottom networks' last layer, and the noise was exactly that stated."""
        return settings | {"cut": settings["bottom"][-1], "adapt_noise": False}

    def terms(self) -> dict[str, Any]:
        return self.model_dump(include=set(SharedConfig.model_fields))


class Config(SharedConfig):
    """The publisher's settings. Those added here stay with it."""

    label: Header = "clicked"
    """The publisher's column that says whether the ad was clicked: 1 or 0, yes or no."""

    positive_only: bool = False
    """Rows without a click, or with an empty label, are unlabelled: they may be clicks that went unrecorded."""

    prior: Annotated[float | None, Field(gt=0, lt=1)] = None
    """The true click rate, such as 0.02, to which the chances are calibrated. Unset is the rate in the table."""

    label_epsilon: Annotated[float, Field(gt=0, le=20)] = 1.0
    """The differential privacy of each label, which is flipped by chance. Less is safer, and 20 flips none."""

    interactive: Width = 1024
    """The width of the interactive layer."""

    top: Widths = (256, 256)
    """The widths of the publisher's top network."""

    learning_rate: Annotated[Rate, Internal] = 7e-4
    shared_learning_rate: Annotated[Rate, Internal] = 0.05  # of the encrypted layer, which takes plain SGD
    shrinkage: Annotated[float, Field(gt=0), Internal] = 30.0  # the precision of the prior on categories' vectors
    dropout: Annotated[float, Field(ge=0, lt=1), Internal] = 0.1
    averaging: Annotated[float, Field(ge=0, le=10), Internal] = 1.0  # the epochs over which weights are averaged
    patience: Annotated[int, Field(ge=1), Internal] = 2  # epochs without a better validation loss
    repeats: Annotated[int, Field(ge=1, le=100), Internal] = 1  # trainings on these rows, which the noise must last for

    seed: Annotated[int, whole_number(0, 2**32 - 1)] = 0
    """Fixes the split, the batches and the publisher's own model. The noise is secret, so runs differ a little."""
