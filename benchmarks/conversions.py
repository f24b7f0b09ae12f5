"""Private measurement of conversions, on simulated trials.

python -m benchmarks.conversions rates     # whole jobs with the defaults, at a CVR of 5% against 10%
python -m benchmarks.conversions errors    # false verdicts and coverage, over many trials
python -m benchmarks.conversions dropping  # how often a publisher can tell that one user converted
python -m benchmarks.conversions cost      # CPU beside an ecdh match of the same lists
"""

import argparse
import resource
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from benchmarks.common import scratch_home
from liftworks.experiments.ab.evaluation import UNKNOWN, Evaluation
from liftworks.experiments.ab.measured_results import evaluate_measurement
from liftworks.experiments.ads.conversions import ARMS, ConversionTrial
from liftworks.jobs.audiences import match_files
from liftworks.jobs.measure import totals
from liftworks.jobs.measure.clickers import clickers_of
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measurements import measure_files
from liftworks.privacy.aes import random_digests
from liftworks.privacy.measurement import contributions, intersection_sum, noise, non_targeting, windows
from liftworks.privacy.measurement.caps import choose_caps
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together
from liftworks.tables import write_csv
from liftworks.tables.ids import digests, locate
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.trials.ad_clicks import ClickLog
from liftworks.tables.trials.units import Units

METRICS = ("cvr", "cpa", "roas", "nthr_a")
SHAPES = {
    "large": {"clickers": 10_000},
    "repeat-clicks": {"clickers": 3000, "clicks": 3.0},
    "thin": {"clickers": 1000},
    "tiny": {"clickers": 200},
}


def in_the_clear(trial: ConversionTrial) -> Evaluation:
    """The defaults' caps, noise and statistics, with keys joined in the clear. Tests show that the sums agree."""
    plan = Measure(events="events", conversions="conversions", non_targeting="listed")
    events, converted, listed = trial.tables.values()
    places, names = pd.factorize(events["id"])
    arms = pd.Categorical(events.groupby(places)["arm"].first())
    sums = {
        "clicks": np.bincount(places),
        "income": np.bincount(places, events["cost"]),
        "displays": np.zeros(len(names)),
    }
    log = ClickLog(Units(arms, sums), pd.DataFrame({"day": _days(events), "unit": places}), _ids(events), "")
    units, opening, clicks, users, cells = clickers_of(log, plan, Path(), date.today(), ARMS[0])

    terms, cents = (
        totals.terms_of(plan, opening, has_values=True),
        (100 * converted["value"]).round().to_numpy(np.int64),
    )
    conversions = contributions.Conversions(digests(_ids(converted)).values, _days(converted), cents)
    caps = choose_caps(*conversions.by_user(), terms)
    records = contributions.records(conversions, caps)
    asked = windows.of_conversions(records.users, records.days, terms.window).view("V21").tolist()
    found = np.zeros((len(ARMS), 4))
    for arm in range(len(ARMS)):
        inside = clicks.arms == arm
        keys = set(windows.of_clicks(clicks.users[inside], clicks.days[inside], terms.window).view("V21").tolist())
        found[arm] = np.array(records.amounts)[[not keys.isdisjoint(row) for row in asked]].sum(axis=0)
    counts = np.bincount(cells[locate(users, digests(_ids(listed)).values) >= 0], minlength=opening.cells)
    for _party in range(2):
        found += np.transpose([noise.laplace(scale, len(ARMS)) for scale in intersection_sum.scales(terms, caps)])
        counts += noise.laplace(non_targeting.scale(terms), opening.cells)
    ready = totals.Readiness(simulated=True, has_values=True)
    measurement = totals.measurement_of(opening, ready, terms, intersection_sum.Sums(found, caps), counts)
    return evaluate_measurement(measurement, units, ARMS[0])


def errors(arguments: argparse.Namespace) -> None:
    print("Percent, for each of", ", ".join(METRICS))
    for name in arguments.shapes:
        null, planted = (
            [
                {result.metric.name: result for result in in_the_clear(trial).overall}
                for trial in (
                    ConversionTrial(**SHAPES[name], **effect, seed=arguments.seed * 10**5 + run) for run in range(runs)
                )
            ]
            for effect, runs in [
                ({"rates": (0.05, 0.05), "listed": (0.3, 0.3)}, arguments.runs),
                ({}, arguments.runs // 4),
            ]
        )
        lifts = {"cvr": 1.0, "cpa": -0.5, "roas": 1.0, "nthr_a": -2 / 3}

        def shares(trials: list[dict], test: Callable) -> str:
            return ", ".join(f"{100 * np.mean([test(each[metric]) for each in trials]):.1f}" for metric in METRICS)

        def misses(result, lifts=lifts) -> bool:
            return (
                result.estimate.lift_low > lifts[result.metric.name]
                or lifts[result.metric.name] > result.estimate.lift_high
            )

        rates = np.array([[each["cvr"].control_observed, each["cvr"].observed] for each in planted])
        print(f"{name}: {len(null)} trials with no effect, and {len(planted)} with one")
        print("  false verdicts:", shares(null, lambda result: result.verdict != UNKNOWN))
        print("  p alone under 0.05:", shares(null, lambda result: result.estimate.p_value < 0.05))
        print("  found better:", shares(planted, lambda result: result.verdict == "better"))
        print("  intervals that miss the lift:", shares(planted, misses))
        print(f"  mean rates {rates.mean(axis=0).round(4)}; both within a point:", end=" ")
        print(f"{100 * (abs(rates - [0.05, 0.1]) <= 0.01).all(axis=1).mean():.1f}", flush=True)


def rates(arguments: argparse.Namespace, folder: Path) -> None:
    for seed in range(arguments.seed, arguments.seed + 3):
        events, converted, _ = ConversionTrial(clickers=10_000, seed=seed).write(folder)
        cvr = measure_files(events, converted)[0].overall[0]
        print(f"seed {seed}: {cvr.control_observed:.2%} against {cvr.observed:.2%}, {cvr.verdict}", flush=True)


def dropping(arguments: argparse.Namespace, _: Path) -> None:
    """The real protocol, with and without one buyer. The attacker learns from runs whose truth it knows."""
    users, days = random_digests(400), np.full(400, 20_000)
    clicks, cents = intersection_sum.Clicks(users, days, np.arange(400) % 2), np.r_[10**6, np.full(99, 5000)]
    for name, terms, runs in [("no noise", Terms(7, None), 10), ("the defaults", Terms(7, 2.0), arguments.runs // 5)]:
        seen, truth = [], np.arange(2 * runs) % 2
        for dropped in truth:
            conversions = contributions.Conversions(users[dropped:100], days[dropped:100], cents[dropped:])
            roles = {
                PUBLISHER: intersection_sum.publisher(clicks, 2, terms),
                ADVERTISER: intersection_sum.advertiser(conversions, 2, terms),
            }
            fields: dict = {}
            sums = play_together(roles, lambda _, sent, fields=fields: fields.update(sent.message.fields))[PUBLISHER]
            seen.append([*sums.totals[0], fields["count"], fields["conversions"], fields["cents"]])
        attacker = RandomForestClassifier(min_samples_leaf=max(1, runs // 20), random_state=0)
        print(f"{name}: right in {cross_val_score(attacker, seen, truth).mean():.0%} of {2 * runs} runs", flush=True)
    print(f"Epsilon 2 allows {expit(2):.0%}.")


def cost(arguments: argparse.Namespace, folder: Path) -> None:
    """200,000 clicks, and 10,000 conversions."""
    trial = ConversionTrial(
        round(100_000 / arguments.clicks), (0.03, 0.04), arguments.clicks, days=28, seed=arguments.seed
    )
    events, converted, _ = trial.tables.values()
    for name, table in {"events": events, "conversions": converted[:10_000]}.items():
        write_csv(table, folder / f"{name}.csv")
        write_csv(table[["id"]], folder / f"{name}-ids.csv")
    print(f"{len(events):,} clicks by {events['id'].nunique():,} users, and {len(converted[:10_000]):,} conversions")
    lists = folder / "events-ids.csv", folder / "conversions-ids.csv"
    match = _cpu(lambda: match_files(*lists, None, folder / "audience", protocol="ecdh"))
    measured = _cpu(lambda: measure_files(folder / "events.csv", folder / "conversions.csv"))
    print(f"ecdh {match:.1f} CPU s, measuring {measured:.1f}: {measured / match:.2f} times")


def _cpu(job: Callable[[], object]) -> float:
    """Of this process and all that it starts."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    job()
    return used() - before


def _days(table: pd.DataFrame) -> np.ndarray:
    return table["date"].to_numpy().astype("datetime64[D]").astype(np.int64)


def _ids(table: pd.DataFrame) -> Column:
    return Sheet(Path("simulated"), table[["id"]]).column("id")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["rates", "errors", "dropping", "cost"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--clicks", type=float, default=1.0, help="for cost: a clicker's mean number of them")
    arguments = parser.parse_args()
    print("The trials are SIMULATED.")
    if arguments.part == "errors":
        return errors(arguments)
    with scratch_home() as folder:
        return {"rates": rates, "dropping": dropping, "cost": cost}[arguments.part](arguments, folder)


if __name__ == "__main__":
    main()
