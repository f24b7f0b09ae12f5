"""Menus against the truth, in our simulated markets. The settings are the same in all of them."""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.common import show
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.menus.request import Request
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import train
from liftworks.tables import read_dataset
from liftworks.tiers import Kind

SETTLED = {"sellers": "settled", "orders_only": True}
MARKETS = {
    **{name: {"behaviour": name} for name in BEHAVIOURS},
    "confounded": {"confounded": True},
    "yen": {"behaviour": "trimming", "currency": 100},
    "orders-only": {"behaviour": "headline", "orders_only": True},
    **{f"{name}-settled": {"behaviour": name, **SETTLED} for name in BEHAVIOURS},
    "few-notice-settled": {"noticing": 0.2, **SETTLED},
    "none-notice-settled": {"noticing": 0, **SETTLED},
    "none-notice-idle": {"noticing": 0, "sellers": "idle", "orders_only": True},
    "regulars": {"carryover": 0.7},
    "regulars-nearest": {"behaviour": "nearest", "carryover": 0.7},
    "regulars-settled": {"carryover": 0.7, **SETTLED},
    "fixed-prices": {"fixed_prices": True},
    "fixed-prices-nearest": {"behaviour": "nearest", "fixed_prices": True},
    "fixed-prices-settled": {"fixed_prices": True, **SETTLED},
    "percent": {"kind": "percent"},
    "percent-settled": {"kind": "percent", **SETTLED},
    "percent-trimming": {"kind": "percent", "behaviour": "trimming"},
    "percent-headline": {"kind": "percent", "behaviour": "headline"},
    "delivery": {"kind": "delivery"},
    "delivery-settled": {"kind": "delivery", **SETTLED},
    "mixed": {"kind": "mixed"},
}


def measure(market: Market, objectives: list[str]) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        market.write(folder)
        dataset = read_dataset(Path(folder))
    model, rows = train(dataset), {}
    is_mixed = market.kind == "mixed"
    for kind, objective in product(get_args(Kind) if is_mixed else [market.kind], objectives):
        plan = recommend(model, dataset, Request(objective=objective, kind=kind))
        changed = {advice.shortlist.shop.id: advice for advice in plan.advice if advice.verdict == "change"}
        verdict = market.judge({shop: advice.ranked[0].menu for shop, advice in changed.items()}, kind)
        lifts = {shop: advice.lift(advice.ranked[0]) for shop, advice in changed.items()}
        held = [lift.low <= verdict.lifts[shop] <= lift.high for shop, lift in lifts.items()]
        rows[f"{kind}, {objective}" if is_mixed else objective] = {
            "changed": len(changed),
            "captured": verdict.captured,
            "shops worse by 1%": verdict.shops_worse,
            "true lift": verdict.lift,
            "promised": plan.total_lift().lift,
            "profit": verdict.profit,
            "intervals that hold": np.mean(held or np.nan),
        }
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MARKETS, default=list(MARKETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[2])
    parser.add_argument("--shops", type=int, default=40)
    parser.add_argument("--objectives", nargs="+", choices=["gmv", "gmv-no-loss"], default=["gmv", "gmv-no-loss"])
    options = parser.parse_args()
    show(
        {
            f"{name}, seed {seed}, {sought} (simulated)": row
            for name in options.only
            for seed in options.seeds
            for sought, row in measure(Market(options.shops, seed=seed, **MARKETS[name]), options.objectives).items()
        }
    )
