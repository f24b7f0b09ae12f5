"""The paper's Table 3: the variants of DMCNet against boosted trees.

With no arguments, on the validation days of a simulated market. Given an offers log and a later one, on the later one.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.common import show
from liftworks.experiments.market import Market
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.models.dmcnet.training import TimeSplit, finish, fit
from liftworks.models.dmcnet.validation import Predictions, boosted_trees, tier_by_tier
from liftworks.tables import read_dataset

PAPER_VARIANTS = ("paper-no-lstm", "paper-no-attention", "paper")


def on_simulated_visits(shops: int) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        Market(shops=shops, seed=2).write(folder)
        split = TimeSplit.of(read_dataset(Path(folder)))
    training, test = (tier_by_tier(batch, split.encoder.spread, 0) for batch in (split.training, split.validation))
    started = time.monotonic()
    rows = {
        "boosted trees": _row(Predictions(test.visits.triggered.numpy(), boosted_trees(training, test, 0)), started)
    }
    for variant in (*PAPER_VARIANTS, "intent"):
        started, model = time.monotonic(), fit(split, split.config(variant))
        rows[variant] = _row(Predictions(test.visits.triggered.numpy(), model.triggers(test)), started)
    return {f"{name} (simulated)": row for name, row in rows.items()}


def on_offers(earlier: Path, later: Path) -> dict[str, dict[str, float]]:
    dataset = read_dataset(earlier)
    split, context = TimeSplit.of(dataset), Context.of(dataset)
    held_out = replace(dataset, offers=read_dataset(later).offers)
    training, test = (split.encoder.encode(exposure_log_of(each), context) for each in (dataset, held_out))
    started = time.monotonic()
    rows = {
        "boosted trees": _row(Predictions(test.visits.triggered.numpy(), boosted_trees(training, test, 0)), started)
    }
    for variant in PAPER_VARIANTS:
        started, model = time.monotonic(), finish(fit(split, split.config(variant)), dataset)
        rows[variant] = _row(Predictions(test.visits.triggered.numpy(), model.triggers(test)), started)
    return rows


def _row(predictions: Predictions, started: float) -> dict[str, float]:
    return predictions.metrics() | {"seconds": round(time.monotonic() - started)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offers", type=Path, nargs=2, metavar=("EARLIER", "LATER"))
    parser.add_argument("--shops", type=int, default=30)
    options = parser.parse_args()
    show(on_offers(*options.offers) if options.offers else on_simulated_visits(options.shops))
