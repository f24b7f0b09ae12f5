"""The Lightning modules that need only the publisher: learning from labels, and its MLP for unshared users."""

import math

import numpy as np
import torch
from torch import Tensor

from liftworks.models.feddnn.audit import auc
from liftworks.models.feddnn.calibration import log_losses
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.learner import Learner
from liftworks.models.feddnn.networks import Alone, logits_of
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows, Split
from liftworks.models.feddnn.stepwise import Stepwise

CURVE = ("validation_loss", "auc", "leakage_per_batch", "leakage_run_average")


class Supervised(Stepwise):
    """Learns from `rows`, and stops early on `held_out`."""

    curve: Tensor  # CURVE for each epoch
    best_epoch: Tensor
    best_logits: Tensor  # of the held-out rows

    def __init__(
        self, learner: Learner, matrix: RowFile, rows: Rows, held_out: Rows, validation_batches: int, observer: Observer
    ) -> None:
        self.config = config = learner.config
        super().__init__(config.epochs, math.ceil(len(rows) / config.batch_size), validation_batches)
        self.learner, self.matrix, self.observer = learner, matrix, observer
        self.rows, self.held_out, self.logits = rows, held_out, list[Tensor]()
        self.register_buffer("curve", torch.full((config.epochs, len(CURVE)), math.nan, dtype=torch.float64))
        self.register_buffer("best_epoch", torch.tensor(0))
        self.register_buffer("best_logits", torch.zeros(len(held_out)))

    def on_train_epoch_start(self) -> None:
        order = np.random.default_rng([self.config.seed, int(self.epoch)]).permutation(len(self.rows))
        self.places = np.array_split(order, self.batches)  # among `rows`, for each batch

    def learn(self, rows: Rows, *inputs: Tensor) -> None:
        for part in self.learner.small_batches(len(rows)):
            logits = self.learner.network(*(each[part] for each in inputs))
            self.descend(self.learner.loss(logits, rows[part]).mean())
            self.learner.follow()

    def judge_epoch(self) -> tuple[bool, bool]:
        """Whether it is the best so far, and whether to stop."""
        logits, clicked, epoch = torch.cat(self.logits), self.learner.clicked[self.held_out].numpy(), int(self.epoch)
        self.logits.clear()
        loss = log_losses(clicked, logits.double().sigmoid().numpy()).mean()
        self.curve[epoch, :2] = torch.tensor([loss, auc(clicked, logits)])
        if best := epoch == 0 or bool(self.curve[epoch, 0] < self.curve[self.best_epoch, 0]):
            self.best_epoch.fill_(epoch)
            self.best_logits.copy_(logits)
            self.learner.best.load_state_dict(self.learner.average.state_dict())
        return best, epoch - int(self.best_epoch) >= self.config.patience


class AloneTraining(Supervised):
    """The MLP on the publisher's features, from all its rows. Nothing of this leaves the publisher."""

    def __init__(self, network: Alone, config: Config, matrix: RowFile, split: Split, observer: Observer) -> None:
        learner = Learner(network, config, split.clicked, split.training, np.random.default_rng(config.seed))
        batches = math.ceil(len(split.validation) / config.batch_size)
        super().__init__(learner, matrix, split.training, split.validation, batches, observer)
        self.optimiser = learner.optimiser()

    def training_step(self, number: int) -> None:
        rows = self.rows[self.places[number]]
        self.learn(rows, torch.from_numpy(self.matrix[rows]))
        self.observer.progress(0, f"the publisher's own model, epoch {self.epoch + 1}")

    def validation_step(self, number: int) -> None:
        rows = self.held_out[number * self.config.batch_size : (number + 1) * self.config.batch_size]
        self.logits.append(logits_of(self.learner.average, self.matrix, rows))

    def on_train_epoch_end(self) -> None:
        _, stop = self.judge_epoch()
        self.observer.metrics({"epoch/alone_validation_loss": self.curve[self.epoch, 0].item()}, int(self.epoch))
        self.end_epoch(stop)
