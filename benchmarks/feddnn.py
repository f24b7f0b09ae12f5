"""FedDNN between two local parties. DATA is a folder with {publisher,advertiser}_{train,test}.csv.gz.

census     test AUC and leakage with the default settings, then with half the clicks hidden and --positive-only
clicks     test AUC with the default settings, beside logistic regressions on one-hot columns
attack     what a publisher rebuilds by asking `ctr predict` about each test user under 32 impressions
market     the true AUC on AdMarket, which is simulated. It needs no DATA
trade-off  AUC against leakage as each protection varies, as a table and a plot
scale      one epoch on the training rows repeated to each size: CPU time, traffic and each party's peak memory
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import scratch_home, show
from liftworks.experiments.ads import AdMarket
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.registry import versions
from liftworks.reports.leakage import leakage_plot

TRADE_OFFS = [
    *({"gradient_noise": noise} for noise in (0, 2, 4, 8)),
    {"label_epsilon": 0.5},
    {"label_epsilon": 20},
    {"label_epsilon": 20, "gradient_noise": 0},
    {"max_leakage": 0.2},
    {"max_leakage": 1, "cut": 64},
]
SHOWN = ["auc_publisher_alone", "leakage_per_batch", "leakage_run_average", "features_rebuilt", "worst_feature_rebuilt"]
SHOWN += ["cut", "embedding_noise", "epsilon", "federates"]
IMPRESSIONS = 32


def table(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / f"{name}.csv.gz", dtype={"id": str})


def measure(data: Path, folder: Path, config: Config, publisher: Path | None = None) -> dict[str, float]:
    """Train, and score the test users. `auc_publisher_alone` is on the validation users."""
    started = time.monotonic()
    parties = Parties(publisher or data / "publisher_train.csv.gz", data / "advertiser_train.csv.gz")
    trained = ctr_jobs.train(parties, "benchmark", config)
    seconds = time.monotonic() - started
    versions.promote(trained.version)
    test = Parties(data / "publisher_test.csv.gz", data / "advertiser_test.csv.gz")
    ctr_jobs.predict(test, trained.version, folder / "ctr.csv")
    scored = pd.read_csv(folder / "ctr.csv").assign(clicked=table(data, "publisher_test")["clicked"])
    aucs = {source: roc_auc_score(rows["clicked"], rows["ctr"]) for source, rows in scored.groupby("source")}
    return {
        "auc": aucs.get("federated", aucs.get("publisher")),
        "auc_unshared": aucs.get("publisher", np.nan),
        **{name: trained.figures[name] for name in SHOWN},
        "mean_ctr": scored["ctr"].mean(),
        "epochs": trained.figures["epochs_run"],
        "seconds": round(seconds),
        "cpu_seconds": round(sum(side.result["cpu_seconds"] for side in trained.sides.values())),
    }


def census(data: Path, folder: Path, settings: dict[str, Any], seeds: int) -> None:
    rows = table(data, "publisher_train")
    for seed in range(seeds):
        hidden = rows.assign(clicked=rows["clicked"] * (np.random.default_rng(seed).random(len(rows)) < 0.5))
        hidden.to_csv(folder / "hidden.csv", index=False)
        positive_only = Config(**settings, seed=seed, positive_only=True, prior=rows["clicked"].mean())
        show({f"default, seed {seed}": measure(data, folder, Config(**settings, seed=seed))})
        show({f"positive only, seed {seed}": measure(data, folder, positive_only, folder / "hidden.csv")})


def clicks(data: Path, folder: Path, settings: dict[str, Any], seeds: int) -> None:
    rows = {f"seed {seed}": measure(data, folder, Config(**settings, seed=seed)) for seed in range(seeds)}
    ours = [table(data, f"publisher_{part}") for part in ("train", "test")]
    joined = [each.merge(table(data, f"advertiser_{part}")) for each, part in zip(ours, ("train", "test"), strict=True)]
    for name, (past, later) in {"regression, publisher": ours, "regression, joined": joined}.items():
        model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(C=0.1))
        columns = past.columns.drop(["id", "clicked"])
        scores = model.fit(past[columns], past["clicked"]).decision_function(later[columns])
        rows[name] = {"auc": roc_auc_score(later["clicked"], scores)}
    show(rows)


def attack(data: Path, folder: Path, settings: dict[str, Any]) -> None:
    """The attacker knows half the users' features, and takes the best of three regressions for each feature."""
    measure(data, folder, Config(**settings))
    users, rows = (
        table(data, "advertiser_test").head(6000),
        table(data, "publisher_test").sample(IMPRESSIONS, random_state=0),
    )
    users[["id"]].merge(rows.drop(columns="id"), how="cross").to_csv(folder / "asked.csv", index=False)
    parties = Parties(folder / "asked.csv", data / "advertiser_test.csv.gz")
    ctr_jobs.predict(parties, versions.champion("benchmark"), folder / "ctr.csv")
    seen = logit(pd.read_csv(folder / "ctr.csv")["ctr"].to_numpy()).reshape(len(users), IMPRESSIONS)
    attackers = RidgeCV(), KNeighborsRegressor(30), HistGradientBoostingRegressor(max_iter=60, max_depth=4)
    shares = {
        name: max(0, *(cross_val_score(attacker, seen, values, cv=2).mean() for attacker in attackers))
        for name, values in users.drop(columns="id").items()
        if values.nunique() > 1
    }
    show({"rebuilt from predictions": {"mean": np.mean([*shares.values()]), "highest": max(shares.values())}})


def market(folder: Path, settings: dict[str, Any], seeds: list[int]) -> None:
    """Each request counts as a click and as none, weighted by its true chance."""
    for seed in seeds:
        files = (simulated := AdMarket(seed=seed)).write(folder / "market")
        version = ctr_jobs.train(Parties(files.publisher, files.advertiser), "benchmark", Config(**settings)).version
        requests = simulated.requests(4000)
        requests = requests[requests["id"].isin(simulated.advertiser_table()["id"])]
        chances, aucs = simulated.click_chance(requests), {}
        for name, rows in {"federated": requests, "alone": requests.assign(id="stranger@example.com")}.items():
            rows.to_csv(folder / "asked.csv", index=False)
            ctr_jobs.predict(Parties(folder / "asked.csv", files.advertiser), version, folder / "ctr.csv")
            scores, outcomes = np.tile(pd.read_csv(folder / "ctr.csv")["ctr"], 2), np.repeat([1, 0], len(rows))
            aucs[name] = roc_auc_score(outcomes, scores, sample_weight=np.r_[chances, 1 - chances])
        show({f"seed {seed} (simulated)": aucs | {"gain": aucs["federated"] - aucs["alone"]}})


def trade_off(data: Path, folder: Path, settings: dict[str, Any], plot: Path) -> None:
    points = {str(changes): measure(data, folder, Config(**settings, **changes)) for changes in TRADE_OFFS}
    show(points)
    curve = {str(each["gradient_noise"]): points[str(each)] for each in TRADE_OFFS if [*each] == ["gradient_noise"]}
    alone = float(np.mean([point["auc_publisher_alone"] for point in points.values()]))
    leakage_plot(curve, alone, "AUC against label leakage, by --gradient-noise").savefig(plot)


def scale(data: Path, folder: Path, settings: dict[str, Any], sizes: list[int]) -> None:
    """CPU seconds are those of both parties' jobs, with start-up, reading, alignment, validation and the audits."""
    ours, theirs = table(data, "publisher_train"), table(data, "advertiser_train")
    ours = ours[ours["id"].isin(theirs["id"])]
    files = folder / "publisher.csv", folder / "advertiser.csv"
    for size in sizes:
        picked = np.arange(size) % len(ours)
        for rows, file in zip((ours, theirs.set_index("id").loc[ours["id"]].reset_index()), files, strict=True):
            rows.iloc[picked].assign(id=[f"user-{number}" for number in range(size)]).to_csv(file, index=False)
        trained = ctr_jobs.train(Parties(*files), "benchmark", Config(**settings, epochs=1))
        cpu_seconds = sum(side.result["cpu_seconds"] for side in trained.sides.values())
        rows_trained = trained.figures["shared_training_rows"]
        figures = {
            "seconds": round(trained.figures["training_seconds"]),
            "cpu_seconds": round(cpu_seconds),
            "rows trained a CPU second": round(rows_trained / cpu_seconds),
            "KB a row trained": trained.sides["publisher"].traffic / rows_trained / 1000,
            **{f"{role}'s peak MB": round(side.peak_memory / 1e6) for role, side in trained.sides.items()},
        }
        show({f"{size:,} rows": figures})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["census", "clicks", "attack", "market", "trade-off", "scale"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--encryption", default="seal", help="`none` gives the same AUC and leakage, far sooner")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--plot", type=Path, default=Path("trade-off.png"))
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    parser.add_argument("--release", type=Path, help="for `scale`: a checkout of the release, to run first")
    arguments = parser.parse_args()
    if release := arguments.release:
        print("The release:", flush=True)
        command = [sys.executable, "-m", "benchmarks.feddnn", "scale", arguments.data.resolve(), "--rows"]
        environment = os.environ | {"PYTHONPATH": str(release.resolve() / "src")}
        subprocess.run([*command, *map(str, arguments.rows)], cwd=release, env=environment, check=True)
        print("This version:", flush=True)
    settings = {"encryption": arguments.encryption}
    with scratch_home() as folder:
        if arguments.part == "census":
            census(arguments.data, folder, settings, arguments.seeds)
        elif arguments.part == "clicks":
            clicks(arguments.data, folder, settings, arguments.seeds)
        elif arguments.part == "attack":
            attack(arguments.data, folder, settings)
        elif arguments.part == "market":
            market(folder, settings, list(range(11, 11 + arguments.seeds)))
        elif arguments.part == "trade-off":
            trade_off(arguments.data, folder, settings, arguments.plot)
        else:
            scale(arguments.data, folder, settings, arguments.rows)


if __name__ == "__main__":
    main()
