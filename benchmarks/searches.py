"""The paper's Table 1: the four searches by value, evaluations and time, with one model of a simulated market.

The grid is coarse enough for exhaustive search. Most GMV arrives whatever the menu, so the gain over no menu is the
figure to compare; the share of exhaustive search's whole GMV is given too, because the paper reports that.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import show
from liftworks.experiments.market import BEHAVIOURS, Market
from liftworks.menus.request import Request
from liftworks.menus.search import SEARCHES
from liftworks.menus.search.exhaustive import all_menus
from liftworks.menus.shop import ForecastCache
from liftworks.menus.shortlist import space_of
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.recommendation import one_thread
from liftworks.models.dmcnet.training import train
from liftworks.tables import read_dataset

MAX_MENUS = 150_000  # each shop gets the finest whole step that stays under this


def measure(market: Market, shops: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        market.write(folder)
        dataset = read_dataset(Path(folder))
    model, request = train(dataset), Request()
    rules, rows = request.rules_for(dataset), []
    with one_thread():
        for shop, forecasts in ShopForecaster(model, dataset).of(dataset.shop_ids[:shops], request):
            grids = (replace(rules, step=step, threshold_step=step) for step in range(100, 10_000, 100))
            spaces = (space_of(shop, grid, request) for grid in grids)
            space = next(space for space in spaces if next(islice(all_menus(space), MAX_MENUS, None), None) is None)
            for name, search in SEARCHES.items():
                cache, started = ForecastCache(forecasts.search), time.monotonic()
                menu = search(space, lambda menus, cache=cache: cache(menus).net_gmv[0], np.random.default_rng(0))
                spent = {"evaluations": len(cache.weeks), "seconds": time.monotonic() - started}
                value, none = cache([menu, ()]).net_gmv[0]
                true_gain = market.true_week(shop.id, menu)[0] - market.true_week(shop.id, ())[0]
                rows.append({"search": name, "GMV": value, "gain": value - none, "true gain": true_gain, **spent})
    totals = pd.DataFrame(rows).groupby("search", sort=False).sum()
    shares = (totals / totals.loc["exhaustive"]).drop(columns="seconds").add_suffix(" / exhaustive")
    return shares.join((totals[["evaluations", "seconds"]] / shops).add_suffix(" a shop"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--behaviour", choices=BEHAVIOURS, default="calculating")
    parser.add_argument("--shops", type=int, default=10, help="how many of the market's 50 shops to search")
    options = parser.parse_args()
    table = measure(Market(shops=50, seed=2, behaviour=options.behaviour), options.shops)
    show(table.add_suffix(" (simulated)", axis=0).to_dict("index"))
