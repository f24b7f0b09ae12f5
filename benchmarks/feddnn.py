"""FedDNN between two local parties. DATA is a folder with {publisher,advertiser}_{train,test}.csv.gz.

census     test AUC and leakage with the default settings, then with half the clicks hidden and --positive-only
trade-off  AUC against leakage as each noise varies, as a table and a plot
scale      one epoch on the training rows repeated to each size: CPU time, traffic and each party's peak memory
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import scratch_home, show
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.reports.leakage import leakage_plot

NOISES = [(0, 0), (1, 0.1), (2, 0.1), (4, 0.1), (8, 0.1), (4, 0.03), (4, 0.3), (4, 1)]  # gradient, embedding
SHOWN = ["auc_publisher_alone", "leakage_per_batch", "leakage_run_average", "features_rebuilt", "epsilon"]


def table(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / f"{name}.csv.gz", dtype={"id": str})


def measure(data: Path, folder: Path, config: Config, publisher: Path | None = None) -> dict[str, float]:
    """Train, and score the test users. `auc_publisher_alone` is on the validation users."""
    started = time.monotonic()
    parties = Parties(publisher or data / "publisher_train.csv.gz", data / "advertiser_train.csv.gz")
    trained = ctr_jobs.train(parties, "benchmark", config)
    seconds = time.monotonic() - started
    test = Parties(data / "publisher_test.csv.gz", data / "advertiser_test.csv.gz")
    ctr_jobs.predict(test, trained.version, folder / "ctr.csv")
    scored = pd.read_csv(folder / "ctr.csv").assign(clicked=table(data, "publisher_test")["clicked"])
    aucs = {source: roc_auc_score(rows["clicked"], rows["ctr"]) for source, rows in scored.groupby("source")}
    return {
        "auc": aucs["federated"],
        "auc_unshared": aucs["publisher"],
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


def trade_off(data: Path, folder: Path, settings: dict[str, Any], plot: Path) -> None:
    points = {
        (gradient, embedding): measure(
            data, folder, Config(**settings, gradient_noise=gradient, embedding_noise=embedding)
        )
        for gradient, embedding in NOISES
    }
    show({f"gradient {gradient}, embedding {embedding}": point for (gradient, embedding), point in points.items()})
    curve = {str(gradient): point for (gradient, embedding), point in points.items() if embedding in (0, 0.1)}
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
    parser.add_argument("part", choices=["census", "trade-off", "scale"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--encryption", default="seal", help="`none` gives the same AUC and leakage, far sooner")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--plot", type=Path, default=Path("trade-off.png"))
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    arguments = parser.parse_args()
    settings = {"encryption": arguments.encryption}
    with scratch_home() as folder:
        if arguments.part == "census":
            census(arguments.data, folder, settings, arguments.seeds)
        elif arguments.part == "trade-off":
            trade_off(arguments.data, folder, settings, arguments.plot)
        else:
            scale(arguments.data, folder, settings, arguments.rows)


if __name__ == "__main__":
    main()
