"""One simulated shop with 400 orders a week and no campaign history follows the product's advice for twelve weeks.

It recommends; runs the trial that is advised, or else the menu; and recommends again.
"""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

import pandas as pd

from benchmarks.common import show
from liftworks.experiments.ab.learning_menus import learning_menus
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.menus.request import Request
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import train
from liftworks.tables import read_dataset
from liftworks.tiers import as_cells

ORDERS, HISTORY_WEEKS, WEEKS, WEEKS_BETWEEN = 400, 12, 12, 4
MARKETS = {**{name: {"behaviour": name} for name in BEHAVIOURS}, "nobody responds": {"noticing": 0}}


def lone_shop(seed: int, **settings: object) -> Market:
    def market(visits: float) -> Market:
        return Market(1, HISTORY_WEEKS, seed, sellers="idle", orders_only=True, visits_per_week=visits, **settings)

    return market(1000 * ORDERS * HISTORY_WEEKS / len(market(1000).tables()["visits"]))


def follow_the_advice(market: Market, request: Request) -> dict[str, float]:
    first, (shop,), trial_weeks = market, market.shop_ids, 0
    while True:
        with tempfile.TemporaryDirectory() as folder:
            market.write(folder)
            dataset = read_dataset(Path(folder))
        model, left = train(dataset), first.weeks + WEEKS - market.weeks
        (advice,) = recommend(model, dataset, request).advice
        menu = advice.ranked[0].menu if advice.verdict == "change" else market.current_menu(shop)
        if not left:
            break
        start, weeks = dataset.last_day.date() + timedelta(days=1), min(WEEKS_BETWEEN, left)
        rows = pd.DataFrame(map(as_cells, menu), columns=list(as_cells(None)))
        rows = rows.assign(shop_id=shop, start=str(start), end=None)
        if advice.verdict == "test":
            options = DesignOptions(vary=True, learning=True)
            design = design_menus(dataset, learning_menus(model, dataset, options, request, None)[0], start, options)
            rows, weeks = (
                design.tables["campaigns"],
                min((pd.Timestamp(design.plan.end).date() - start).days // 7 + 1, left),
            )
            trial_weeks += weeks
        market = market.continued(weeks, rows)
    since, verdict = (
        dataset.log[dataset.log["date"] > dataset.last_day - pd.Timedelta(weeks=WEEKS)],
        first.judge({shop: menu}),
    )
    return {
        "captured": verdict.captured,
        "true lift": verdict.lift,
        "possible": verdict.best_lift,
        "profit": verdict.profit,
        "has a campaign": float(bool(menu)),
        "discounts over GMV": since["discount_paid"].sum() / since["basket"].sum(),
        "weeks of trial": trial_weeks,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MARKETS, default=list(MARKETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--objective", choices=["gmv", "gmv-no-loss"], default="gmv-no-loss")
    options = parser.parse_args()
    rows = {}
    for name in options.only:
        runs = {
            seed: follow_the_advice(lone_shop(seed, **MARKETS[name]), Request(objective=options.objective))
            for seed in options.seeds
        }
        rows |= {f"{name}, seed {seed} (simulated)": run for seed, run in runs.items()}
    table = pd.DataFrame(rows).T
    responding = table[~table.index.str.startswith("nobody")]
    # As in a market, shops count by how much there is to gain.
    pooled = responding.mean().to_dict() | {"captured": responding["true lift"].sum() / responding["possible"].sum()}
    show(rows | {"all that respond": pooled})
