"""The advertiser's Lightning module. It follows the publisher's batches, and sees no label and no loss."""

import copy

import numpy as np
import torch
from torch import Tensor

from liftworks.models.feddnn.checkpoints import Checkpoints, token_in
from liftworks.models.feddnn.config import Terms
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.networks import Bottom
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.perturbation import perturbed, secret_normal
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows
from liftworks.models.feddnn.stepwise import Stepwise
from liftworks.privacy.encryption import AdvertiserLayer
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import PUBLISHER, Link, play, receive

SPREAD = 0.5  # of categories at the start. Noisy gradients teach slowly, so they must show in the embedding at once


@torch.no_grad()
def secret_network(encoder: Encoder, terms: Terms, sample: Tensor) -> Bottom:
    """A start that no seed gives, or the publisher could invert it. Its outputs are centred and fill the clipping."""
    network = Bottom(encoder, terms.bottom, SPREAD)
    for parameter in network.parameters():
        parameter.copy_(secret_normal(*parameter.shape) * parameter.square().mean().sqrt())
    outputs = network(sample)
    spread = outputs.var(0).mean().sqrt().clamp(min=1e-3)
    network.output.bias.sub_(outputs.mean(0)).div_(spread)
    network.output.weight.div_(spread)
    return network


class AdvertiserTraining(Stepwise):
    """`matrix` has a row for each shared user."""

    share: Tensor
    best_share: Tensor
    releases: Tensor  # how often each user's embedding has been sent with new noise

    def __init__(
        self,
        network: Bottom,
        terms: Terms,
        matrix: RowFile,
        schedule: Message,
        link: Link,
        checkpoints: Checkpoints,
        observer: Observer,
    ) -> None:
        batches = (schedule.integer(name, 1, 10**7) for name in ("batches", "validation_batches"))
        super().__init__(terms.epochs, *batches)
        self.terms, self.matrix, self.link, self.checkpoints, self.observer = terms, matrix, link, checkpoints, observer
        self.network, self.best = network, copy.deepcopy(network).requires_grad_(False)
        self.optimiser = torch.optim.Adam(network.parameters(), terms.advertiser_learning_rate)
        self.register_buffer("releases", torch.zeros(len(matrix), dtype=torch.int32))
        for name in ("share", "best_share"):
            self.register_buffer(name, torch.zeros(terms.width, terms.width, dtype=torch.int64))

    def on_fit_start(self) -> None:
        share = self.share.numpy() if self.epoch or self.batch else None
        opening = AdvertiserLayer.open(self.terms.encryption, self.terms.width, self.terms.width, share)
        self.layer = play(opening, {PUBLISHER: self.link})

    def training_step(self, number: int) -> None:
        message = self._receive("feddnn.batch")
        embeddings = self._send_embeddings(message)
        self.descend(embeddings, torch.from_numpy(play(self.layer.backward(), {PUBLISHER: self.link})).float())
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
        """A user's rows in one batch share their noise, which the publisher could otherwise average away."""
        users, places = np.unique(self._users_in(message), return_inverse=True)
        clean = self.network(torch.from_numpy(self.matrix[users]))
        embeddings = perturbed(clean, self.terms.embedding_noise, secret_normal(*clean.shape))[places]
        self.releases[users] += 1
        play(self.layer.forward(embeddings.detach().numpy()), {PUBLISHER: self.link})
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
