"""A model against the days that came after it: its losses there, what it expected, and how the data has drifted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from liftworks.models.dmcnet.batch import NO_ORDER, PLAIN_ORDER, Batch, Outcomes
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.models.dmcnet.model import SCORED_PER_BATCH, DMCNet
from liftworks.tables import Dataset
from liftworks.tables.market.spells import spells
from liftworks.tiers import Reward

BASKET_WEIGHT = 4.0  # as if baskets within one outcome were gamma with this shape
REFERENCE = pd.Timedelta(weeks=8)
MIN_VISITS = 100
SHIFTED = 0.1  # the customary level at which a population stability index is worth a look


class Review(NamedTuple):
    """One row a visit or offer, in an order that depends on the data alone."""

    losses: np.ndarray
    groups: np.ndarray  # a shop's day, whose rows rise and fall together
    totals: pd.DataFrame  # `predicted` and `realised`, by measure


@torch.no_grad()
def review(model: DMCNet, dataset: Dataset, after: pd.Timestamp) -> Review:
    """Losses are proper scores that every variant can be given: of the outcome, and of its expected basket."""
    shown = exposure_log_of(dataset, after)
    batch = model.encoder.encode(shown, Context.of(dataset))
    groups = shown.rows.groupby(["shop_id", "date"]).ngroup().to_numpy()
    if dataset.visits is None:
        scores, triggered = model.triggers(batch), batch.visits.triggered.numpy()
        losses = -np.log(np.where(triggered == 1, scores, 1 - scores).clip(1e-7))
        return Review(losses, groups, _totals({"offers triggered": (scores.sum(), triggered.sum())}))

    chances, baskets = _predicted(model, batch, dataset.orders_only)
    outcome, basket = batch.outcomes()[:, None], batch.visits.basket.nan_to_num()
    expected = baskets.gather(1, outcome)[:, 0].clamp(min=1)
    ratio = (basket / expected).clamp(0.05, 20)  # so that one odd order cannot decide
    missed = (ratio - 1 - ratio.log()) * (outcome[:, 0] != NO_ORDER)
    losses = -chances.gather(1, outcome)[:, 0].clamp(min=1e-7).log() + BASKET_WEIGHT * missed
    return Review(
        losses.double().numpy(), groups, _money_totals(batch, Outcomes(chances, baskets), dataset.orders_only)
    )


class LiftForecastCheck(NamedTuple):
    """What the menus shown since a model's last day were to add to net GMV a visit, and what they did add."""

    promised: float
    realised: float
    margin: float  # of error of the latter, at 95%
    controlled: bool  # whether it is measured against visits of the same days that saw no new menu


@torch.no_grad()
def check_lift_forecast(model: DMCNet, dataset: Dataset, after: pd.Timestamp) -> LiftForecastCheck | None:
    """None if too few visits saw another menu than their shop had on that day."""
    if dataset.visits is None:
        return None
    shown, context = exposure_log_of(dataset, after), Context.of(dataset)
    old = spells(dataset.campaigns, dataset.shop_ids, after, after).set_index("shop_id")["menu"]
    unchanged = shown._replace(exposures=shown.exposures.assign(menu=shown.exposures["shop_id"].map(old)))
    changed = (shown.exposures["menu"] != unchanged.exposures["menu"]).to_numpy()[shown.rows["exposure"]]
    if changed.sum() < MIN_VISITS:
        return None
    batches = [model.encoder.encode(each, context) for each in (shown, unchanged)]
    new, old = (_expected_net(_predicted(model, batch, dataset.orders_only), batch) for batch in batches)
    paid = _paid(batches[0])
    net = (batches[0].visits.basket.nan_to_num() - paid).numpy()

    def against_the_old(rows: np.ndarray) -> tuple[float, float]:
        ratio = net[rows].sum() / old[rows].sum()
        return ratio, np.linalg.norm(net[rows] - ratio * old[rows]) / net[rows].sum()

    controlled = bool((~changed).sum() >= MIN_VISITS)
    (ratio, error), (usual, usual_error) = against_the_old(changed), against_the_old(~changed) if controlled else (1, 0)
    return LiftForecastCheck(
        new[changed].sum() / old[changed].sum() - 1, ratio / usual - 1, 1.96 * np.hypot(error, usual_error), controlled
    )


def drift(dataset: Dataset, after: pd.Timestamp) -> pd.DataFrame:
    """The days since `after` beside the eight weeks up to it: `before`, `since` and `shifted`, by measure."""
    log = dataset.log
    before, since = log[log["date"].between(after - REFERENCE, after, "right")], log[log["date"] > after]
    if before.empty or since.empty:
        return pd.DataFrame(columns=["before", "since", "shifted"])
    amount = "threshold" if dataset.visits is None else "basket"

    def levels(rows: pd.DataFrame) -> dict[str, float]:
        responded = rows["triggered"] if dataset.visits is None else rows["basket"].notna()
        return {
            "rows a day": len(rows) / ((rows["date"].max() - rows["date"].min()).days + 1),
            "share triggered" if dataset.visits is None else "share that ordered": responded.mean(),
            f"median {amount}": rows[amount].astype(float).median() / 100,
        }

    table = pd.DataFrame({"before": levels(before), "since": levels(since)})
    table["shifted"] = (table["since"] / table["before"] - 1).abs() > SHIFTED
    departures = {
        f"stability index of {amount}s": _stability_index(
            *(rows[amount].dropna().to_numpy(float) for rows in (before, since))
        ),
        "share of rows at new shops": 1 - since["shop_id"].isin(before["shop_id"].unique()).mean(),
    }
    for name, value in departures.items():
        table.loc[name] = [0.0, value, bool(value > SHIFTED)]
    return table


def _predicted(model: DMCNet, batch: Batch, orders_only: bool) -> Outcomes:
    rows = torch.arange(len(batch.visits.exposure)).split(SCORED_PER_BATCH)
    chances, baskets = map(torch.cat, zip(*(model.network(batch.of_visits(some)) for some in rows), strict=True))
    if orders_only:
        chances[:, NO_ORDER] = 0
        chances /= chances.sum(1, keepdim=True)
    return Outcomes(chances, baskets)


def _discounts(batch: Batch, baskets: torch.Tensor) -> torch.Tensor:
    """In cents, for each visit and outcome, given the basket of each."""
    rewards = Reward(*(part[batch.visits.exposure] for part in batch.exposures.tiers.rewards))
    return torch.nn.functional.pad(rewards.on(baskets[:, -rewards.rate.shape[1] :]), (2, 0)).double()


def _paid(batch: Batch) -> torch.Tensor:
    baskets = batch.visits.basket.nan_to_num()[:, None]
    return _discounts(batch, baskets).gather(1, batch.outcomes()[:, None])[:, 0]


def _expected_net(predicted: Outcomes, batch: Batch) -> np.ndarray:
    return (predicted.chances * (predicted.baskets - _discounts(batch, predicted.baskets))).sum(1).numpy()


def _stability_index(before: np.ndarray, since: np.ndarray) -> float:
    if not len(before) or not len(since):
        return np.nan
    edges = np.unique(np.quantile(before, np.linspace(0.1, 0.9, 9)))
    counts = (np.bincount(np.digitize(values, edges), minlength=len(edges) + 1) + 0.5 for values in (before, since))
    old, new = (count / count.sum() for count in counts)
    return float(((new - old) * np.log(new / old)).sum())


def _money_totals(batch: Batch, predicted: Outcomes, orders_only: bool) -> pd.DataFrame:
    happened = torch.zeros_like(predicted.chances).scatter_(1, batch.outcomes()[:, None], 1.0)
    chances = predicted.chances.double(), happened.double()
    gross = (chances[0] * predicted.baskets).sum() / 100, batch.visits.basket.double().nansum() / 100
    costs = [(chances[0] * _discounts(batch, predicted.baskets)).sum() / 100, _paid(batch).sum() / 100]
    totals = {
        "orders": [chance[:, PLAIN_ORDER:].sum() for chance in chances],
        "net GMV": [total - cost for total, cost in zip(gross, costs, strict=True)],
        "discount cost": costs,
    }
    return _totals(totals).drop(index=["orders"] if orders_only else [])


def _totals(pairs: dict) -> pd.DataFrame:
    rows = {name: list(map(float, pair)) for name, pair in pairs.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["predicted", "realised"])
