"""FedDNN in the registry. Each party keeps only its own half, in its own store.

Only the publisher's registry has a `champion`. Its version names a pair, and the advertiser looks its half up by that
name. So promotion and rollback move one alias, and the halves cannot fall out of step.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from liftworks.errors import InputError
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.model_card import read_card, settings_in
from liftworks.privacy.roles import PUBLISHER
from liftworks.registry import versions
from liftworks.registry.tracking import Run
from liftworks.registry.versions import ModelVersion
from liftworks.tables.ids import digests
from liftworks.tables.sheets.sheet import Sheet

if TYPE_CHECKING:
    from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf

EXPERIMENT = "clicks"

_PUBLISHERS, _ADVERTISERS = {"holds": "publisher-half"}, {"holds": "advertiser-half"}


class FedDNNPyfunc:
    """What `mlflow.pyfunc.load_model` gives: all that a half can do alone.

    The publisher's gives its own model's `ctr`, and the advertiser's gives users' perturbed embeddings.
    """

    def __init__(self, half: "PublisherHalf | AdvertiserHalf") -> None:
        self.half = half

    def predict(self, frame: pd.DataFrame, params: object = None) -> pd.DataFrame:
        from liftworks.models.feddnn.halves import PublisherHalf

        rows = self.half.encoder.encode(frame)
        if isinstance(self.half, PublisherHalf):
            return pd.DataFrame({"ctr": self.half.score(rows)})
        users = digests(Sheet(Path("request"), frame).column("id"), self.half.terms.ids, self.half.terms.region)
        return pd.DataFrame(self.half.embed(rows, users.values), dtype=float).add_prefix("embedding_")


def _load_pyfunc(path: str) -> FedDNNPyfunc:
    """Registered halves name this module and function, so neither may move."""
    from liftworks.models.feddnn.halves import load_either

    return FedDNNPyfunc(load_either(Path(path)))


def register_publisher(name: str, run: Run, half: "PublisherHalf", tags: Mapping[str, object]) -> ModelVersion:
    return _register(name, run, half, {}, {"ctr": 0.0}, {**_PUBLISHERS, **tags})


def register_advertiser(name: str, run: Run, half: "AdvertiserHalf", peer: str) -> ModelVersion:
    embedding = {f"embedding_{place}": 0.0 for place in range(len(half.share))}
    return _register(name, run, half, {"id": ""}, embedding, _ADVERTISERS | {"peer": peer})


def champion_if_any(name: str) -> ModelVersion | None:
    """The publisher's reigning half. A name that stands for anything else is refused."""
    incumbent = versions.champion_if_any(name)
    if incumbent and not _PUBLISHERS.items() <= incumbent.tags.items():
        raise InputError(f"{name!r} names something other than a click model in the registry. Choose another --model.")
    return incumbent


def champion(name: str) -> ModelVersion:
    return champion_if_any(name) or versions.champion(name)  # which says what there is instead


def publishers_half(name: str, pair: str) -> ModelVersion:
    if (version := versions.find(_PUBLISHERS | {"pair": pair}, name)) is None:
        raise InputError(f"That version of {name} has been deleted from the registry. Train again.")
    return version


def advertisers_half(name: str, pair: str, peer: str) -> ModelVersion | None:
    """Only for the publisher that it was trained with."""
    return versions.find(_ADVERTISERS | {"pair": pair, "peer": peer}, name)


def config_of(version: ModelVersion) -> Config:
    """The settings of a publisher's half, without the cost of loading torch."""
    return settings_in(read_card(versions.fetch(version), PUBLISHER), "config", Config)


def is_outdated(version: ModelVersion) -> bool:
    """Whether it is from before the advertiser limited what it leaks."""
    return bool(read_card(versions.fetch(version), PUBLISHER)["format"] == 1)


def _register(
    name: str,
    run: Run,
    half: "PublisherHalf | AdvertiserHalf",
    keys: Mapping[str, object],
    output: Mapping[str, float],
    tags: Mapping[str, object],
) -> ModelVersion:
    features = {each.name: 0.0 for each in half.encoder.numbers} | {each.name: "" for each in half.encoder.categories}
    with tempfile.TemporaryDirectory() as folder:
        half.save(Path(folder))
        return versions.register(
            name,
            run,
            Path(folder),
            loader_module=__name__,
            example=pd.DataFrame([{**keys, **features}]),
            output=pd.DataFrame([output]),
            tags={**tags, "pair": half.pair},
            optional=features,
        )
