"""The publisher's learning that needs no peer: small steps over the rows in hand, with bagging PU learning."""

import copy
import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.networks import Alone, Joint
from liftworks.models.feddnn.split import Rows

SMALL_BATCH = 256  # rows, or more where it would hold few clicks
LEAST_CLICKS = 8
LEAST_STEPS = 16  # of an epoch; a tiny table is passed over several times
LEAST_BAG_SHARE = 0.5
TRAINED_BOTTOM_PACE = 0.25  # a bottom network that has seen the rows before would soon learn them by heart


class Learner(nn.Module):
    """A network, the running average of its weights, and the best such average so far.

    With positive labels only, each head has a bag: every click, and a sample of the unlabelled rows (Mordelet and
    Vert, 2014). The bags are weights in the loss, since batches made of them would give the clicks away.
    """

    steps: Tensor

    def __init__(
        self, network: Alone | Joint, config: Config, clicked: NDArray[np.bool_], rows: Rows, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.config, self.clicked, self.rows, self.rng = config, torch.from_numpy(clicked), len(rows), rng
        self.click_rate = rate = float(clicked[rows].mean())
        self.small_batch = min(max(SMALL_BATCH, round(LEAST_CLICKS / rate)), config.batch_size)
        self.passes = math.ceil(LEAST_STEPS / max(1, len(rows) // self.small_batch))
        self.memory = max(1, config.averaging * self.passes * max(1, len(rows) // self.small_batch))

        self.bag_share = min(1, max(rate / (1 - rate), LEAST_BAG_SHARE)) if config.positive_only else 1
        draws = rng.integers(256, size=(len(clicked), network.heads.out_features), dtype=np.uint8)
        self.in_bag = torch.from_numpy((draws < 256 * self.bag_share) | clicked[:, None])

        nn.init.constant_(network.heads.bias, math.log(rate / (1 - rate)))
        self.network = network
        self.average, self.best = (copy.deepcopy(network).requires_grad_(False) for _ in range(2))
        self.register_buffer("steps", torch.tensor(0))

    def train(self, mode: bool = True) -> "Learner":
        super().train(False)
        self.network.train(mode)  # the averages never drop out
        return self

    def start_from(self, alone: Alone) -> None:
        """Take the bottom network that learned from all the publisher's rows, of which few may be shared."""
        for network in (self.network, self.average):
            network.bottom.load_state_dict(alone.bottom.state_dict())

    def optimiser(self, bottom_is_trained: bool = False) -> torch.optim.Optimizer:
        """Categories have a Gaussian prior, which holds back those that few rows speak for."""
        network, rate = self.network, self.config.learning_rate
        bottom_rate = rate * (TRAINED_BOTTOM_PACE if bottom_is_trained else 1)
        shrinkage = self.config.shrinkage / self.rows
        groups: list[dict[str, object]] = [
            {"params": [*network.top.parameters(), *network.heads.parameters()]},
            {"params": [*network.bottom.hidden.parameters(), *network.bottom.output.parameters()], "lr": bottom_rate},
            {"params": [*network.bottom.tables.parameters()], "lr": bottom_rate, "weight_decay": shrinkage},
        ]
        return torch.optim.Adam(groups, rate, fused=True)

    def loss(self, logits: Tensor, rows: Rows) -> Tensor:
        """A value a row. The offset undoes the bags' sampling, so that every head answers for the whole table."""
        targets = self.clicked[rows, None].float().expand_as(logits)
        each = binary_cross_entropy_with_logits(logits - math.log(self.bag_share), targets, reduction="none")
        return (each * self.in_bag[rows]).mean(1)

    def small_batches(self, count: int) -> list[Rows]:
        """Positions among `count` rows in hand."""
        parts = max(1, count // self.small_batch)
        return [part for _ in range(self.passes) for part in np.array_split(self.rng.permutation(count), parts)]

    @torch.no_grad()
    def follow(self) -> None:
        """Move the average after a step. It forgets the first, wild steps quickly."""
        self.steps += 1
        weight = max(1 / self.memory, 3 / (int(self.steps) + 2))
        for average, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
            average.lerp_(current, weight)
