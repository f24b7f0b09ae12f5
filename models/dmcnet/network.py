"""What training, scoring and the search need from a variant of DMCNet."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from torch import Tensor, nn

from liftworks.models.dmcnet.batch import FIRST_TIER, Batch, Outcomes, Revenue, TierTensors

LogKind = Literal["visits", "orders", "offers"]

MIN_STEPS = 8  # of the optimiser in an epoch


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> Outcomes:
        """The chance and the expected basket of every outcome of each visit."""

    def triggers(self, batch: Batch) -> Tensor:
        """The chance that each visit triggers its target tier."""
        return self(batch).chances.gather(1, FIRST_TIER + batch.visits.target[:, None])[:, 0]

    @abstractmethod
    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[TierTensors], Revenue]:
        """A function that values menus at one shop, for these potential customers and their weights."""


class Trainable(Network):
    """What gradient descent needs too."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The batch's total loss, by its exposures' weights."""

    @abstractmethod
    def penalty(self) -> Tensor:
        """The negative log prior of the parameters, on the scale of the whole log's loss."""

    @abstractmethod
    def split(self, batch: Batch, shuffle: bool) -> list[Tensor]:
        """The rows of each minibatch of one epoch, for `minibatch`."""

    @abstractmethod
    def minibatch(self, batch: Batch, rows: Tensor) -> Batch: ...
