"""Writes the simulated files that the manual's examples use, into the current folder."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.experiments.ads import AdMarket
from liftworks.experiments.ads.conversions import ConversionTrial
from liftworks.experiments.market import Market

MARKET = Market(shops=6, weeks=10, visits_per_week=200)
ONE_SHOP = Market(shops=1, weeks=12, seed=3, visits_per_week=2000, sellers="idle", orders_only=True)


def write_menu_samples() -> None:
    MARKET.write("data")
    ONE_SHOP.write("shop")
    visit = {"date": "2025-03-17", "shop_id": "shop-001", "customer_id": "customer-00001"}
    pd.DataFrame(visit | {"threshold": [30, 40, 60], "discount": [3, 5, 9]}).to_csv("offers.csv", index=False)


def write_trial_sample(users: int = 4000) -> None:
    rng = np.random.default_rng(0)
    is_new = np.arange(users) % 2 == 1
    visits = 1 + rng.poisson(3, users)
    orders = rng.binomial(visits, 0.2 + 0.03 * is_new)
    spend = (orders * rng.lognormal(3.4, 0.4, users)).round(2)
    arm = np.where(is_new, "new", "old")
    table = {"user_id": np.arange(users), "arm": arm, "visits": visits, "orders": orders, "spend": spend}
    pd.DataFrame(table).to_csv("outcomes.csv", index=False)


def write_ad_samples() -> None:
    market = AdMarket(users=1500, days=4, daily_impressions=1000)
    market.publisher_ids.to_frame().to_csv("users.csv", index=False)
    market.targeting.to_frame().to_csv("prospects.csv", index=False)
    market.non_targeting.to_frame().to_csv("customers.csv", index=False)
    market.publisher_table().to_csv("impressions.csv", index=False)
    market.advertiser_table().to_csv("members.csv", index=False)
    events, conversions, _ = ConversionTrial(clickers=1000, rates=(0.1, 0.3)).tables.values()
    events.to_csv("ad-events.csv", index=False)
    conversions.to_csv("purchases.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, metavar="CAMPAIGNS", help="instead, let shop/ trade on under these")
    parser.add_argument("--weeks", type=int, default=6)
    options = parser.parse_args()
    if options.run:
        ONE_SHOP.continued(options.weeks, pd.read_csv(options.run)).write("shop")
    elif any(Path().iterdir()):
        parser.error("run it in an empty folder, so that it replaces none of your files")
    else:
        write_menu_samples()
        write_trial_sample()
        write_ad_samples()
        Path("SIMULATED.txt").write_text("The data in this folder is simulated.\n")
