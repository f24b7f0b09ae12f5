"""DMCNet in the registry: how it is stored, found again, and served as an MLflow pyfunc."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from liftworks.errors import InputError
from liftworks.registry import versions
from liftworks.registry.tracking import Run
from liftworks.registry.versions import ModelVersion
from liftworks.tables import Dataset, offers_in

if TYPE_CHECKING:  # torch takes seconds to import, and a name is checked before it
    from liftworks.models.dmcnet.model import DMCNet

EXPERIMENT = "campaigns"
FORMAT = "model_format"  # a version's tag, which those of format version 1 lack


class DMCNetPyfunc:
    """What `mlflow.pyfunc.load_model` and `mlflow models serve` run: offers in, probabilities out."""

    def __init__(self, model: "DMCNet") -> None:
        self.model = model

    def predict(self, offers: pd.DataFrame, params: object = None) -> pd.DataFrame:
        return pd.DataFrame({"probability": self.model.score(offers_in(offers))})


def _load_pyfunc(path: str) -> DMCNetPyfunc:
    """Registered models name this module and function, so neither may move."""
    return DMCNetPyfunc(_opened(Path(path)))


def register(name: str, run: Run, model: "DMCNet", tags: Mapping[str, object]) -> ModelVersion:
    card, encoder = model.card, model.encoder
    text, numbers = ["date", "shop_id", "customer_id", *encoder.words], ["threshold", "discount", *encoder.quantiles]
    about = {"log": card.kind, "last_day": card.last_day, "simulated": card.simulated, FORMAT: card.format_version}
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder))
        return versions.register(
            name,
            run,
            Path(folder),
            loader_module=__name__,
            example=pd.DataFrame([dict.fromkeys(text, "") | dict.fromkeys(numbers, 0.0)]),
            output=pd.DataFrame({"probability": [0.0]}),
            tags={
                "fingerprint": card.fingerprint,
                "variant": card.config.variant,
                "seed": card.config.seed,
                **about,
                **tags,
            },
            optional=["customer_id", *encoder.words, *encoder.quantiles],
        )


def champion_if_any(name: str) -> ModelVersion | None:
    """A name that stands for anything else is refused, so that it neither answers nor is replaced."""
    incumbent = versions.champion_if_any(name)
    if incumbent and "holds" in incumbent.tags:
        other = "an audience" if incumbent.tags["holds"] == "audience" else "a click model"
        raise InputError(f"{name!r} names {other} in the registry, and not a model of menus. Choose another --model.")
    return incumbent


def champion(name: str) -> ModelVersion:
    return champion_if_any(name) or versions.champion(name)  # which says what there is instead


def trained_on(dataset: Dataset, seed: int) -> Iterator[ModelVersion]:
    """The models of exactly this data and seed, and of today's design, newest first. Others answer only by name."""
    from liftworks.models.dmcnet.model import FORMAT_VERSION

    data = {"fingerprint": dataset.fingerprint, "simulated": dataset.simulated}
    return versions.find_all(data | {"variant": "intent", "seed": seed, FORMAT: FORMAT_VERSION})


def recent_visits(version: ModelVersion) -> pd.DataFrame:
    """The last weeks of its log, which it keeps to know returning customers. Empty if its files are gone."""
    with suppress(InputError):
        return pd.read_parquet(versions.fetch(version) / "visits.parquet")
    return pd.DataFrame()


def shop_ids(version: ModelVersion) -> list[str]:
    with suppress(InputError):
        return json.loads((versions.fetch(version) / "features.json").read_bytes())["vocabularies"]["shop"]
    return []


def load(version: ModelVersion) -> "DMCNet":
    return _opened(versions.fetch(version))


def _opened(folder: Path) -> "DMCNet":
    from liftworks.models.dmcnet.model import DMCNet

    return DMCNet.load(folder)
