"""The likelihood of a log: how many orders each exposure took, and where on its grid their baskets fell.

Shapes: S exposures, G places on the grid, D columns of the terms.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import Batch, Exposures
from liftworks.models.dmcnet.bunching import EXPLAINED_WITHIN, REACH
from liftworks.models.dmcnet.intent.baskets import BasketGrid, intended
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.intent.priors import TermValues
from liftworks.models.dmcnet.intent.response import OVERSHOOTS
from liftworks.models.dmcnet.intent.transitions import Transitions, ordering_link

CUTS = (0.7, 0.82, 0.92, *OVERSHOOTS)
EXPOSURES_PER_BATCH = 1024
STRAY = 2e-5  # the share of baskets left for what nothing explains, so that a few odd ones cannot bend the fit
WEEKS_PER_BLOCK = 5  # a shop's orders are taken to rise and fall together over about this long


class Dispersion(NamedTuple):
    """How much noisier the log is than chance alone would make it. It then counts for that much less."""

    baskets: float = 1.0  # a factor on the variance of the orders in a bin
    orders: float = 0.0  # the variance of the log of an exposure's orders, beyond chance


class Prediction(NamedTuple):
    shares: Tensor  # (S, G), of an exposure's orders
    link: Tensor  # (S,): the log odds that a visit orders or, in a log of orders alone, the log of their number


class Chunk(NamedTuple):
    """Exposures with the same number of tiers, and what came of them."""

    rows: Tensor  # their positions in the log's batch
    exposures: Exposures
    grid: BasketGrid
    counts: Tensor  # (S, G)
    orders: Tensor  # (S,), with those of no value, which are on no grid
    visits: Tensor | None  # (S,); None in a log of orders alone
    distorted: Tensor  # (S, G): the places around a bunch that no campaign explains
    places: Tensor  # for each order in `counts`: its row among the batch's visits, its exposure here, and its place

    def predict(self, values: Tensor) -> Prediction:
        terms = TermValues(values)
        rate = 0.0 if self.visits is None else terms["order_rate"].detach().sigmoid()
        if self.grid.shown.any():
            flows = Transitions.of(terms, self.grid, rate)
            growth = sum(flows.top_ups, flows.stays + flows.trims).sum(1, keepdim=True)
            link = ordering_link(terms, growth, rate)[:, 0]
            shares = nn.functional.normalize(flows.apparent(terms, self.grid).observed(terms, self.grid), p=1)
        else:
            link, shares = terms["order_rate"][:, 0], intended(terms, self.grid)
        if self.visits is None:
            link = link + self.exposures.usual_orders.log()
        shares = shares + STRAY * self.grid.log_weights.softmax(1) + 1e-12
        if self.distorted.any():  # of those places, only the total is explained
            seen = (self.counts + 1e-3) * self.distorted
            total = (shares * self.distorted).sum(1, keepdim=True)
            shares = torch.where(self.distorted, total * seen / seen.sum(1, keepdim=True).clamp(min=1e-9), shares)
        return Prediction(shares, link)

    def moments(self, link: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the chance variance of each exposure's orders."""
        if self.visits is None:
            return link.exp(), link.exp()
        return self.visits * link.sigmoid(), self.visits * link.sigmoid() * (-link).sigmoid()

    def loss(self, prediction: Prediction, basket_weight: float, order_weights: Tensor) -> Tensor:
        link = prediction.link.double()
        partition = link.exp() if self.visits is None else self.visits * nn.functional.softplus(link)
        baskets = (self.counts * prediction.shares.log()).sum(dtype=torch.double)
        return order_weights.double() @ (partition - self.orders * link) - basket_weight * baskets


def chunks_of(data: Batch, network: IntentNetwork, cuts: tuple[float, ...] = CUTS) -> Iterator[Chunk]:
    tiers = data.exposures.shown.sum(1)
    first_visits = torch.searchsorted(data.visits.exposure, torch.arange(len(tiers)))
    for count in tiers.unique().tolist():
        for rows in (tiers == count).nonzero()[:, 0].split(EXPOSURES_PER_BATCH):
            exposures, visits = data.of_exposures(rows)
            exposures = exposures._replace(
                **{name: x[:, : max(count, 1)] for name, x in exposures.tiers._asdict().items()}
            )
            grid, orders = network.grid(exposures, cuts if count else (1.0,)), (visits.basket > 0).nonzero()[:, 0]
            exposure = visits.exposure[orders]
            places = _places(grid, exposure, visits.basket[orders] / exposures.scale[exposure])
            counts = torch.zeros_like(grid.amounts).index_put_((exposure, places), torch.ones(len(places)), True)
            sources = first_visits[rows][exposure] + orders - torch.searchsorted(visits.exposure, exposure)
            yield Chunk(
                rows,
                exposures,
                grid,
                counts,
                visits.exposure[visits.basket.isfinite()].bincount(minlength=len(rows)).float(),
                None if network.orders_only else visits.exposure.bincount(minlength=len(rows)).float(),
                _distorted(grid, network.bunches[exposures.shop] / exposures.scale[:, None]),
                torch.stack([sources, exposure, places]),
            )


def dispersion_of(chunks: list[Chunk], predictions: list[Prediction]) -> Dispersion:
    """By Pearson's residuals, summed over a shop's weeks so that an error which lasts is not counted as many."""
    squares, cells, residuals = 0.0, 0, []
    for chunk, (shares, link) in zip(chunks, predictions, strict=True):
        exposures = chunk.exposures
        _, alike = torch.column_stack([exposures.shop, exposures.thresholds]).unique(dim=0, return_inverse=True)
        seen, expected = (
            torch.zeros_like(shares).index_add(0, alike, counts)
            for counts in (chunk.counts, shares * chunk.counts.sum(1, keepdim=True))
        )
        enough = expected >= 3
        squares, cells = (
            squares + float(((seen - expected).square() / expected)[enough].sum()),
            cells + int(enough.sum()),
        )
        mean, variance = chunk.moments(link)
        residuals.append(
            torch.stack([exposures.shop, exposures.week // WEEKS_PER_BLOCK, chunk.orders - mean, variance], 1)
        )

    table = pd.DataFrame(torch.cat(residuals).double().numpy(), columns=["shop", "block", "excess", "variance"])
    blocks = table.assign(squared=table["variance"] ** 2).groupby(["shop", "block"]).sum()
    free = 1 - table["shop"].nunique() / (len(blocks) + 1)  # each shop's own level takes up one of its blocks
    beyond = (blocks["excess"] ** 2 / free - blocks["variance"]).sum() / blocks["squared"].sum()
    return Dispersion(max(1.0, (squares + 10) / (cells + 10)), float(np.clip(beyond, 0, 4)))


def _distorted(grid: BasketGrid, bunches: Tensor) -> Tensor:
    explained = ((grid.thresholds[:, None] / bunches[..., None]).log().abs() < np.log(EXPLAINED_WITHIN)).any(-1)
    ratios = grid.amounts[:, None] / bunches[..., None]
    return ((ratios > REACH[0]) & (ratios < REACH[1]) & ~explained[..., None]).any(1)


def _places(grid: BasketGrid, exposure: Tensor, amounts: Tensor) -> Tensor:
    """A basket exactly on a threshold is above it, whatever the rounding of their logs."""
    places = []
    for rows in torch.arange(len(exposure)).split(16_384):
        amount, own = amounts[rows, None], exposure[rows]
        edges = grid.edges[own]
        sizes = (amount.log() + 1e-6).clamp(edges[:, :1] + 1e-5, edges[:, -1:] - 1e-5)
        fixed = (grid.amounts[own] == amount) & (grid.log_weights[own] > -20) & (grid.widths[own] == 0)
        places.append(torch.where(fixed.any(1), fixed.byte().argmax(1), (edges[:, 1:-1] <= sizes).sum(1)))
    return torch.cat(places)
