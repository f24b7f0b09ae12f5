"""How well a model tells which tiers get triggered, on days that it has not seen."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

from liftworks.models.dmcnet.batch import FIRST_TIER, Batch, TierTensors
from liftworks.models.dmcnet.model import DMCNet

MAX_ROWS = 400_000  # of pairs of a visit and a tier; a sample of this size settles every figure here
CALIBRATION_BINS = 10


class Predictions(NamedTuple):
    triggered: np.ndarray
    chances: np.ndarray

    def reliability(self) -> pd.DataFrame:
        """Mean `predicted` and `observed` rates in bins of equal count."""
        order = np.argsort(self.chances, kind="stable")
        bins = np.array_split(order, min(CALIBRATION_BINS, len(order)))
        rates = [(self.chances[rows].mean(), self.triggered[rows].mean()) for rows in bins]
        return pd.DataFrame(rates, columns=["predicted", "observed"])

    def metrics(self) -> dict[str, float]:
        rates = self.reliability()
        return {
            "auc": float(roc_auc_score(self.triggered, self.chances)) if self.triggered.std() else np.nan,
            "log_loss": float(log_loss(self.triggered, self.chances.clip(1e-7, 1 - 1e-7), labels=[0, 1])),
            "calibration_error": float((rates["predicted"] - rates["observed"]).abs().mean()),
        }


def compare_with_trees(model: DMCNet, training: Batch, validation: Batch) -> dict[str, Predictions]:
    """The model, and boosted trees given the same inputs, on the validation days."""
    seed = model.card.config.seed
    if model.card.kind != "offers":
        training, validation = (tier_by_tier(batch, model.encoder.spread, seed) for batch in (training, validation))
    labels, triggered = training.visits.triggered.numpy(), validation.visits.triggered.numpy()
    predictions = {"DMCNet": Predictions(triggered, model.triggers(validation))}
    if min(labels.sum(), (1 - labels).sum()) >= 2:
        predictions["Boosted trees"] = Predictions(triggered, boosted_trees(training, validation, seed))
    return predictions


def boosted_trees(training: Batch, test: Batch, seed: int) -> np.ndarray:
    """The baseline's chance of a trigger for each row of `test`."""
    labels = training.visits.triggered.numpy()
    trees = HistGradientBoostingClassifier(learning_rate=0.05, max_iter=200, random_state=seed)
    return trees.fit(_tree_inputs(training), labels).predict_proba(_tree_inputs(test))[:, 1]


def tier_by_tier(batch: Batch, spread: float, seed: int) -> Batch:
    """A visits log as an offers log: one row for each tier that a visit saw.

    Where no tier was ever shown, each exposure gets a made-up threshold with no discount. The figures then test the
    distribution of baskets, which is all that such a log can teach.
    """
    random, exposures = torch.Generator().manual_seed(seed), batch.exposures
    if not exposures.shown[batch.visits.exposure].any():
        probes = exposures.scale[:, None] * (spread * torch.randn(len(exposures.scale), 1, generator=random)).exp()
        made_up = TierTensors.amounts_off(probes, 0 * probes)._asdict()
        batch = Batch(exposures._replace(**made_up), batch.visits)
    pairs = batch.exposures.shown[batch.visits.exposure].nonzero()
    visit, target = pairs[torch.randperm(len(pairs), generator=random)[:MAX_ROWS].sort().values].T
    triggered = batch.outcomes()[visit] == FIRST_TIER + target
    return Batch(batch.exposures, batch.visits.take(visit)._replace(target=target, triggered=triggered.float()))


def _tree_inputs(batch: Batch) -> np.ndarray:
    visits = batch.visits
    exposures = batch.exposures.take(visits.exposure)
    columns = [exposures.shop, exposures.city, exposures.category, exposures.scale, exposures.shown.sum(1)]
    for neighbour in (0, 1, 2):  # the tier below the target, the target, and the tier above
        slot = visits.target[:, None] + neighbour
        threshold, discount = (
            torch.nn.functional.pad(part, (1, 1)).gather(1, slot)[:, 0] for part in exposures.tiers[:2]
        )
        columns += [threshold, discount, threshold / exposures.scale, discount / threshold.clamp(min=1)]
    columns += [visits.age, visits.gender, visits.weekday, visits.history, visits.numbers, visits.words]
    return torch.column_stack(columns).numpy()
