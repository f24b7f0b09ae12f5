"""The model's extra orders at a threshold in real logs: the chance of the tier, less its chance with a cent off."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.common import campaigns, scratch_home, show

# Each log's folder, the month that is kept from training, and the extra orders that its baskets show.
LOGS = {"delivery": (None, 0.034), "electronics": (8, 0.045)}


def measure(data: Path, held_out: int | None) -> float:
    orders, tiers = (pd.read_csv(data / name) for name in ("orders.csv.gz", "campaigns.csv"))
    tier = tiers.iloc[-1]
    with scratch_home() as folder:
        (logs := folder / "logs").mkdir()
        for name, table, day in (("orders", orders, "date"), ("campaigns", tiers, "start")):
            table[pd.to_datetime(table[day]).dt.month != held_out].to_csv(logs / f"{name}.csv", index=False)
        campaigns("train", logs, "--model", "real")
        # Guests each stand alone, so the two discounts are not taken for one menu.
        guests = {"customer_id": "guest", "discount": [tier["discount"], 0.01]}
        offers = {"date": tier["start"], "shop_id": tier["shop_id"], "threshold": tier["threshold"]}
        pd.DataFrame(offers | guests).to_csv(folder / "offers.csv", index=False)
        campaigns("score", folder / "offers.csv", "--model", "real", "--out", folder / "scores.csv")
        offered, token = pd.read_csv(folder / "scores.csv")["probability"]
    return offered - token


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    data = parser.parse_args().data
    show({name: {"model": measure(data / name, month), "seen": seen} for name, (month, seen) in LOGS.items()})
