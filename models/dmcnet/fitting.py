"""The Lightning side of training: one run of the optimiser over one network."""

import copy
import logging
import math
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

from liftworks.models.dmcnet.batch import Batch
from liftworks.models.dmcnet.intent.posterior import Posterior
from liftworks.models.dmcnet.network import MIN_STEPS, Trainable

WARM_UP = 10  # steps

OnEpoch = Callable[[int, Mapping[str, float]], None]

for name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(name).setLevel(logging.ERROR)


class Minibatches:
    """One epoch. In training, a small log is passed over several times, or the optimiser would barely move."""

    def __init__(self, network: Trainable, data: Batch, shuffle: bool) -> None:
        self.network, self.data, self.shuffle = network, data, shuffle
        self.a_pass = len(network.split(data, shuffle=False))
        self.passes = math.ceil(MIN_STEPS / self.a_pass) if shuffle else 1

    def __len__(self) -> int:
        return self.passes * self.a_pass

    def __iter__(self) -> Iterator[Batch]:
        for _ in range(self.passes):
            yield from (self.network.minibatch(self.data, rows) for rows in self.network.split(self.data, self.shuffle))


class GradientTraining(lightning.LightningModule):
    """Minimises the network's loss plus its prior. Reported losses are per visit."""

    def __init__(self, network: Trainable, data: Batch, learning_rate: float, anneal: bool, on_epoch: OnEpoch) -> None:
        super().__init__()
        self.network, self.learning_rate, self.anneal, self.on_epoch = network, learning_rate, anneal, on_epoch
        self.visits, self.minibatches = len(data.visits.exposure), Minibatches(network, data, shuffle=True)
        self.losses: dict[str, list[tuple[float, int]]] = {}

    def training_step(self, batch: Batch) -> Tensor:
        loss = self._record("train_loss", batch)
        # Minibatches differ in visits, so each is scaled by their number and not by its own size.
        return (loss * self.minibatches.a_pass + self.network.penalty()) / self.visits

    def validation_step(self, batch: Batch) -> None:
        self._record("validation_loss", batch)

    def on_validation_epoch_end(self) -> None:
        self.log("validation_loss", self._mean("validation_loss"))

    def on_train_epoch_end(self) -> None:
        self.on_epoch(self.current_epoch, {name: self._mean(name) for name in self.losses})
        self.losses.clear()

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        optimiser = torch.optim.Adam(trained, self.learning_rate, betas=(0.9, 0.99), eps=1e-10, fused=True)
        steps = self.trainer.estimated_stepping_batches

        def pace(step: int) -> float:
            return min(1, (step + 1) / WARM_UP) * (1 - step / steps if self.anneal else 1)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, pace)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _record(self, name: str, batch: Batch) -> Tensor:
        loss = self.network.loss(batch)
        self.losses.setdefault(name, []).append((loss.item(), len(batch.visits.exposure)))
        return loss

    def _mean(self, name: str) -> float:
        losses, visits = zip(*self.losses[name], strict=True)
        return sum(losses) / max(sum(visits), 1)


class FisherScoring(lightning.LightningModule):
    """Fisher scoring. Each epoch is one step on the whole log, so it takes the place of an optimiser."""

    def __init__(self, posterior: Posterior, on_epoch: OnEpoch) -> None:
        super().__init__()
        self.posterior, self.on_epoch, self.automatic_optimization = posterior, on_epoch, False

    def training_step(self, _: int) -> None:
        self.on_epoch(self.current_epoch, {"train_loss": self.posterior.step()})
        self.trainer.should_stop = self.posterior.settled

    def configure_optimizers(self) -> None:
        return None


def find_mode(posterior: Posterior, steps: int, on_epoch: OnEpoch) -> None:
    """On the CPU, where the sparse solver runs."""
    with _trainer(steps, accelerator="cpu", enable_checkpointing=False) as trainer:
        trainer.fit(FisherScoring(posterior, on_epoch), [0])


def fit_with_early_stopping(
    network: Trainable,
    data: Batch,
    validation: Batch,
    epochs: int,
    patience: int,
    learning_rate: float,
    on_epoch: OnEpoch,
) -> None:
    """Train with early stopping, and leave the network at its best checkpoint."""
    module = GradientTraining(network, data, learning_rate, False, on_epoch)
    with tempfile.TemporaryDirectory(prefix="liftworks-checkpoints-") as folder:
        best = ModelCheckpoint(folder, monitor="validation_loss", save_weights_only=True)
        _run(module, validation, epochs, [best, EarlyStopping("validation_loss", patience=patience)])
        module.load_state_dict(torch.load(best.best_model_path, map_location="cpu", weights_only=True)["state_dict"])


def anneal(network: Trainable, data: Batch, epochs: int, learning_rate: float, on_epoch: OnEpoch) -> None:
    """Train while the learning rate falls to zero, which settles the noise of the last steps."""
    _run(GradientTraining(network, data, learning_rate, True, on_epoch), None, epochs, [])


def bootstrap(network: Trainable, data: Batch, epochs: int, learning_rate: float, on_epoch: OnEpoch) -> Trainable:
    """A copy refitted to a Bayesian bootstrap of exposures, since one shop's week shares more than the model knows."""
    replica = copy.deepcopy(network)
    weight = torch.empty_like(data.exposures.weight).exponential_()
    sample = Batch(data.exposures._replace(weight=weight / weight.mean()), data.visits)
    _run(GradientTraining(replica, sample, learning_rate, True, on_epoch), None, epochs, [])
    return replica


def _run(module: GradientTraining, validation: Batch | None, epochs: int, callbacks: list[lightning.Callback]) -> None:
    with _trainer(
        epochs,
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        callbacks=callbacks,
        gradient_clip_val=2.0,
        enable_checkpointing=validation is not None,
        limit_val_batches=0 if validation is None else None,
    ) as trainer:
        held_out = None if validation is None else Minibatches(module.network, validation, shuffle=False)
        trainer.fit(module.train(), module.minibatches, held_out)
    module.cpu().eval()


@contextmanager
def _trainer(epochs: int, **settings: Any) -> Iterator[lightning.Trainer]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on data loaders that are not used here
        yield lightning.Trainer(
            devices=1,
            plugins=[LightningEnvironment()],  # one process, even inside a cluster's job
            max_epochs=epochs,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **settings,
        )
