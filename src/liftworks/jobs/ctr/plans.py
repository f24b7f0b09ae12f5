"""The plans of a click model. Their sides are in `training` and `prediction`, and `ctr_jobs` runs them."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from liftworks.jobs.plans import Disclosure, Name, Plan
from liftworks.models.feddnn.config import MAX_LEAKAGE, Config, Leakage, SharedConfig
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry.names import check_name

PREDICTIONS_FILE, LOSSES_FILE = "ctr.csv", "losses.parquet"

_UNENCRYPTED = "Encryption is OFF. Each party sees the numbers that the other's half of the model works out."


class OnTwoTables(Plan):
    inputs: ClassVar = {"impressions": PUBLISHER, "users": ADVERTISER}

    model: Annotated[str, AfterValidator(check_name)]  # in each party's registry
    impressions: Name  # the publisher's table
    users: Name  # the advertiser's

    def _overlap(self) -> str:
        """What the publisher learns from aligning users."""
        return (
            f"Which users both have, and the size of {self.users!r}. It can put anybody in {self.impressions!r}, its "
            "user or not."
        )


def _features(advertiser: str, max_leakage: float) -> list[str]:
    limit = "NOTHING limits how much of them it can work out."
    if max_leakage < 1:
        limit = (
            f"{advertiser} attacks those numbers itself, and adds noise or refuses unless at most {max_leakage:.0%} "
            "of its columns' variance, on average, can be worked out. That is a measurement, and no guarantee."
        )
    return [
        f"For each shared user, a few numbers that sum up {advertiser}'s columns. If it knows some users' columns, it "
        f"can estimate the others' from those numbers. {limit}",
        "The chance of a click itself reveals whatever predicts clicks, and no useful model can hide that. The column "
        "that predicts best may be rebuilt far past the average, and nearly whole.",
    ]


def _leakage_cautions(advertiser: str, max_leakage: float) -> list[str]:
    caution = f"{advertiser} lets {max_leakage:.0%} of its columns be rebuilt, above the usual {MAX_LEAKAGE:.0%}."
    return [caution] * (max_leakage > MAX_LEAKAGE)


class Train(OnTwoTables, SharedConfig):
    """Train FedDNN. Each party registers its own half, and neither half is promoted.

    The publisher's options are `config`, with all the fields of `Config`; `until`, a last day to learn from; and
    `tags` and `parent` for its MLflow run.
    """

    kind = "train"
    sides: ClassVar = {role: f"liftworks.jobs.ctr.training:{role}" for role in (PUBLISHER, ADVERTISER)}
    free: ClassVar = {"advertiser_learning_rate": SharedConfig().advertiser_learning_rate}  # which tuning varies
    options = Config
    followed_by = ("predict",)  # retraining judges a challenger by it
    first_defaults: ClassVar = {"ids": "raw", "embedding_noise": 0.1}
    later_fields = frozenset({"max_leakage", "cut", "adapt_noise"})

    @classmethod
    def from_version_1(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return SharedConfig.from_version_1(settings)

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser, usual = names[PUBLISHER], names[ADVERTISER], SharedConfig()
        learns = {
            PUBLISHER: [self._overlap(), *_features(advertiser, self.max_leakage)],
            ADVERTISER: [
                f"Which users both have, how many users {publisher} has, and how many ads each shared user saw.",
                f"Corrections to its half, {'with' if self.gradient_noise else 'WITHOUT'} noise. From those and from "
                "its trained half, it can guess who clicks better than by chance.",
            ],
        }
        cautions = [_UNENCRYPTED] if self.encryption == "none" else []
        cautions += _leakage_cautions(advertiser, self.max_leakage)
        if self.gradient_noise < usual.gradient_noise:
            cautions.append(
                f"The noise that hides {publisher}'s clicks is {self.gradient_noise:g}, below the usual "
                f"{usual.gradient_noise:g}. {advertiser} may be able to tell who clicked."
            )
        purpose = (
            f"{publisher} and {advertiser} train the click model {self.model!r} together, in up to {self.epochs} "
            f"pass{'es' * (self.epochs > 1)} over the rows, and each keeps its own half. What each learns adds up over "
            "passes and runs."
        )
        return Disclosure(purpose, learns, cautions)


class Predict(OnTwoTables):
    """Score the publisher's rows with the halves of one training, under that training's settings.

    With the option `after`, a day, the publisher writes its losses on the later rows instead.
    """

    kind = "predict"
    sides: ClassVar = {role: f"liftworks.jobs.ctr.prediction:{role}" for role in (PUBLISHER, ADVERTISER)}
    free: ClassVar = {"pair": "0" * 32}  # which version of the model
    later_fields = frozenset({"max_leakage"})

    pair: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    ids: Literal["auto", "raw", "google", "meta", "uid2"] = "auto"
    encryption: Literal["seal", "paillier", "none"] = "seal"
    max_leakage: Leakage = MAX_LEAKAGE

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser = names[PUBLISHER], names[ADVERTISER]
        learns = {
            PUBLISHER: [
                self._overlap(),
                "Each row's chance of a click.",
                *_features(advertiser, self.max_leakage),
                "Nothing new of a user whom it has asked about under the same version, even if their columns change.",
            ],
            ADVERTISER: [f"Which users both have, and how many users {publisher} has.", "None of the chances."],
        }
        purpose = (
            f"{publisher} scores its rows with {advertiser}'s help, by any version of the click model {self.model!r} "
            "that the two have trained."
        )
        return Disclosure(
            purpose,
            learns,
            [_UNENCRYPTED] * (self.encryption == "none") + _leakage_cautions(advertiser, self.max_leakage),
        )


PLANS = [Train, Predict]
