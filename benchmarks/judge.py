"""The real commands against an outside simulator: a market.py whose `Market` writes logs and knows the truth."""

import argparse
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from benchmarks.common import against_the_truth, campaigns, scratch_home, show


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("outside_market", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write_logs(market: Any, folder: Path) -> None:
    folder.mkdir()
    for name, table in market.tables().items():
        table.to_csv(folder / f"{name}.csv", index=False)


def measure(judge: ModuleType, shops: int, seed: int, folder: Path) -> dict[str, object]:
    market, data, out = judge.Market(shops, seed), folder / f"logs-{shops}-{seed}", folder / "menus"
    write_logs(market, data)
    campaigns("recommend", data, "--out", out)
    chosen = judge.read_menus(out / "menus.csv")
    truth = pd.DataFrame(
        [
            [market.net_gmv(shop, menu) for menu in (market.menus[shop.id][-1], chosen[shop.id])]
            for shop in market.shops
        ],
        index=[shop.id for shop in market.shops],
        columns=["current", "chosen"],
    ).assign(best=market.best_values())
    verdict = against_the_truth(pd.read_csv(out / "menus.csv", dtype={"shop_id": str}), truth)
    return verdict | {"illegal": market.score(chosen)["missing_or_illegal"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--shops", type=int, nargs="+", default=[100])
    options = parser.parse_args()
    with scratch_home() as folder:
        judge = load(options.market)
        runs = [(shops, seed) for shops in options.shops for seed in options.seeds]
        show({f"{n} shops, seed {s} (simulated)": measure(judge, n, s, folder) for n, s in runs})
