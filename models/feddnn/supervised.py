"""The Lightning modules that need only the publisher: learning from labels, its own model, and FedDNN's last fit."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from liftworks.models.feddnn.calibration import log_losses
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.label_attack import auc
from liftworks.models.feddnn.learner import Labels, Learner
from liftworks.models.feddnn.networks import FederatedNetwork, PublisherOnlyNetwork, logits_of
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows, ValidationSplit
from liftworks.models.feddnn.training_loop import TrainingLoop

CURVE = ("validation_loss", "auc", "leakage_per_batch", "leakage_run_average")


class Supervised(TrainingLoop):
    """Learns from `rows`, and stops early on `held_out`."""

    curve: Tensor  # CURVE for each epoch
    best_epoch: Tensor
    loss_to_beat = math.inf

    def __init__(
        self, learner: Learner, matrix: RowFile, rows: Rows, held_out: Rows, validation_batches: int, observer: Observer
    ) -> None:
        self.config = config = learner.config
        super().__init__(config.epochs, math.ceil(len(rows) / config.batch_size), validation_batches)
        self.learner, self.matrix, self.observer = learner, matrix, observer
        self.rows, self.held_out, self.logits = rows, held_out, list[Tensor]()
        self.register_buffer("curve", torch.full((config.epochs, len(CURVE)), math.nan, dtype=torch.float64))
        self.register_buffer("best_epoch", torch.tensor(0))

    def on_train_epoch_start(self) -> None:
        order = self.shuffled(np.random.default_rng([self.config.seed, int(self.epoch)]))
        self.places = np.array_split(order, self.batches)  # among `rows`, for each batch

    def shuffled(self, rng: np.random.Generator) -> Rows:
        return rng.permutation(len(self.rows))

    def learn(self, rows: Rows, *inputs: Tensor) -> None:
        for part in self.learner.small_batches(len(rows)):
            logits = self.learner.network(*(each[part] for each in inputs))
            self.descend(self.learner.loss(logits, rows[part]).mean())
            self.learner.follow()

    def evaluate_epoch(self) -> tuple[bool, bool]:
        """Whether it is the best so far, and whether to stop."""
        logits, clicked, epoch = torch.cat(self.logits), self.learner.clicked[self.held_out].numpy(), int(self.epoch)
        self.logits.clear()
        loss = log_losses(clicked, logits.double().sigmoid().numpy()).mean()
        self.curve[epoch, :2] = torch.tensor([loss, auc(clicked, logits)])
        if best := bool(loss < (self.curve[:epoch, 0].numpy().min(initial=self.loss_to_beat))):
            self.best_epoch.fill_(epoch)
            self.learner.best.load_state_dict(self.learner.average.state_dict())
        return best, epoch - int(self.best_epoch) >= self.config.patience


class LocalTraining(Supervised):
    """A network on what the publisher holds. Nothing of this leaves it.

    That is its own model, from all its rows, or else FedDNN's part once each shared user's last `z` has come.
    """

    def __init__(
        self,
        network: PublisherOnlyNetwork | FederatedNetwork,
        config: Config,
        matrix: RowFile,
        split: ValidationSplit,
        labels: Labels,
        observer: Observer,
        z: Tensor | None = None,
    ) -> None:
        rows, held_out = (each if z is None else split.shared(each) for each in (split.training, split.validation))
        learner = Learner(network, config, labels, rows, np.random.default_rng(config.seed))
        super().__init__(learner, matrix, rows, held_out, math.ceil(len(held_out) / config.batch_size), observer)
        self.optimiser, self.z, self.users = learner.optimiser(), z, split.users

    def keep_best(self) -> None:
        """Train, and leave the network at its best, which may be as it was given."""
        start, clicked = self._logits(self.learner.best, self.held_out), self.learner.clicked[self.held_out].numpy()
        self.loss_to_beat = log_losses(clicked, start.double().sigmoid().numpy()).mean()
        self.best_epoch.fill_(-1)
        self.fit()
        self.learner.network.eval().load_state_dict(self.learner.best.state_dict())

    def training_step(self, number: int) -> None:
        rows = self.rows[self.places[number]]
        self.learn(rows, torch.from_numpy(self.matrix[rows]), *([] if self.z is None else [self.z[self.users[rows]]]))
        if self.z is None:
            self.observer.progress(0, f"the publisher's own model, epoch {self.epoch + 1}")

    def validation_step(self, number: int) -> None:
        rows = self.held_out[number * self.config.batch_size : (number + 1) * self.config.batch_size]
        self.logits.append(self._logits(self.learner.average, rows))

    def on_train_epoch_end(self) -> None:
        _, stop = self.evaluate_epoch()
        name = f"epoch/{'alone' if self.z is None else 'last_fit'}_validation_loss"
        self.observer.metrics({name: self.curve[self.epoch, 0].item()}, int(self.epoch))
        self.end_epoch(stop)

    def _logits(self, network: nn.Module, rows: Rows) -> Tensor:
        return logits_of(network, self.matrix, rows, self.z, self.users[rows])
