"""The plans of a click model. Their sides are in `ctr_training` and `ctr_prediction`, and `ctr_jobs` runs them."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from liftworks.jobs.plans import Disclosure, Name, Plan
from liftworks.models.feddnn.config import Config, Terms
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
        """What the publisher learns from aligning users, which is always by kkrt."""
        return (
            f"Which users both have, and the size of {self.users!r}. It can put anybody in {self.impressions!r}, its "
            "user or not, and could alter its software to test any number of guesses unseen."
        )


class Train(OnTwoTables, Terms):
    """Train FedDNN. Each party registers its own half, and neither half is promoted.

    The publisher's options are `config`, with all the fields of `Config`; `until`, a last day to learn from; and
    `tags` and `parent` for its MLflow run.
    """

    kind = "train"
    sides: ClassVar = {role: f"liftworks.jobs.ctr_training:{role}" for role in (PUBLISHER, ADVERTISER)}
    free: ClassVar = {"advertiser_learning_rate": Terms().advertiser_learning_rate}  # which tuning varies
    options = Config
    followed_by = ("predict",)  # retraining judges a challenger by it

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser, usual = names[PUBLISHER], names[ADVERTISER], Terms()
        learns = {
            PUBLISHER: [
                self._overlap(),
                f"For each shared user, {self.width} numbers that sum up {advertiser}'s columns, "
                f"{'with' if self.embedding_noise else 'WITHOUT'} noise. If it knows some users' columns, it can "
                "work out most of the others' from those numbers.",
            ],
            ADVERTISER: [
                f"Which users both have, how many users {publisher} has, and how many ads each shared user saw.",
                f"Corrections to its half, {'with' if self.gradient_noise else 'WITHOUT'} noise. From those and from "
                "its trained half, it can guess who clicks better than by chance.",
            ],
        }
        cautions = [_UNENCRYPTED] if self.encryption == "none" else []
        if self.embedding_noise < usual.embedding_noise:
            cautions.append(
                f"The noise that hides {advertiser}'s columns is {self.embedding_noise:g}, below the usual "
                f"{usual.embedding_noise:g}. {publisher} can estimate them more closely."
            )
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
    sides: ClassVar = {role: f"liftworks.jobs.ctr_prediction:{role}" for role in (PUBLISHER, ADVERTISER)}
    free: ClassVar = {"pair": "0" * 32}  # which version of the model

    pair: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    ids: Literal["raw", "google", "meta", "uid2"] = "raw"
    encryption: Literal["seal", "paillier", "none"] = "seal"

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser = names[PUBLISHER], names[ADVERTISER]
        learns = {
            PUBLISHER: [
                self._overlap(),
                f"Each row's chance of a click and, for each shared user, the numbers that sum up {advertiser}'s "
                "columns, with the noise that the model was trained with. They give away as much as in training.",
            ],
            ADVERTISER: [f"Which users both have, and how many users {publisher} has.", "None of the chances."],
        }
        purpose = (
            f"{publisher} scores its rows with {advertiser}'s help, by any version of the click model {self.model!r} "
            "that the two have trained."
        )
        return Disclosure(purpose, learns, [_UNENCRYPTED] if self.encryption == "none" else [])


PLANS = [Train, Predict]
