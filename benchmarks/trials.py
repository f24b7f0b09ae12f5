"""Trials: false positives and coverage on simulated shops, and the time and memory that ten million rows take.

python -m benchmarks.trials errors [--runs 2000] [--skew NAME]...
python -m benchmarks.trials size [--rows 10000000]
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import special
from statsmodels.stats.weightstats import ttest_ind

from benchmarks.common import scratch_home, show
from liftworks.experiments.ab.comparison import compare
from liftworks.experiments.ab.sample import Sample

TREATED, SHOPS, DAYS = 75, 375, 14
DAILY_VISITS, ORDER_RATE, BASKET, LIFT = 50, 0.25, 40, 0.1

# Shops' sizes, each with a mean of one.
SKEWS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "lognormal-0.5": lambda rng: rng.lognormal(-0.125, 0.5, SHOPS),
    "lognormal-1": lambda rng: rng.lognormal(-0.5, 1, SHOPS),
    "lognormal-1.5": lambda rng: rng.lognormal(-1.125, 1.5, SHOPS),
    "pareto-2": lambda rng: (1 + rng.pareto(2, SHOPS)) / 2,
    "mostly-tiny": lambda rng: rng.gamma(0.25, 4, SHOPS),
}


def daily_rows(sizes: np.ndarray, rates: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Visits, orders and GMV by day and shop. A shop's traffic also drifts from one period to the next."""
    visits = rng.poisson(DAILY_VISITS * sizes * rng.lognormal(-0.00125, 0.05, SHOPS), (DAYS, SHOPS))
    orders = rng.binomial(visits, rates)
    return visits.astype(float), orders.astype(float), rng.gamma(4 * orders, BASKET / 4)


def errors(skew: str, lift: float, runs: int) -> dict[str, dict[str, float]]:
    """How often each interval misses the true effect. With no lift, those are the false positives."""
    rng, treated = np.random.default_rng(0), np.arange(SHOPS) < TREATED
    mean_gmv, misses = DAILY_VISITS * DAYS * ORDER_RATE * BASKET, defaultdict(lambda: defaultdict(list))
    for _ in range(runs):
        sizes, rates = SKEWS[skew](rng), rng.beta(32 * ORDER_RATE, 32 * (1 - ORDER_RATE), SHOPS)
        visits_before, orders_before, gmv_before = (days.sum(axis=0) for days in daily_rows(sizes, rates, rng))
        rows = daily_rows(sizes, rates * (1 + lift * treated), rng)
        visits, orders, gmv = (days.sum(axis=0) for days in rows)
        metrics = {
            "mean": (mean_gmv, gmv),
            "mean, CUPED": (mean_gmv, gmv, None, gmv_before),
            "ratio": (ORDER_RATE, orders, visits),
            "ratio, CUPED": (ORDER_RATE, orders, visits, orders_before, visits_before),
        }
        for name, (base, *columns) in metrics.items():
            found = compare(*(Sample(*(None if c is None else c[arm] for c in columns)) for arm in (~treated, treated)))
            # An interval that is left empty claims nothing, and so does not miss.
            misses[name]["lift"].append(lift < found.lift_low or lift > found.lift_high)
            misses[name]["difference"].append(not found.difference_low <= lift * base <= found.difference_high)
            if not lift:
                misses[name]["p < 0.05"].append(found.p_value < 0.05)
        for peer, values in (("Welch by shop", gmv), ("Welch by shop-day", rows[2])):
            truth = lift * mean_gmv / (DAYS if values.ndim > 1 else 1)
            t, _, freedom = ttest_ind(
                values[..., treated].ravel(), values[..., ~treated].ravel(), usevar="unequal", value=truth
            )
            misses["mean"][peer].append(2 * special.stdtr(freedom, -abs(t)) < 0.05)
    return {f"{skew}: {name}": {key: np.mean(found) for key, found in row.items()} for name, row in misses.items()}


def pieces(rows: int, units: int, events: bool) -> Iterator[pa.Table]:
    rng = np.random.default_rng(0)
    for start in range(0, rows, 500_000):
        count = min(500_000, rows - start)
        unit = np.arange(start, start + count) if units == rows else rng.integers(units, size=count)
        ids = pc.binary_join_element_wise("user", pa.array(unit).cast(pa.string()), "-")
        arms = pa.array(["control", "treatment"]).take(unit % 2)
        if events:
            kind = rng.choice(3, count, p=[0.94, 0.05, 0.01])
            cost = pa.array(rng.gamma(2, 0.2, count).round(2), mask=kind != 1)
            event = pa.array(["display", "click", "conversion"]).take(kind)
            yield pa.table({"id": ids, "arm": arms, "event": event, "cost": cost})
            continue
        clicks = rng.binomial(displays := rng.poisson(40, count), 0.05)
        counts = {"displays": displays, "clicks": clicks, "conversions": rng.binomial(clicks, 0.1)}
        flagged = {
            "non_target_clicks": rng.binomial(clicks, 0.3),
            "advertiser_non_target_clicks": rng.binomial(clicks, 0.2),
        }
        yield pa.table({"unit_id": ids, "arm": arms, **counts, "income": rng.gamma(clicks, 0.4).round(2), **flagged})


def timed(*command: object) -> dict[str, float]:
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    seconds = {"seconds": time.monotonic() - started, "CPU seconds": usage.ru_utime + usage.ru_stime}
    return seconds | {"GB": usage.ru_maxrss / 2**20}


def size(rows: int) -> dict[str, dict[str, float]]:
    """The whole command on CSV, beside pandas merely reading and summing the same file."""
    cases = {"100 rows, a new home": (100, 100, False), "100 rows": (100, 100, False)}
    cases |= {"100,000 units": (rows, 100_000, False), "a unit a row": (rows, rows, False)}
    cases |= {"events of millions of users": (rows, rows // 3, True)}
    costs = {}
    with scratch_home() as folder:
        for name, case in cases.items():
            write(pieces(*case), file := folder / "trial.csv")
            ours = timed(
                "-m", "liftworks", "ab", "evaluate", file, "--preset=ads", "--control=control", "--out", folder
            )
            summing = f"d = pandas.read_csv({str(file)!r}); d.groupby([d.columns[0], 'arm']).sum(numeric_only=True)"
            peer = timed("-c", f"import pandas; {summing}")
            costs[f"{name} (simulated)"] = ours | {"seconds / pandas": ours["seconds"] / peer["seconds"]}
    return costs


def write(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with pyarrow.csv.CSVWriter(
        path, first.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
    ) as file:
        file.write(first)
        for table in tables:
            file.write(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["errors", "size"])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--skew", choices=SKEWS, action="append")
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    if options.what == "size":
        show(size(options.rows))
        sys.exit()
    for chosen in options.skew or SKEWS:
        print("False positives (simulated)")
        show(errors(chosen, 0, options.runs))
        print(f"Intervals that miss a lift of {LIFT:.0%} (simulated)")
        show(errors(chosen, LIFT, options.runs))
