"""The main job, `campaigns recommend` from files with no trained model, as the market grows. The logs are simulated."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import judge
from benchmarks.common import campaigns, scratch_home, show
from liftworks.experiments.market import Market


def measure(shops: int, outside: Path | None, release: Path | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch, "logs")
        if outside:
            judge.write_logs(judge.load(outside).Market(shops, 1), logs)
        else:
            Market(shops=shops, seed=1).write(logs)
        with (logs / "visits.csv").open("rb") as file:
            visits = sum(1 for _ in file) - 1
        with scratch_home() as folder:
            whole, again = (campaigns("recommend", logs, "--out", folder / "menus") for _ in range(2))
        row = {"visits": visits, **whole._asdict(), "seconds with the model trained": again.seconds}
        if release:
            with scratch_home() as folder:
                before = campaigns("recommend", logs, "--out", folder / "menus", checkout=release)
            row |= {"the release's seconds": before.seconds, "ratio": whole.seconds / before.seconds}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--judge", type=Path, help="an outside simulator's market.py, in place of ours")
    parser.add_argument("--release", type=Path, help="a checkout of the release, to time on the same logs")
    options = parser.parse_args()
    rows = {f"{shops:,} shops (simulated)": measure(shops, options.judge, options.release) for shops in options.shops}
    first = next(iter(rows.values()))["seconds"]
    show({name: row | {"times the first": round(row["seconds"] / first, 1)} for name, row in rows.items()})
