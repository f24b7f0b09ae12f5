"""What past campaigns earned against no campaign: the log's own orders, and the model's word on what caused them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from liftworks.menus.forecast import Row, assumptions
from liftworks.menus.forecast_figures import Figures, measures
from liftworks.models.dmcnet.batch import Batch, TierTensors
from liftworks.models.dmcnet.catchment import MAX_SAMPLE
from liftworks.models.dmcnet.exposures import ExposureLog
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.model import DMCNet
from liftworks.tables import Dataset
from liftworks.tables.market.campaign_arms import arm_spells, spells_seen
from liftworks.tiers import Menu, payout


def earned(model: DMCNet, dataset: Dataset, campaigns: pd.DataFrame, margins: Mapping[str, float]) -> list[Row]:
    """`campaigns` has a name, shop_id, start, end and menu for each stretch of days. One with no visit is left out."""
    arms = arm_spells(dataset.campaign_arms, dataset.first_day, dataset.last_day)
    visits = dataset.log[spells_seen(arms, dataset.log) < 0]  # the others saw a trial's menu in its place
    dates, baskets = visits["date"].to_numpy(), visits["basket"].to_numpy(float, na_value=np.nan)
    of_shop, seen = visits.groupby("shop_id").indices, []
    for shop_id, start, end in campaigns[["shop_id", "start", "end"]].itertuples(index=False):
        own = of_shop.get(shop_id, np.zeros(0, int))
        seen.append(own[(start <= dates[own]) & (dates[own] <= end)])
    campaigns, seen = campaigns.loc[[len(own) > 0 for own in seen]], [own for own in seen if len(own)]
    if not seen:
        return []

    # Each is valued in its middle week, for a sample of its own visitors.
    samples = [own[:: len(own) // MAX_SAMPLE + 1] for own in seen]
    sampled = visits.iloc[np.concatenate(samples)].assign(exposure=np.repeat(range(len(seen)), list(map(len, samples))))
    middles = campaigns["start"] + (campaigns["end"] - campaigns["start"]) / 2
    exposures = campaigns.assign(date=middles, weeks=1.0).reset_index(drop=True)
    audiences = model.encoder.encode(ExposureLog(exposures, sampled), Context.of(dataset))

    rows, evidence = [], model.card.evidence
    for i, (each, own) in enumerate(zip(campaigns.itertuples(), seen, strict=True)):
        orders, margin = baskets[own][~np.isnan(baskets[own])], margins[each.shop_id]
        added = len(orders) * _added_per_order(model, audiences.of_exposures(torch.tensor([i])), each.menu)
        paid, label = float(payout(each.menu, orders).sum()), evidence.label(each.shop_id)
        marks = assumptions(each.menu, label, evidence.kinds)
        # Nobody saw which orders the campaign won. Their number varies as a count does, at most a basket at a time.
        luck = abs(added[0]) * np.square(orders).sum() / max(orders.sum(), 1)
        changes, rivals = np.split(measures(added, paid, margin), [len(added) - model.rivals])
        figures = Figures(
            measures(orders.sum(), paid, margin),
            changes,
            measures(0.0, paid, margin) if marks else None,
            label == "assumed",
            luck * np.square(measures(1.0, 0.0, margin)),
            counted=True,
            rivals=rivals,
        )
        days = each.start.date(), each.end.date()
        rows.append(Row("past", each.name, each.shop_id, each.menu, figures, marks, 0.0, label, margin, *days))
    return rows


@torch.inference_mode()
def _added_per_order(model: DMCNet, audience: Batch, menu: Menu) -> np.ndarray:
    """The baskets that the menu added, for each order taken under it: the estimate, and by each draw and rival."""
    network, tiers = model.network, TierTensors.of([(), menu])
    if isinstance(network, IntentNetwork):
        orders, gross, _ = network.drawn_at_shop(audience.exposures, torch.eye(len(network.deviations)))(tiers)
    else:
        weights = torch.ones(len(audience.visits.exposure))
        revenues = [each.at_shop(audience, weights)(tiers) for each in (network, *model.replicas)]
        orders, gross, _ = map(torch.stack, zip(*revenues, strict=True))
    return ((gross[:, 1] - gross[:, 0]) / orders[:, 1]).double().numpy()
