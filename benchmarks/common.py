"""What the benchmarks share: running the real command, and showing a table."""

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


def campaigns(*arguments: object, checkout: Path | None = None) -> Cost:
    """Run `liftworks campaigns ...` as a user would, start-up included. `checkout` holds another version to run."""
    environment = os.environ | ({"PYTHONPATH": str(checkout.resolve() / "src")} if checkout else {})
    command, started = [sys.executable, "-m", "liftworks", "campaigns", *map(str, arguments)], time.monotonic()
    process = psutil.Popen(command, stdout=sys.stderr, env=environment)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):  # a process has just ended
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"liftworks campaigns {arguments[0]} failed.")
    return Cost(round(time.monotonic() - started, 1), round(peak / 1e9, 2))


def show(rows: Mapping[str, Mapping[str, object]]) -> None:
    print(pd.DataFrame.from_dict(rows, orient="index").round(4).to_string(), flush=True)
