"""The main job, `campaigns recommend` from files with no trained model, as the market grows. The logs are simulated."""

import argparse
from pathlib import Path

from benchmarks import judge
from benchmarks.common import campaigns, scratch_home, show
from liftworks.experiments.market import Market


def measure(shops: int, outside: Path | None) -> dict[str, float]:
    with scratch_home() as folder:
        logs = folder / "logs"
        if outside:
            judge.write_logs(judge.load(outside).Market(shops, 1), logs)
        else:
            Market(shops=shops, seed=1).write(logs)
        with (logs / "visits.csv").open("rb") as file:
            visits = sum(1 for _ in file) - 1
        whole = campaigns("recommend", logs, "--out", folder / "menus")
        again = campaigns("recommend", logs, "--out", folder / "menus")
    return {"visits": visits, **whole._asdict(), "seconds with the model trained": again.seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--judge", type=Path, help="an outside simulator's market.py, in place of ours")
    options = parser.parse_args()
    rows = {f"{shops:,} shops (simulated)": measure(shops, options.judge) for shops in options.shops}
    first = next(iter(rows.values()))["seconds"]
    show({name: row | {"times the first": round(row["seconds"] / first, 1)} for name, row in rows.items()})
