"""DMCNet in the registry: how it is stored, found again, and served as an MLflow pyfunc."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from liftworks.models.dmcnet.model import DMCNet
from liftworks.registry import versions
from liftworks.registry.tracking import Run
from liftworks.registry.versions import ModelVersion
from liftworks.tables import offers_in

EXPERIMENT = "campaigns"


class Predictor:
    """What `mlflow.pyfunc.load_model` and `mlflow models serve` run: offers in, probabilities out."""

    def __init__(self, model: DMCNet) -> None:
        self.model = model

    def predict(self, offers: pd.DataFrame, params: object = None) -> pd.DataFrame:
        return pd.DataFrame({"probability": self.model.score(offers_in(offers))})


def _load_pyfunc(path: str) -> Predictor:
    """Registered models name this module and function, so neither may move."""
    return Predictor(DMCNet.load(Path(path)))


def register(name: str, run: Run, model: DMCNet, tags: Mapping[str, object]) -> ModelVersion:
    card, encoder = model.card, model.encoder
    text, numbers = ["date", "shop_id", "customer_id", *encoder.words], ["threshold", "discount", *encoder.quantiles]
    about = {"log": card.kind, "last_day": card.last_day, "simulated": card.simulated}
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder))
        return versions.register(
            name,
            run,
            Path(folder),
            loader_module=__name__,
            example=pd.DataFrame([dict.fromkeys(text, "") | dict.fromkeys(numbers, 0.0)]),
            output=pd.DataFrame({"probability": [0.0]}),
            tags={"fingerprint": card.fingerprint, "variant": card.config.variant, **about, **tags},
            optional=["customer_id", *encoder.words, *encoder.quantiles],
        )


def trained_on(fingerprint: str) -> ModelVersion | None:
    """The newest model of exactly this data. The paper's variants are for comparison, and answer only by name."""
    return versions.find({"fingerprint": fingerprint, "variant": "intent"})


def load(version: ModelVersion) -> DMCNet:
    return DMCNet.load(versions.fetch(version))
