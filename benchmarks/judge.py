"""The real command against an outside simulator: a market.py whose `KINDS` write logs and score a menus.csv."""

import argparse
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.common import campaigns, scratch_home, show

MARGIN = 0.3  # the product's default


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("outside_market", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write_logs(market: Any, folder: Path) -> None:
    folder.mkdir()
    for name, table in market.tables().items():
        table.to_csv(folder / f"{name}.csv", index=False)


def measure(market: Any, objectives: list[str], variant: str | None = None) -> dict[str, dict[str, object]]:
    with scratch_home() as folder:
        write_logs(market, folder / "logs")
        rows, model = {}, ["--model", variant] if variant else []
        if variant:
            campaigns("train", folder / "logs", "--variant", variant, *model)
        for objective in objectives:
            campaigns("recommend", folder / "logs", "--out", folder, "--objective", objective, *model)
            rows[objective] = market.score(folder / "menus.csv", None if objective == "gmv" else MARGIN)
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("--kinds", nargs="+", default=["rich", "sticky", "weak", "solo"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--shops", type=int, default=40)
    parser.add_argument("--objectives", nargs="+", choices=["gmv", "gmv-no-loss"], default=["gmv", "gmv-no-loss"])
    parser.add_argument("--yen", action="store_true", help="amounts a hundred times as large")
    parser.add_argument("--variant", help="another network than the default, such as paper")
    options = parser.parse_args()
    judge, table = load(options.market), {}
    for name in options.kinds:
        kind = type(name, (judge.KINDS[name],), {"unit": 100.0}) if options.yen else judge.KINDS[name]
        for seed in options.seeds:
            for objective, row in measure(kind(options.shops, seed), options.objectives, options.variant).items():
                table[f"{name}, seed {seed}, {objective} (simulated)"] = row
    show(table)
