"""What the benchmarks share: running the real command, and scoring its menus against a truth."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of all its processes together, servers included


@contextmanager
def scratch_home() -> Iterator[Path]:
    """A folder for a benchmark's files, with a new LIFTWORKS_HOME inside, so that no earlier model answers."""
    with tempfile.TemporaryDirectory(prefix="liftworks-benchmark-") as folder:
        os.environ.update(LIFTWORKS_HOME=f"{folder}/home", PREFECT_HOME=f"{folder}/home/prefect")
        yield Path(folder)


def campaigns(*arguments: object) -> Cost:
    """Run `liftworks campaigns ...` as a user would, start-up included."""
    started = time.monotonic()
    process = psutil.Popen([sys.executable, "-m", "liftworks", "campaigns", *map(str, arguments)], stdout=sys.stderr)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):  # a process has just ended
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"liftworks campaigns {arguments[0]} failed.")
    return Cost(round(time.monotonic() - started, 1), round(peak / 1e9, 2))


def against_the_truth(menus: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """`menus` is menus.csv. `truth` has each shop's weekly net GMV under its `current`, `chosen` and `best` menu."""
    first = menus[menus["rank"] == 1].groupby("shop_id").first().loc[truth.index]
    lifts, total = truth["chosen"] / truth["current"] - 1, truth.sum()
    return {
        "captured": (total["chosen"] - total["current"]) / (total["best"] - total["current"]),
        "shops worse by 1%": (lifts < -0.01).sum(),
        "true lift": total["chosen"] / total["current"] - 1,
        "predicted lift": first["net_gmv"].sum() / (first["net_gmv"] / (1 + first["lift"].fillna(0))).sum() - 1,
        "intervals that hold": lifts.round(5).between(first["lift_low"], first["lift_high"]).mean(),
        "their mean width": (first["lift_high"] - first["lift_low"]).mean(),
    }


def show(rows: Mapping[str, Mapping[str, object]]) -> None:
    print(pd.DataFrame.from_dict(rows, orient="index").round(4).to_string(), flush=True)
