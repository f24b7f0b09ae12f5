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
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.models.feddnn.calibration import Calibration, Prior, Reals
from liftworks.models.feddnn.card import read_card, write_card
from liftworks.models.feddnn.config import Config, Terms
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.networks import Alone, Bottom, Joint, logits_of
from liftworks.models.feddnn.perturbation import keyed_normal, perturbed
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
    joint: Joint
    alone: Alone
    joint_calibration: Calibration
    alone_calibration: Calibration
    prior: Prior

    def score(self, rows: Floats, z: ArrayLike | None = None) -> Reals:
        """Each row's chance of a click. `z` has a row for each, or one for all; without it, the publisher is alone."""
        every = np.arange(len(rows))
        if z is None:
            return self.alone_calibration(logits_of(self.alone, rows, every).numpy())
        shared = torch.tensor(z, dtype=torch.float32).expand(len(rows), self.config.width)
        return self.joint_calibration(logits_of(self.joint, rows, every, shared).numpy())

    def meet(self) -> Role[PublisherLayer]:
        yield from _compare(self.pair, ADVERTISER)
        config = self.config
        return (yield from PublisherLayer.open(config.encryption, config.width, config.width, self.share))

    def save(self, folder: Path) -> None:
        fitted = {name: asdict(getattr(self, name)) for name in ("joint_calibration", "alone_calibration", "prior")}
        card = {"role": PUBLISHER, "pair": self.pair, "config": self.config.model_dump(), **fitted}
        _save(folder, card, self.encoder, self.share, nn.ModuleDict({"joint": self.joint, "alone": self.alone}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, encoder = read_card(folder, PUBLISHER), _load_encoder(folder)
        config = Config(**card["config"])
        joint, alone = Joint(encoder, config), Alone(encoder, config)
        share = _load_weights(folder, nn.ModuleDict({"joint": joint, "alone": alone}))
        calibrations = Calibration(**card["joint_calibration"]), Calibration(**card["alone_calibration"])
        return cls(card["pair"], config, encoder, share, joint, alone, *calibrations, Prior(**card["prior"]))


@dataclass(frozen=True)
class AdvertiserHalf:
    pair: str
    terms: Terms
    encoder: Encoder
    share: Integers
    bottom: Bottom

    @torch.no_grad()
    def embed(self, rows: Floats, users: Digests) -> Floats:
        """Clipped and perturbed. A user's noise changes only with their features, so asking again teaches nothing."""
        # NaN has many spellings, and must not change the noise by them.
        names = (user + np.nan_to_num(row, nan=1e30).tobytes() for user, row in zip(users.tolist(), rows, strict=True))
        noise = keyed_normal(self._key, names, self.terms.width)
        return perturbed(self.bottom(torch.from_numpy(rows)), self.terms.embedding_noise, noise).numpy()

    def meet(self) -> Role[AdvertiserLayer]:
        yield from _compare(self.pair, PUBLISHER)
        terms = self.terms
        return (yield from AdvertiserLayer.open(terms.encryption, terms.width, terms.width, self.share))

    def save(self, folder: Path) -> None:
        card = {"role": ADVERTISER, "pair": self.pair, "terms": self.terms.terms()}
        _save(folder, card, self.encoder, self.share, self.bottom)

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, encoder = read_card(folder, ADVERTISER), _load_encoder(folder)
        terms = Terms(**card["terms"])
        bottom = Bottom(encoder, terms.bottom)
        return cls(card["pair"], terms, encoder, _load_weights(folder, bottom), bottom)

    @cached_property
    def _key(self) -> bytes:
        """As secret as the network, which began from the system's randomness and never leaves the advertiser."""
        return hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in self.bottom.parameters())).digest()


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


def _load_weights(folder: Path, networks: nn.Module) -> Integers:
    """Returns the share of W."""
    try:
        weights = load_file(folder / "weights.safetensors")
        share = weights.pop("share").numpy()
        networks.eval().load_state_dict(weights)
    except (OSError, SafetensorError, KeyError, RuntimeError):
        raise InputError(f"The weights in {folder} are missing or damaged. Restore them, or train again.") from None
    return share
