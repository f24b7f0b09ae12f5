"""The publisher's learning that needs no peer: small steps over the rows in hand, with bagging PU learning."""

import copy
import math
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.networks import FederatedNetwork, PublisherOnlyNetwork
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows
from liftworks.models.feddnn.wide import WideModel, regress

SMALL_BATCH = 256  # rows, or more where it would hold few clicks
MIN_CLICKS = 8
MIN_STEPS = 16  # of an epoch; a tiny table is passed over several times
MIN_BAG_SHARE = 0.5
DIRECT_PACE = 50  # for the few weights of z itself, which must grow from zero within an epoch

Network = TypeVar("Network", PublisherOnlyNetwork, FederatedNetwork)


class Labels(NamedTuple):
    """The clicks to learn from, with the regression on them, and its `corrections` for the rows that it has seen."""

    clicked: NDArray[np.bool_]
    wide: WideModel
    variance: float
    corrections: Tensor

    @classmethod
    def of(cls, clicked: NDArray[np.bool_], encoder: Encoder, matrix: RowFile, rows: Rows, seed: int) -> "Labels":
        wide = WideModel(encoder)
        return cls(clicked, wide, *regress(wide, matrix, clicked, rows, seed))

    def start(self, network: Network) -> Network:
        """A new network then gives the regression's logits."""
        network.wide.load_state_dict(self.wide.state_dict())
        for parameter in network.heads.parameters():
            nn.init.zeros_(parameter)
        return network


class Learner(nn.Module):
    """A network, the running average of its weights, and the best such average so far.

    With positive labels only, each head has a bag: every click, and a sample of the unlabelled rows (Mordelet and
    Vert, 2014). The bags are weights in the loss, since batches made of them would give the clicks away.
    """

    steps: Tensor

    def __init__(
        self,
        network: PublisherOnlyNetwork | FederatedNetwork,
        config: Config,
        labels: Labels,
        rows: Rows,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        clicked, self.corrections = labels.clicked, labels.corrections
        self.config, self.clicked, self.rows, self.rng = config, torch.from_numpy(clicked), len(rows), rng
        self.click_rate = rate = float(clicked[rows].sum() + 0.5) / (len(rows) + 1)
        self.small_batch = min(max(SMALL_BATCH, round(MIN_CLICKS / rate)), config.batch_size)
        self.passes = math.ceil(MIN_STEPS / max(1, len(rows) // self.small_batch))
        self.memory = max(1, config.averaging * self.passes * max(1, len(rows) // self.small_batch))

        self.bag_share = min(1, max(rate / (1 - rate), MIN_BAG_SHARE)) if config.positive_only else 1
        draws = rng.integers(256, size=(len(clicked), network.heads.out_features), dtype=np.uint8)
        self.in_bag = torch.from_numpy((draws < 256 * self.bag_share) | clicked[:, None])

        self.network = network
        self.average, self.best = (copy.deepcopy(network).requires_grad_(False) for _ in range(2))
        self.register_buffer("steps", torch.tensor(0))

    def train(self, mode: bool = True) -> "Learner":
        super().train(False)
        self.network.train(mode)  # the averages never drop out
        return self

    def optimiser(self) -> torch.optim.Optimizer:
        """Categories have a Gaussian prior, which holds back those that few rows speak for."""
        network, rate = self.network, self.config.learning_rate
        shrinkage = self.config.shrinkage / self.rows
        groups: list[dict[str, object]] = [
            {"params": [*network.top.parameters(), *network.heads.parameters()]},
            {"params": [*network.bottom.hidden.parameters(), *network.bottom.output.parameters()]},
            {"params": [*network.bottom.tables.parameters()], "weight_decay": shrinkage},
        ]
        if isinstance(network, FederatedNetwork):
            groups.append({"params": [network.direct], "lr": DIRECT_PACE * rate / len(network.direct)})
        return torch.optim.Adam(groups, rate, fused=True)

    def loss(self, logits: Tensor, rows: Rows) -> Tensor:
        """A value a row. The offset undoes the bags' sampling, so that every head answers for the whole table."""
        targets = self.clicked[rows, None].float().expand_as(logits)
        each = binary_cross_entropy_with_logits(
            logits + self.corrections[rows, None] - math.log(self.bag_share), targets, reduction="none"
        )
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
