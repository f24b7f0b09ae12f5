"""Menus against the truth, in simulated markets of every behaviour. The settings are the same in all of them."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.common import against_the_truth, show
from liftworks.experiments.market import Market
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import train
from liftworks.tables import read_dataset

MARKETS = {
    "calculating": {"behaviour": "calculating"},
    "nearest": {"behaviour": "nearest"},
    "trimming": {"behaviour": "trimming"},
    "headline": {"behaviour": "headline"},
    "confounded": {"behaviour": "calculating", "confounded": True},
    "yen": {"behaviour": "trimming", "currency": 100},
    "orders-only": {"behaviour": "headline", "orders_only": True},
}


def measure(market: Market) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        market.write(folder)
        dataset = read_dataset(Path(folder))
    plan = recommend(train(dataset), dataset)
    chosen = {advice.shortlist.shop.id: advice.ranked[0].menu for advice in plan.advice}
    menus = {"current": market.current_menu, "chosen": chosen.get, "best": market.best_menu}
    truth = {name: {shop: market.true_week(shop, of(shop))[0] for shop in chosen} for name, of in menus.items()}
    return against_the_truth(plan.table(), pd.DataFrame(truth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MARKETS, default=list(MARKETS))
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    show({f"{name} (simulated)": measure(Market(seed=options.seed, **MARKETS[name])) for name in options.only})
