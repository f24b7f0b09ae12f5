"""The real commands against an outside simulator: a market.py whose `Market` writes logs and knows the truth."""

import argparse
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd

from benchmarks.common import against_the_truth, campaigns, scratch_home, show


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("outside_market", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def measure(judge: ModuleType, shops: int, seed: int, folder: Path, timing_only: bool) -> dict[str, object]:
    market, data, out = judge.Market(shops, seed), folder / f"logs-{shops}-{seed}", folder / "menus"
    data.mkdir()
    for name, table in market.tables().items():
        table.to_csv(data / f"{name}.csv", index=False)
    costs = {"train": campaigns("train", data), "recommend": campaigns("recommend", data, "--out", out)}
    figures = {f"{job} {unit}": value for job, cost in costs.items() for unit, value in cost._asdict().items()}
    if timing_only:
        return figures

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
    return verdict | {"illegal": market.score(chosen)["missing_or_illegal"]} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--shops", type=int, nargs="+", default=[100])
    parser.add_argument("--timing-only", action="store_true", help="skip the slow search for the truly best menus")
    options = parser.parse_args()
    with scratch_home() as folder:
        judge = load(options.market)
        runs = [(shops, seed) for shops in options.shops for seed in options.seeds]
        show({f"{n} shops, seed {s} (simulated)": measure(judge, n, s, folder, options.timing_only) for n, s in runs})
