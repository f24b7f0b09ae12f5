"""How often the ranges of `campaigns forecast` hold the truth, and how wide they are, in our simulated markets."""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.common import show
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.menus.forecast import compare
from liftworks.menus.forecast_figures import MEASURES
from liftworks.menus.request import Request
from liftworks.menus.shop import Shop
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import train
from liftworks.tables import Dataset, read_dataset
from liftworks.tiers import AmountOff, FreeDelivery, Kind, Menu, percent_off

CUSTOMERS = {**{name: {"behaviour": name} for name in BEHAVIOURS}, "nobody": {"noticing": 0}}
HISTORIES = {
    "none": {"sellers": "idle", "orders_only": True},
    **{f"settled-{kind}": {"sellers": "settled", "orders_only": True, "kind": kind} for kind in get_args(Kind)},
    "weekly": {"kind": "mixed"},
}
# Each tier is a percentile of the shop's baskets, and a rate.
IDEAS = [[(30, 0.1)], [(60, 0.05)], [(60, 0.15)], [(85, 0.1)], [(95, 0.15)], [(50, 0.06), (80, 0.09), (95, 0.12)]]


def idea_at(shop: Shop, kind: Kind, shape: list[tuple[int, float]]) -> Menu:
    tiers = [(int(round(shop.baskets[percentile], -2)), rate) for percentile, rate in shape]
    if kind == "delivery":
        return (FreeDelivery(tiers[0][0], shop.delivery_fee or int(round(0.1 * shop.baskets[50], -2))),)
    if kind == "percent":
        return tuple(percent_off(threshold, round(10_000 * rate)) for threshold, rate in tiers)
    return tuple(AmountOff(threshold, max(100, int(round(rate * threshold, -2)))) for threshold, rate in tiers)


def ranges(market: Market, dataset: Dataset, model: DMCNet) -> pd.DataFrame:
    """A row for each idea, shop and measure: the change from today's menu, its range, and the truth."""
    plan = recommend(model, dataset, Request(locked=tuple(dataset.shop_ids)))  # locked, to skip the search
    shops = list(ShopForecaster(model, dataset).of(dataset.shop_ids, plan.request))
    ideas = {
        f"{kind} {number}": {shop.id: idea_at(shop, kind, shape) for shop, _ in shops if shop.active}
        for kind, (number, shape) in product(get_args(Kind), enumerate(IDEAS))
    }
    rows = []
    for row in compare(plan, shops, ideas, []).weeks:
        if row.source == "idea":
            before = 100 * np.array(market.true_week(row.shop_id, market.current_menu(row.shop_id)))
            net, cost = 100 * np.array(market.true_week(row.shop_id, row.menu)) - before
            for measure, true in zip(MEASURES, (net, cost, row.margin * (net + cost) - cost), strict=True):
                where = {"idea": row.name, "kind": row.name.split()[0], "measure": measure, "net_gmv": before[0]}
                rows.append(where | row.figures.change(measure)._asdict() | {"true": true})
    table = pd.DataFrame(rows)
    # To the cent, as forecast.csv has them.
    return table.assign(holds=table["true"].between(table["low"] - 1, table["high"] + 1))


def summary(table: pd.DataFrame) -> dict[str, float]:
    net = table[table["measure"] == "net_gmv"]
    return {
        **table.groupby("measure", sort=False)["holds"].mean().add_suffix(" held"),
        "worst idea's net_gmv": net.groupby("idea")["holds"].mean().min(),
        "width over net GMV": ((net["high"] - net["low"]) / net["net_gmv"]).mean(),
    }


def measure(market: Market) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        market.write(folder)
        dataset = read_dataset(Path(folder))
    return ranges(market, dataset, train(dataset))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", nargs="+", choices=HISTORIES, default=list(HISTORIES))
    parser.add_argument("--customers", nargs="+", choices=CUSTOMERS, default=list(CUSTOMERS))
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--shops", type=int, default=20)
    options = parser.parse_args()
    tables = {
        (history, name): measure(Market(options.shops, seed=options.seed, **HISTORIES[history], **CUSTOMERS[name]))
        for history, name in product(options.histories, options.customers)
    }
    table = pd.concat(tables, names=["history", "customers"])
    for by in (["history", "customers"], ["history", "kind"], ["history"]):
        show({f"{', '.join(names)} (simulated)": summary(part) for names, part in table.groupby(by, sort=False)})
