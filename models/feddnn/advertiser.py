"""The advertiser's Lightning module. It follows the publisher's batches, and sees no label and no loss."""

import copy
import math
import secrets
from typing import Any

import numpy as np
import torch
from torch import Tensor

from liftworks.models.feddnn.checkpoints import Checkpoints, token_in
from liftworks.models.feddnn.config import SharedConfig
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.leakage_guard import FRESH, LeakageGuard
from liftworks.models.feddnn.networks import AdvertiserBottom
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.perturbation import clipped, lasting_noise, perturbed, secret_normal
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows
from liftworks.models.feddnn.training_loop import TrainingLoop
from liftworks.models.feddnn.wide import components_for, summarise
from liftworks.privacy.encryption import AdvertiserLayer
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import PUBLISHER, Link, play, receive
from liftworks.tables.digest import Digests

SPREAD = 0.6  # of the first output at the start, as a share of the clipped length
WIDE_PACE = 40  # the linear path's learning rate, over the network's
COMMON = 0.1  # a category with this share of the rows takes half a step
WIDEST_CHOICE = 8


@torch.no_grad()
def secret_network(encoder: Encoder, terms: SharedConfig, sample: Floats) -> AdvertiserBottom:
    """It starts as the features' principal components. No seed gives its layers, or the publisher could invert them."""
    width = terms.cut or components_for(encoder, sample, terms.max_leakage, WIDEST_CHOICE)
    network = AdvertiserBottom(encoder, terms.bottom, width)
    for parameter in network.parameters():
        parameter.copy_(secret_normal(*parameter.shape) * parameter.square().mean().sqrt())
    for parameter in network.output.parameters():
        parameter.zero_()
    summarise(network.wide, sample, SPREAD * math.sqrt(width))
    return network


class AdvertiserTraining(TrainingLoop):
    """`matrix` has a row for each of the `shared` users."""

    share: Tensor
    best_share: Tensor
    key: Tensor  # of the noise that lasts
    sent: Tensor  # each user's last embedding, with its noise
    sent_in: Tensor  # the epoch of that

    def __init__(
        self,
        network: AdvertiserBottom,
        terms: SharedConfig,
        guard: LeakageGuard,
        matrix: RowFile,
        shared: Digests,
        schedule: Message,
        link: Link,
        checkpoints: Checkpoints,
        observer: Observer,
    ) -> None:
        batches = (schedule.integer(name, 1, 10**7) for name in ("batches", "validation_batches"))
        super().__init__(terms.epochs, *batches)
        self.terms, self.matrix, self.link, self.checkpoints, self.observer = terms, matrix, link, checkpoints, observer
        self.network, self.best = network, copy.deepcopy(network).requires_grad_(False)
        self.guard, self.shared, self.width = guard, shared, len(network.wide.bias)
        rate, wide = terms.advertiser_learning_rate, set(network.wide.parameters())
        deep = [parameter for parameter in network.parameters() if parameter not in wide]
        groups: list[dict[str, Any]] = [
            {"params": deep},
            {"params": [*network.wide.parameters()], "lr": WIDE_PACE * rate},
        ]
        self.optimiser = torch.optim.Adam(groups, rate)
        self.register_buffer("key", torch.tensor(list(secrets.token_bytes(32)), dtype=torch.uint8))
        self.register_buffer("sent", torch.zeros(len(matrix), self.width))
        self.register_buffer("sent_in", torch.full((len(matrix),), -1, dtype=torch.int16))
        for name in ("share", "best_share"):
            self.register_buffer(name, torch.zeros(self.width, self.width, dtype=torch.int64))

    def on_fit_start(self) -> None:
        share = self.share.numpy() if self.epoch or self.batch else None
        opening = AdvertiserLayer.open(self.terms.encryption, self.width, self.width, share)
        self.layer = play(opening, {PUBLISHER: self.link})

    def training_step(self, number: int) -> None:
        message = self._receive("feddnn.batch")
        embeddings = self._send_embeddings(message)
        gradients = torch.from_numpy(play(self.layer.backward(), {PUBLISHER: self.link})).float()
        # Later steps are shorter, which averages the gradients' noise.
        left = 1 - (int(self.epoch) * self.batches + number) / (self.epochs * self.batches)
        deep, wide = self.optimiser.param_groups
        deep["lr"], wide["lr"] = (left * pace * self.terms.advertiser_learning_rate for pace in (1, WIDE_PACE))
        # Adam would move a rare category as far as a common one, by noise alone.
        wide["eps"] = max(1e-12, math.sqrt(COMMON * gradients.square().sum() / self.width))
        self.descend(embeddings, gradients)
        self.batch += 1
        if token := token_in(message):
            self._save(token)
        done = (int(self.epoch) * self.batches + number + 1) / (self.epochs * self.batches + 1)
        self.observer.progress(done, f"epoch {self.epoch + 1} of at most {self.epochs}")

    def validation_step(self, number: int) -> None:
        self._send_embeddings(self._receive("feddnn.validate"))

    def on_train_epoch_end(self) -> None:
        verdict = self._receive("feddnn.verdict")
        if verdict.flag("best"):
            self.best.load_state_dict(self.network.state_dict())
            self.best_share.copy_(torch.from_numpy(self.layer.share))
        self.end_epoch(verdict.flag("stop"))
        if token := token_in(verdict):
            self._save(token)

    def _send_embeddings(self, message: Message) -> Tensor:
        """However often a user is asked for in an epoch, the answer is the same."""
        users, places = np.unique(self._users_in(message), return_inverse=True)
        rows = self.matrix[users]
        clean = self.network(torch.from_numpy(rows))
        rungs = self.guard.noise_in(int(self.epoch), self.network)
        new = (self.sent_in[users] != self.epoch).numpy() | (not rungs[-1])  # without noise, there is none to average
        lasting = lasting_noise(self.key.numpy().tobytes(), self.shared[users[new]], rows[new], self.width, rungs)
        fresh = FRESH * rungs[-1] * secret_normal(*lasting.shape)
        self.sent[users[new]] = perturbed(clean.detach()[new], lasting + fresh)
        self.sent_in[users[new]] = int(self.epoch)
        embeddings = clipped(clean)[places]
        play(self.layer.forward(self.sent[users[places]].numpy()), {PUBLISHER: self.link})
        return embeddings

    def _users_in(self, message: Message) -> Rows:
        users = message.array("users", np.int64, None)
        if not 0 < len(users) <= self.terms.batch_size or users.min() < 0 or users.max() >= len(self.matrix):
            raise message.malformed("users", "a batch of shared users")
        return users

    def _receive(self, kind: str) -> Message:
        return receive(self.link, PUBLISHER, kind)

    def _save(self, token: str) -> None:
        self.share.copy_(torch.from_numpy(self.layer.share))
        self.checkpoints.save(token, self)
