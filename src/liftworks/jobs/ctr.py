"""The plans of a click model. Their sides are in `ctr_training` and `ctr_prediction`, and `ctr_jobs` runs them."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from liftworks.jobs.plans import Name, Plan
from liftworks.models.feddnn.config import Terms
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry.names import check_name

PREDICTIONS_FILE, LOSSES_FILE = "ctr.csv", "losses.parquet"


class OnTwoTables(Plan):
    model: Annotated[str, AfterValidator(check_name)]  # in each party's registry
    impressions: Name  # the publisher's table
    users: Name  # the advertiser's

    def tables(self, role: str) -> list[str]:
        return [self.impressions if role == PUBLISHER else self.users]


class Train(OnTwoTables, Terms):
    """Train FedDNN. Each party registers its own half, and neither half is promoted.

    The publisher's options are `config`, with all the fields of `Config`; `until`, a last day to learn from; and
    `tags` and `parent` for its MLflow run.
    """

    kind = "train"
    sides: ClassVar = {role: f"liftworks.jobs.ctr_training:{role}" for role in (PUBLISHER, ADVERTISER)}

    @property
    def use(self) -> str:
        """The publisher writes the plan, so less protection than usual needs an offer of its own."""
        is_protected = self.encryption != "none" and self.embedding_noise >= Terms().embedding_noise
        return "train" if is_protected else "train-unprotected"


class Predict(OnTwoTables):
    """Score the publisher's rows with the halves of one training, under that training's settings.

    With the option `after`, a day, the publisher writes its losses on the later rows instead.
    """

    kind = "predict"
    sides: ClassVar = {role: f"liftworks.jobs.ctr_prediction:{role}" for role in (PUBLISHER, ADVERTISER)}

    pair: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    ids: Literal["raw", "google", "meta", "uid2"] = "raw"
    encryption: Literal["seal", "paillier", "none"] = "seal"


PLANS = [Train, Predict]
