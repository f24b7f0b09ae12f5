"""A trained DMCNet, and its stored form: JSON, safetensors and Parquet, with nothing pickled."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from liftworks.files import check_format
from liftworks.models.dmcnet.batch import Batch
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.evidence import Evidence
from liftworks.models.dmcnet.exposures import exposures_of_offers
from liftworks.models.dmcnet.features import Context, Encoder
from liftworks.models.dmcnet.history import WINDOWS
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.intent_v1.network import IntentNetworkV1
from liftworks.models.dmcnet.network import LogKind, Network
from liftworks.models.dmcnet.paper import PaperNetwork

FORMAT_VERSION = 3
SCORED_PER_BATCH = 2048


@dataclass(frozen=True)
class ModelCard:
    """What a model is, and what it was trained on."""

    config: DMCNetConfig
    kind: LogKind
    evidence: Evidence
    last_day: str
    fingerprint: str
    simulated: bool
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        description = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        check_format(f"The model in {folder}", description.get("format_version"), FORMAT_VERSION)
        fields = description["card"] | {"format_version": description["format_version"]}
        return cls(**fields | {"config": DMCNetConfig(**fields["config"]), "evidence": Evidence(**fields["evidence"])})

    @property
    def outdated(self) -> bool:
        """Whether training would no longer make a network of this design."""
        return self.config.variant == "intent" and self.format_version == 1

    @property
    def superseded(self) -> bool:
        """Whether a network trained now would give safer menus, even if it predicted the log no better."""
        return self.config.variant == "intent" and self.format_version < 3

    def new_network(self, encoder: Encoder, weights: dict[str, torch.Tensor]) -> Network:
        if self.outdated:
            return IntentNetworkV1(encoder, self.config, self.kind, assumed=bool(self.evidence.why_assumed))
        if self.config.variant == "intent":
            network = IntentNetwork(encoder, self.config, self.kind, weights["0.prices"].shape[1], self.evidence.kinds)
            if "0.rivals" in weights:
                network.set_rivals(weights["0.rivals"].clone())
            return network
        return PaperNetwork(encoder, self.config, self.kind)


@dataclass(frozen=True)
class DMCNet:
    card: ModelCard
    encoder: Encoder
    network: Network
    replicas: Sequence[Network]  # refitted to bootstrap samples of the log
    memory: Context | Path  # what `score` knows of shops and customers; from a folder, it is read on first use

    @cached_property
    def context(self) -> Context:
        if isinstance(self.memory, Context):
            return self.memory
        return Context(*(pd.read_parquet(self.memory / f"{table}.parquet") for table in Context._fields))

    @property
    def rivals(self) -> int:
        """How many rival responses follow the draws in its forecasts."""
        return len(self.network.rivals) if isinstance(self.network, IntentNetwork) else 0

    def score(self, offers: pd.DataFrame) -> np.ndarray:
        """The chance that each of the checked `offers` is triggered, given the others shown with it."""
        return self.triggers(self.encoder.encode(exposures_of_offers(offers), self.context))

    @torch.no_grad()
    def triggers(self, batch: Batch) -> np.ndarray:
        parts = (batch.of_visits(rows) for rows in torch.arange(len(batch.visits.exposure)).split(SCORED_PER_BATCH))
        networks = [self.network, *self.replicas]
        return (
            torch.cat([torch.stack([net.triggers(part) for net in networks]).mean(0) for part in parts])
            .double()
            .numpy()
        )

    def save(self, folder: Path) -> None:
        card = asdict(self.card)
        description = {"format_version": card.pop("format_version"), "card": card}
        (folder / "model.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
        (folder / "features.json").write_text(json.dumps(asdict(self.encoder)), encoding="utf-8")
        weights = torch.nn.ModuleList([self.network, *self.replicas]).state_dict()
        safetensors.torch.save_file(
            {name: w.contiguous().clone() for name, w in weights.items()}, folder / "weights.safetensors"
        )
        visits = self.context.visits
        if len(visits):
            visits = visits[visits["date"] > visits["date"].max() - pd.Timedelta(days=max(WINDOWS))]
        for name, table in self.context._replace(visits=visits)._asdict().items():
            table.to_parquet(folder / f"{name}.parquet", index=False)

    @classmethod
    def load(cls, folder: Path) -> "DMCNet":
        card = ModelCard.load(folder)
        encoder = Encoder(**json.loads((folder / "features.json").read_text(encoding="utf-8")))
        weights = safetensors.torch.load_file(folder / "weights.safetensors")
        network, *replicas = networks = [card.new_network(encoder, weights) for _ in range(1 + card.config.replicas)]
        torch.nn.ModuleList(networks).eval().load_state_dict(weights)
        return cls(card, encoder, network, replicas, folder)
