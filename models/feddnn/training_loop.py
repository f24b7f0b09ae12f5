"""The Lightning loop that every training here shares. Two parties run it in step, each in its own process."""

import logging
import warnings

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

for name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(name).setLevel(logging.ERROR)


class TrainingLoop(lightning.LightningModule):
    """Batches are numbers, so that a run can begin in the middle of an epoch. All that changes is in the state dict."""

    epoch: Tensor
    batch: Tensor  # the next one
    ended: Tensor
    optimiser: torch.optim.Optimizer

    def __init__(self, epochs: int, batches: int, validation_batches: int) -> None:
        super().__init__()
        self.automatic_optimization = False  # the backward pass crosses the link
        self.epochs, self.batches, self.validation_batches = epochs, batches, validation_batches
        self.register_buffer("epoch", torch.tensor(0))
        self.register_buffer("batch", torch.tensor(0))
        self.register_buffer("ended", torch.tensor(False))

    def fit(self, *callbacks: lightning.Callback) -> None:
        if self.ended:
            return
        torch.set_flush_denormal(True)  # Adam's moments of idle units decay to such numbers, which are very slow
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on data loaders that are not used here
            lightning.Trainer(
                accelerator="cpu",  # the encryption takes most of the time, and no GPU helps it
                plugins=[LightningEnvironment()],  # one process, even inside a cluster's job
                max_epochs=self.epochs - int(self.epoch),
                callbacks=list(callbacks),
                reload_dataloaders_every_n_epochs=1,
                inference_mode=False,
                num_sanity_val_steps=0,
                logger=False,
                enable_checkpointing=False,  # Lightning's own are pickles, and know nothing of the peer's
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(self.train())

    def position(self) -> str:
        return f"after batch {self.batch} of epoch {self.epoch + 1}" if self.batch else f"after epoch {self.epoch}"

    def epochs_left(self) -> float:
        return 0 if self.ended else self.epochs - int(self.epoch) - int(self.batch) / self.batches

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimiser

    def train_dataloader(self) -> range:
        return range(int(self.batch), self.batches)

    def val_dataloader(self) -> range:
        return range(self.validation_batches)

    def descend(self, outputs: Tensor, gradients: Tensor | None = None) -> None:
        """One step of the optimiser, from a loss or from the gradients of some outputs."""
        optimiser = self.optimizers()
        assert not isinstance(optimiser, list)
        optimiser.zero_grad()
        self.manual_backward(outputs, gradients)
        optimiser.step()

    def end_epoch(self, stop: bool) -> None:
        self.epoch += 1
        self.batch.zero_()
        self.ended.fill_(stop or int(self.epoch) == self.epochs)
        self.trainer.should_stop = bool(self.ended)
