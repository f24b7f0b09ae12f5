"""The publisher's Lightning module. It holds the labels, so it leads: it picks each batch and judges each epoch."""

import secrets
import time

import numpy as np
import torch
from torch import Tensor

from liftworks.models.feddnn.checkpoints import Checkpoints
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.label_attack import LabelAudit, auc
from liftworks.models.feddnn.learner import Labels, Learner
from liftworks.models.feddnn.networks import FederatedNetwork, logits_of
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.perturbation import GradientNoise
from liftworks.models.feddnn.prediction import receive_z
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import ByUser, Rows, ValidationSplit
from liftworks.models.feddnn.supervised import CURVE, Supervised
from liftworks.privacy.encryption import PublisherLayer
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, Link, play

SECONDS_BETWEEN_CHECKPOINTS = 30  # and one after every epoch


class PublisherTraining(Supervised):
    """FedDNN on the shared users' rows, under flipped `labels`. Only the audit and the curve know the true ones.

    An exchange is dear and leaks a little, so each is used twice: for many small steps of the publisher's own layers
    with z held still, and then for one gradient of the whole batch, which goes to the advertiser.
    """

    share: Tensor
    best_share: Tensor

    def __init__(
        self,
        network: FederatedNetwork,
        config: Config,
        matrix: RowFile,
        split: ValidationSplit,
        labels: Labels,
        link: Link,
        checkpoints: Checkpoints,
        observer: Observer,
    ) -> None:
        # The advertiser may guess the seed. From that it learns this order, which must then say nothing of the file's.
        rng = np.random.default_rng([config.seed, *np.packbits(labels.clicked[:4096])])
        rows = rng.permutation(split.shared(split.training))
        rows = rows[np.argsort(split.users[rows], kind="stable")]
        self.groups = ByUser(split.shared(split.validation), split.users, config.batch_size)
        learner = Learner(network, config, labels, rows, rng)
        super().__init__(learner, matrix, rows, self.groups.rows, len(self.groups), observer)
        self.optimiser, self.width = learner.optimiser(), len(network.direct)
        self.users, self.true_clicks, self.link, self.checkpoints = split.users, split.clicked, link, checkpoints
        self.noise = GradientNoise(config, learner.click_rate, self.width)
        self.audit = LabelAudit(split.clicked[rows], split.users[rows], config.epochs, self.width)
        for name in ("share", "best_share"):
            self.register_buffer(name, torch.zeros(self.width, self.width, dtype=torch.int64))

    def on_fit_start(self) -> None:
        share = self.share.numpy() if self.epoch or self.batch else None
        opening = PublisherLayer.open(self.config.encryption, self.width, self.width, share)
        self.layer, self.saved_at = play(opening, {ADVERTISER: self.link}), time.monotonic()

    def shuffled(self, rng: np.random.Generator) -> Rows:
        """A user's rows stay together, since the advertiser sends one embedding a user in an epoch."""
        return np.argsort(rng.permutation(self.users.max() + 1)[self.users[self.rows]], kind="stable")

    def training_step(self, number: int) -> None:
        places = self.places[number]
        rows = self.rows[places]
        is_due = time.monotonic() - self.saved_at > SECONDS_BETWEEN_CHECKPOINTS and number + 1 < self.batches
        token = secrets.token_hex(16) if is_due else ""
        self.link.send(Message("feddnn.batch", {"users": self.users[rows].astype(np.int64), "checkpoint": token}))
        features, z = torch.from_numpy(self.matrix[rows]), self._receive_z(len(rows))
        self.learn(rows, features, z)

        loss = self.learner.loss(self.learner.average(features, z.requires_grad_()), rows).sum()
        (d,) = torch.autograd.grad(loss, z)
        sent = self.noise(d, self.learner.clicked[rows])
        play(self.layer.backward((sent / len(rows)).numpy(), self.config.shared_learning_rate), {ADVERTISER: self.link})
        self.audit.record(int(self.epoch), places, d, sent, self.noise.gap)

        self.batch += 1
        if token:
            self._save(token)
        done = (int(self.epoch) * self.batches + number + 1) / (self.epochs * self.batches + 1)
        self.observer.progress(
            done, f"epoch {self.epoch + 1} of at most {self.epochs}, batch {number + 1} of {self.batches}"
        )

    def validation_step(self, number: int) -> None:
        users, rows, places = self.groups.group(number)
        self.link.send(Message("feddnn.validate", {"users": users.astype(np.int64)}))
        self.logits.append(logits_of(self.learner.average, self.matrix, rows, self._receive_z(len(users)), places))

    def on_train_epoch_end(self) -> None:
        """The advertiser hears two bits about all the held-out rows together, and no loss."""
        true_auc = auc(self.true_clicks[self.held_out], torch.cat(self.logits))  # for our own curve alone
        best, stop = self.evaluate_epoch()
        epoch, leakage, token = int(self.epoch), self.audit.leakage(), secrets.token_hex(16)
        self.link.send(Message("feddnn.verdict", {"best": best, "stop": stop, "checkpoint": token}))
        if best:
            self.best_share.copy_(torch.from_numpy(self.layer.share))
        self.curve[epoch, 1:] = torch.tensor([true_auc, leakage.per_batch, leakage.run_average])
        self.end_epoch(stop)
        self._save(token)
        self.observer.metrics(
            {f"epoch/{name}": x for name, x in zip(CURVE, self.curve[epoch].tolist(), strict=True)}, epoch
        )

    def _receive_z(self, rows: int) -> Tensor:
        return torch.from_numpy(play(receive_z(self.layer, rows), {ADVERTISER: self.link}))

    def _save(self, token: str) -> None:
        self.share.copy_(torch.from_numpy(self.layer.share))
        self.checkpoints.save(token, self)
        self.saved_at = time.monotonic()
