"""Fits an intent network's effects to a log, and draws what follows from them."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from liftworks.menus.shop import FIT_RATIOS
from liftworks.models.dmcnet.batch import Batch, TierTensors
from liftworks.models.dmcnet.bunching import MAX_BUNCHES
from liftworks.models.dmcnet.features import Encoder
from liftworks.models.dmcnet.fitting import OnEpoch, find_mode
from liftworks.models.dmcnet.intent.baskets import intended
from liftworks.models.dmcnet.intent.carryover import carryover_of
from liftworks.models.dmcnet.intent.likelihood import Chunk, chunks_of
from liftworks.models.dmcnet.intent.network import NUDGE, IntentNetwork
from liftworks.models.dmcnet.intent.posterior import Posterior, stated_scales
from liftworks.models.dmcnet.intent.priors import COLUMNS, TermValues
from liftworks.models.dmcnet.intent.profiles import profiles_of
from liftworks.models.dmcnet.intent.response import OVERSHOOTS, as_perceived, respond
from liftworks.models.dmcnet.intent.rivals import rivals_of
from liftworks.models.dmcnet.intent.transitions import Transitions
from liftworks.models.dmcnet.model import ModelCard

# A log has shown the response if it leaves this much doubt, as a standard deviation, on the share of baskets within 30%
# below a usual tier that it would move. The prior leaves twice as much.
MAX_UNCERTAINTY = 0.09
USUAL_THRESHOLD, USUAL_RATE = 1.2, 0.1  # in typical baskets


def fit_posterior(
    card: ModelCard, encoder: Encoder, data: Batch, on_epoch: OnEpoch, start: IntentNetwork | None = None
) -> IntentNetwork:
    """A network with the posterior of this log. `start` is one of its earlier days, to go on from."""
    config, bunches = card.config, torch.full((encoder.size("shop"), MAX_BUNCHES), torch.inf)
    for slot, shop_id in enumerate(encoder.vocabularies["shop"], 1):
        for number, (amount, _) in enumerate(card.evidence.bunches.get(shop_id, [])):
            bunches[slot, number] = amount
    profile = profiles_of(data, bunches, encoder.spread)
    prices = int(profile.prices.isfinite().sum(1).max())
    network = IntentNetwork(encoder, config, card.kind, prices, card.evidence.kinds)
    network.bunches = bunches
    network.spread, network.smooth_share = profile.spread, profile.smooth_share
    network.prices, network.price_widths = profile.prices[:, :prices].clone(), profile.price_widths[:, :prices].clone()
    network.scales = stated_scales(network.effects)
    if start is not None:
        network.customers.load_state_dict(start.customers.state_dict())
    if start is not None and start.mode.shape == network.mode.shape:
        network.mode, network.scales = start.mode.clone(), start.scales.clone()
    elif card.kind == "visits":
        network.mode[COLUMNS["order_rate"].start] = data.visits.basket.isfinite().float().mean().logit(eps=1e-4)

    chunks = list(chunks_of(data, network))
    posterior = Posterior(network.effects, chunks, network.mode, network.scales, config.seed)
    find_mode(posterior, config.steps, on_epoch)
    network.mode, network.scales = (torch.from_numpy(x).float() for x in (posterior.mode, posterior.scales))
    network.deviations = torch.from_numpy(posterior.deviations(config.draws)).float().contiguous()
    if start is not None:  # the model of the earlier days is only validated
        network.set_rivals(torch.from_numpy(rivals_of(posterior)).float())
    return network


@torch.no_grad()
def follow_customers(network: IntentNetwork, data: Batch, rows: pd.DataFrame, seed: int) -> None:
    """Measure the carryover. `rows` are the log's, in the order of `data`."""
    expected, added = torch.zeros(2, len(rows))
    for chunk in chunks_of(data, network):
        terms, flows = _transitions(network, chunk)
        amounts, observed = chunk.grid.amounts, flows.observed(terms, chunk.grid)
        adding = sum(
            landing * (top_ups.sum(1, keepdim=True) * amounts - (top_ups * amounts).sum(1, keepdim=True))
            for top_ups, landing in zip(flows.top_ups, flows.landings(terms, chunk.grid), strict=True)
        )
        visit, exposure, place = chunk.places
        scale = chunk.exposures.scale[exposure]
        expected[visit] = scale * ((observed * amounts).sum(1) / observed.sum(1))[exposure]
        added[visit] = scale * (adding / observed.clamp(min=1e-9))[exposure, place]

    exposure = data.visits.exposure
    columns = {"shop": data.exposures.shop[exposure], "scale": data.exposures.scale[exposure], "exposure": exposure}
    columns |= {"basket": data.visits.basket, "expected": expected, "added": added}
    orders = pd.DataFrame({name: column.numpy() for name, column in columns.items()})
    orders = orders.assign(customer=rows["customer_id"].array, day=rows["date"].array)
    share, error = carryover_of(orders[orders["expected"] > 0])
    draws = share + error * np.random.default_rng([seed, 1]).standard_normal(len(network.deviations))
    network.carryover = torch.tensor([share, *draws], dtype=torch.float)


@torch.no_grad()
def compare_near_thresholds(network: IntentNetwork, data: Batch) -> None:
    """Add up the orders around every threshold that each shop has shown, for the report's chart of the fit."""
    network.fit.zero_()
    for chunk in chunks_of(data, network, tuple({*FIT_RATIOS, *OVERSHOOTS})):
        grid, (terms, flows) = chunk.grid, _transitions(network, chunk)
        observed = flows.observed(terms, grid)
        total = chunk.counts.sum(1, keepdim=True) / observed.sum(1, keepdim=True)
        orders = torch.stack([chunk.counts, total * observed, total * flows.natural], 1)
        for thresholds, shown in zip(grid.thresholds.T, grid.shown.T, strict=True):
            bins = torch.bucketize(grid.amounts / thresholds[:, None], torch.tensor(FIT_RATIOS), right=True)
            inside = torch.nn.functional.one_hot(bins, len(FIT_RATIOS) + 1)[..., 1:-1] * shown[:, None, None]
            network.fit.index_add_(0, chunk.exposures.shop, orders @ inside.float())


@torch.no_grad()
def shows_response(network: IntentNetwork, data: Batch) -> bool:
    """Whether the log has settled most of the prior's doubt on how many customers top up, at the shops with menus."""
    rows = data.exposures.shown.any(1).nonzero()[:, 0]
    exposures = data.exposures.take(rows[torch.linspace(0, len(rows) - 1, 32).long()])
    thresholds = USUAL_THRESHOLD * exposures.scale[:, None]
    tiers = TierTensors.amounts_off(thresholds, USUAL_RATE * thresholds)
    # Of the log's commonest kind, since another's response would also hang on how the two are valued.
    tiers = tiers._replace(kinds=tiers.kinds + data.exposures.kinds[data.exposures.shown].mode().values)
    grid = network.grid(exposures._replace(**tiers._asdict()))
    terms = TermValues(network.values(exposures, network.mode + NUDGE * network.deviations))
    near = intended(terms, grid) * (grid.amounts > 0.7 * grid.thresholds) * (grid.reached == 0)
    moved = (respond(terms, as_perceived(terms, grid)).top_ups[0] * near).sum((1, 2)) / near.sum((1, 2)).clamp(min=1e-9)
    return bool(moved.std() / NUDGE < MAX_UNCERTAINTY)


def _transitions(network: IntentNetwork, chunk: Chunk) -> tuple[TermValues, Transitions]:
    terms = TermValues(network.values(chunk.exposures, network.mode))
    rate: Tensor | float = 0.0 if network.orders_only else terms["order_rate"].sigmoid()
    return terms, Transitions.of(terms, chunk.grid, rate)
