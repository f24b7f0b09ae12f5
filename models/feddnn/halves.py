"""What each party keeps of a trained model. Neither half is of use without the other from the same run.

    publisher                                          advertiser
    half = PublisherHalf.load(folder)                  half = AdvertiserHalf.load(folder)
    layer = yield from half.meet()                     layer = yield from half.meet()
    z = yield from layer.forward()                     yield from layer.forward(half.embed(rows, digests))
    ctr = half.score(rows, z)

`rows` come from `half.encoder.encode(frame)`. One user's z serves any number of ads.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.models.feddnn.calibration import Calibration, Prior, Reals
from liftworks.models.feddnn.config import Config, SharedConfig
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.model_card import read_card, settings_in, write_card
from liftworks.models.feddnn.networks import AdvertiserBottom, FederatedNetwork, PublisherOnlyNetwork, logits_of
from liftworks.models.feddnn.perturbation import lasting_noise, perturbed
from liftworks.privacy.encryption import AdvertiserLayer, PublisherLayer
from liftworks.privacy.encryption.fixed_point import Integers
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import Digests


@dataclass(frozen=True)
class PublisherHalf:
    pair: str  # a random name that only the two halves of one run have
    config: Config
    encoder: Encoder
    share: Integers
    joint: FederatedNetwork
    alone: PublisherOnlyNetwork
    joint_calibration: Calibration
    alone_calibration: Calibration
    prior: Prior
    federates: bool = True  # false if FedDNN lost to the publisher's own model, which then answers for everyone

    def score(self, rows: Floats, z: ArrayLike | None = None) -> Reals:
        """Each row's chance of a click. `z` has a row for each, or one for all; without it, the publisher is alone."""
        every = np.arange(len(rows))
        if z is None or not self.federates:
            return self.alone_calibration(logits_of(self.alone, rows, every).numpy())
        shared = torch.tensor(z, dtype=torch.float32).expand(len(rows), len(self.share))
        return self.joint_calibration(logits_of(self.joint, rows, every, shared).numpy())

    def meet(self) -> Role[PublisherLayer]:
        yield from _compare(self.pair, ADVERTISER)
        return (yield from PublisherLayer.open(self.config.encryption, len(self.share), len(self.share), self.share))

    def save(self, folder: Path) -> None:
        fitted = {name: asdict(getattr(self, name)) for name in ("joint_calibration", "alone_calibration", "prior")}
        card = {
            "role": PUBLISHER,
            "pair": self.pair,
            "config": self.config.model_dump(),
            "federates": self.federates,
            **fitted,
        }
        _save(folder, card, self.encoder, self.share, nn.ModuleDict({"joint": self.joint, "alone": self.alone}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, encoder = read_card(folder, PUBLISHER), _load_encoder(folder)
        config, (weights, share) = settings_in(card, "config", Config), _load_weights(folder)
        joint, alone = FederatedNetwork(encoder, config, len(share)), PublisherOnlyNetwork(encoder, config)
        _fill(nn.ModuleDict({"joint": joint, "alone": alone}), weights, card, folder)
        calibrations = Calibration(**card["joint_calibration"]), Calibration(**card["alone_calibration"])
        return cls(
            card["pair"],
            config,
            encoder,
            share,
            joint,
            alone,
            *calibrations,
            Prior(**card["prior"]),
            card.get("federates", True),
        )


@dataclass(frozen=True)
class AdvertiserHalf:
    pair: str
    terms: SharedConfig
    encoder: Encoder
    share: Integers
    bottom: AdvertiserBottom
    noise: list[float]  # the rungs of its ladder, of which the last is the strength
    key: bytes = field(repr=False)  # of the noise
    rebuilt: float | None  # by the audit of its training, which version 1 did not keep

    @torch.no_grad()
    def embed(self, rows: Floats, users: Digests) -> Floats:
        """Clipped and perturbed. A user's noise changes only with their features, so asking again teaches nothing."""
        noise = lasting_noise(self.key, users, rows, len(self.share), self.noise)
        return perturbed(self.bottom(torch.from_numpy(rows)), noise).numpy()

    def meet(self) -> Role[AdvertiserLayer]:
        yield from _compare(self.pair, PUBLISHER)
        return (yield from AdvertiserLayer.open(self.terms.encryption, len(self.share), len(self.share), self.share))

    def save(self, folder: Path) -> None:
        card = {
            "role": ADVERTISER,
            "pair": self.pair,
            "terms": self.terms.terms(),
            "noise": self.noise,
            "key": self.key.hex(),
            "rebuilt": self.rebuilt,
        }
        _save(folder, card, self.encoder, self.share, self.bottom)

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, encoder = read_card(folder, ADVERTISER), _load_encoder(folder)
        terms, (weights, share) = settings_in(card, "terms", SharedConfig), _load_weights(folder)
        bottom = AdvertiserBottom(encoder, terms.bottom, len(share))
        _fill(bottom, weights, card, folder)
        if card["format"] > 1:
            return cls(
                card["pair"], terms, encoder, share, bottom, card["noise"], bytes.fromhex(card["key"]), card["rebuilt"]
            )
        stored = (weights[name].numpy().tobytes() for name, _ in bottom.named_parameters() if name in weights)
        return cls(
            card["pair"],
            terms,
            encoder,
            share,
            bottom,
            [terms.embedding_noise],
            hashlib.sha256(b"".join(stored)).digest(),
            None,
        )


def load_either(folder: Path) -> PublisherHalf | AdvertiserHalf:
    is_publishers = read_card(folder, PUBLISHER, ADVERTISER)["role"] == PUBLISHER
    return PublisherHalf.load(folder) if is_publishers else AdvertiserHalf.load(folder)


def _compare(pair: str, peer: str) -> Role[None]:
    yield Send(peer, Message("feddnn.pair", {"pair": pair}))
    if (yield Receive(peer, "feddnn.pair")).text("pair") != pair:
        raise InputError(
            f"The {peer}'s half of the model is from another training run, and the two cannot work together. "
            "Use the halves of one run, or train again."
        )


def _save(folder: Path, card: dict[str, Any], encoder: Encoder, share: Integers, networks: nn.Module) -> None:
    with staged(folder) as scratch:
        write_card(scratch, card)
        (scratch / "features.json").write_text(json.dumps(encoder.to_json()), encoding="utf-8")
        save_file({**networks.state_dict(), "share": torch.from_numpy(share)}, scratch / "weights.safetensors")


def _load_encoder(folder: Path) -> Encoder:
    try:
        return Encoder.from_json(json.loads((folder / "features.json").read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"The features in {folder} are missing or damaged. Restore them, or train again.") from None


def _load_weights(folder: Path) -> tuple[dict[str, Tensor], Integers]:
    """The networks' weights, and the share of W."""
    try:
        weights = load_file(folder / "weights.safetensors")
        return weights, weights.pop("share").numpy()
    except (OSError, SafetensorError, KeyError):
        raise _damaged(folder) from None


def _fill(networks: nn.Module, weights: dict[str, Tensor], card: dict[str, Any], folder: Path) -> None:
    """Version 1 had no linear paths, so those stay at zero."""
    linear = {name: zeros for name, zeros in networks.state_dict().items() if {"wide", "direct"} & {*name.split(".")}}
    try:
        networks.eval().load_state_dict(linear | weights if card["format"] == 1 else weights)
    except RuntimeError:
        raise _damaged(folder) from None


def _damaged(folder: Path) -> InputError:
    return InputError(f"The weights in {folder} are missing or damaged. Restore them, or train again.")
