"""Trials: false positives, coverage and power on simulated shops, and the time and memory of ten million rows.

python -m benchmarks.trials errors [--runs 2000] [--skew NAME]...
python -m benchmarks.trials power [--runs 2000] [--skew NAME]... [--shops 24]...
python -m benchmarks.trials size [--rows 10000000] [--shape NAME]... [--release CHECKOUT]
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import special
from statsmodels.stats.weightstats import ttest_ind

from benchmarks.common import scratch_home, show
from benchmarks.long_trials import SHAPES
from liftworks.experiments.ab.comparison import compare
from liftworks.experiments.ab.power import Sensitivity, VarianceModel
from liftworks.experiments.ab.sample import Sample
from liftworks.experiments.ab.shop_design import sensitivity_of
from liftworks.experiments.ab.stratification import assign_stratified

TREATED, SHOPS, DAYS = 75, 375, 14
DAILY_VISITS, ORDER_RATE, BASKET, LIFT = 50, 0.25, 40, 0.1
TRIALS_PER_DESIGN = 10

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


def power(skew: str, shops: int, runs: int) -> dict[str, float]:
    """How often `evaluate` finds the smallest detectable effect that `design` states, and the usual formula's.

    Twelve weeks of history are followed by a trial of four, and each shop drifts by 2% a week.
    """
    rng, found, lifts = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    counts = {"old": shops // 2, "new": shops - shops // 2}

    def sales(sizes: np.ndarray) -> np.ndarray:
        return rng.gamma(4 * rng.poisson(7 * DAILY_VISITS * ORDER_RATE * sizes), BASKET / 4)

    def drifting(sizes: np.ndarray, weeks: int) -> np.ndarray:
        return sizes[:, None] * np.exp(rng.normal(0, 0.02, (shops, weeks)).cumsum(axis=1))

    for _ in range(runs // TRIALS_PER_DESIGN):
        sizes = drifting(rng.choice(SKEWS[skew](rng), shops, replace=False), 12)
        history = sales(sizes)
        line = np.argsort(history[:, -8:].sum(axis=1))
        sizes, history = sizes[line], history[line]
        designs = {
            "design": sensitivity_of(history, np.ones(shops), counts, "old", 4, None),
            "formula": Sensitivity.of(VarianceModel.of_shops(history, 4), counts, "old", 4, None),
        }
        for name, design in designs.items():
            lifts[name].append(lift := design.detectable_lift or np.inf)
            for _ in range(TRIALS_PER_DESIGN * np.isfinite(lift)):
                treated = assign_stratified(shops, {"old": 0.5, "new": 0.5}, rng) == "new"
                after = sales(drifting(sizes[:, -1] * (1 + lift * treated), 4)).sum(axis=1)
                before = history[:, -8:].sum(axis=1) / 2
                estimate = compare(*(Sample(after[arm], None, before[arm]) for arm in (~treated, treated)))
                found[name].append(estimate.p_value < 0.05 and estimate.difference > 0)
    figures = {f"{name}: power": np.mean(found[name] or [np.nan]) for name in lifts}
    figures |= {f"{name}: median lift": np.median(lifts[name]) for name in lifts}
    return figures | {"no lift stated": np.isinf(lifts["design"]).mean()}


def timed(*command: object, checkout: Path | None = None) -> dict[str, float]:
    started = time.monotonic()
    environment = os.environ | ({"PYTHONPATH": str(checkout.resolve() / "src")} if checkout else {})
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    seconds = {"seconds": time.monotonic() - started, "CPU seconds": usage.ru_utime + usage.ru_stime}
    return seconds | {"GB": usage.ru_maxrss / 2**20}


def size(rows: int, shapes: list[str], release: Path | None) -> dict[str, dict[str, float]]:
    """The whole command. The first case also pays for a new home, and the second shows what starting up costs."""
    cases = {"100 rows, a new home": ("ads", 100), "100 rows": ("ads", 100)}
    costs, startups = {}, {}
    with scratch_home() as home:
        for name, (shape, count) in (cases | {shape: (shape, rows) for shape in shapes}).items():
            (folder := home / "data").mkdir()
            arguments = [*SHAPES[shape](folder, count), "--control=control", "--out", home / "results"]
            command = ["-m", "liftworks", "ab", "evaluate", *arguments]
            cost = costs[f"{name} (simulated)"] = timed(*command)
            if release:
                cost["the release's seconds"] = timed(*command, checkout=release)["seconds"]
                if name in cases:
                    startups = dict(cost)
                else:
                    ours, theirs = (cost[key] - startups[key] for key in ("seconds", "the release's seconds"))
                    cost["ratio, net of start-up"] = ours / theirs
            shutil.rmtree(folder)
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["errors", "power", "size"])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--skew", choices=SKEWS, action="append")
    parser.add_argument("--shops", type=int, action="append", help=f"up to {SHOPS}")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--release", type=Path, help="for `size`: a checkout of the release, to time on the same files")
    options = parser.parse_args()
    skews = options.skew or SKEWS
    if options.what == "size":
        show(size(options.rows, options.shape or list(SHAPES), options.release))
    elif options.what == "power":
        markets = [(skew, shops) for skew in skews for shops in options.shops or [24, 100, SHOPS]]
        show({f"{skew}, {shops} shops (simulated)": power(skew, shops, options.runs) for skew, shops in markets})
    else:
        for chosen in skews:
            print("False positives (simulated)")
            show(errors(chosen, 0, options.runs))
            print(f"Intervals that miss a lift of {LIFT:.0%} (simulated)")
            show(errors(chosen, LIFT, options.runs))
