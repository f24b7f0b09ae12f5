"""A real checkout, loaded from the export by the example that we ship, charges what the API quotes."""

import io
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
from flows.driving import process
from web.driving import app_in_process, at_home, run_menus

from liftworks.checkouts.export import write_export
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import select_menus
from liftworks.online import tokens
from liftworks.online.database import OnlineStore
from liftworks.tables import read_menus

EXAMPLE = Path(__file__).parents[2] / "examples" / "oscar_checkout.py"
FEE = 490
TIERS = """shop_id,threshold,discount,kind,cap
shop-001,40,4,amount,
shop-001,65.50,9.99,amount,
shop-002,50,7.25,percent,6
shop-002,100,15,percent,25
shop-003,25,4.90,delivery,
shop-004,20,2,amount,
shop-004,45,4.90,delivery,
shop-004,130,10,percent,
"""
EDGES = {  # in cents: the thresholds, and where each cap is reached
    "shop-001": [4000, 6550],
    "shop-002": [5000, 8276, 10_000, 16_667],
    "shop-003": [2500],
    "shop-004": [2000, 4500, 13_000],
}


def seeded_baskets(count=500):
    """Two in five are at an edge or a cent from it. Each has up to three lines, whose prices add up to that."""
    rng, rows = random.Random(0), []
    for number in range(count):
        shop = rng.choice(list(EDGES))
        left = rng.choice(EDGES[shop]) + rng.choice([-1, 0, 0, 1]) if number % 5 < 2 else rng.randrange(500, 22_000)
        for price in rng.sample([333, 799, 1249, 1995], rng.randrange(3)):
            if quantity := min(rng.randint(1, 3), (left - 1) // price):
                rows.append((number, shop, price, quantity))
                left -= price * quantity
        rows.append((number, shop, left, 1))
    return pd.DataFrame(rows, columns=["basket_id", "shop_id", "price", "quantity"])


def test_oscar_charges_what_the_api_quotes(tmp_path):
    (menus := tmp_path / "menus.csv").write_text(TIERS)
    *_, rules = write_export(select_menus(menus, ExportOptions()), ExportOptions(), tmp_path / "checkout")
    lines = seeded_baskets()
    lines.assign(price=lines["price"] / 100, delivery=FEE / 100).to_csv(tmp_path / "baskets.csv", index=False)
    baskets = (lines["price"] * lines["quantity"]).groupby([lines["basket_id"], lines["shop_id"]]).sum()

    with process(sys.executable, EXAMPLE, rules, tmp_path / "baskets.csv", stdout=subprocess.PIPE) as oscar:
        with at_home(tmp_path / "home"):
            run_menus(read_menus(menus))
            with app_in_process(tokens.issue(OnlineStore(), "menus")) as client:
                asked = ({"shop_id": shop, "basket": cents / 100} for (_, shop), cents in baskets.items())
                quotes = pd.DataFrame(client.post("/v1/quote", json=each).raise_for_status().json() for each in asked)
        charged = pd.read_csv(io.StringIO(oscar.communicate()[0]), index_col="basket_id").mul(100).round()

    assert charged["items"].tolist() == (baskets.to_numpy() - quotes["discount"].mul(100).round()).tolist()
    assert charged["delivery"].tolist() == (FEE * ~quotes["free_delivery"]).tolist()

    reached = pd.DataFrame(tier or {} for tier in quotes["tier"])
    at_threshold = reached["threshold"].mul(100).round() == baskets.to_numpy()
    assert set(reached.loc[at_threshold, "kind"]) == {"amount", "percent", "delivery"}
    assert (quotes["discount"] == reached["cap"]).sum() > 20
