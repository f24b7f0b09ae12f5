"""Tasks that train and use a click model. The parties work in processes of their own, so these import no torch."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from prefect import runtime, task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ads import AdMarket
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.privacy.roles import PUBLISHER
from liftworks.registry.tracking import run_url
from liftworks.registry.versions import ModelVersion
from liftworks.reports import leakage
from liftworks.tasks import telling
from liftworks.tasks.audience import SIMULATED_NOTE
from liftworks.tasks.parties import listener

SAMPLE = AdMarket(users=2000, daily_impressions=600)  # what a flow runs on when given no tables


@dataclass(frozen=True)
class Trained:
    version: ModelVersion
    lines: list[str]
    curve: list[dict[str, float]]
    log_loss: float  # of the finished model, on the held-out rows


def parties_of(publisher: str, advertiser: str, peer: str, scratch: Path) -> Parties:
    if publisher:
        return Parties(publisher, advertiser, peer)
    files = SAMPLE.write(scratch / "simulated-sample")
    return Parties(files.publisher, files.advertiser)


@task(name="Train FedDNN", cache_policy=NO_CACHE)
def train_model(
    parties: Parties,
    name: str,
    config: Config,
    until: str = "",
    tags: Mapping[str, object] | None = None,
    parent: str | None = None,
) -> Trained:
    """Train, audit and register the next version of `name`. Promoting it is the flow's decision."""
    tags = {**(tags or {}), "prefect.flow_run": str(runtime.flow_run.id)}
    trained = ctr_jobs.train(
        parties, name, config, until=until, tags=tags, parent=parent, listener=listener("Training")
    )
    figures, version = trained.figures, trained.version
    simulated, traffic = version.tags["simulated"] == "True", trained.sides[PUBLISHER].traffic
    how = "with NO encryption" if config.encryption == "none" else f"under {config.encryption}"
    lines = [
        *[SIMULATED_NOTE] * simulated,
        f"Trained {name} version {version.number} {how}, with {figures['shared_users']:,} shared users: "
        f"epoch {figures['best_epoch']} of {figures['epochs_run']} was the best. "
        f"It took {figures['training_seconds']:,.0f} s and {traffic / 1e6:,.0f} MB.",
        *leakage.accuracy(figures, trained.first_day_held_out),
        leakage.label_leakage(figures),
        *([leakage.feature_leakage(figures)] if "epsilon" in figures else []),
    ]
    leakage.run_plot(trained.curve, figures["auc_publisher_alone"], simulated).savefig(
        image := io.BytesIO(), format="png"
    )
    url = run_url(version.run_id)
    telling.publish(
        "ctr-training",
        telling.labelled(f"{name} version {version.number}", simulated),
        telling.paragraphs(lines),
        telling.link("Open the run in MLflow", url),
        telling.picture("AUC against leakage", image.getvalue(), "image/png"),
    )
    return Trained(version, [*lines, f"MLflow run: {url or version.run_id}"], trained.curve, figures["log_loss"])


@task(name="Predict clicks", cache_policy=NO_CACHE)
def predict_rows(
    parties: Parties, version: ModelVersion, out: Path, max_leakage: float | None = None
) -> telling.Outcome:
    counts = ctr_jobs.predict(parties, version, out, max_leakage=max_leakage, listener=listener("Predicting"))
    rows, federated = counts["rows"], counts["federated"]
    lines = [
        *[SIMULATED_NOTE] * counts["simulated"],
        f"Scored {rows:,} rows with {version.name} version {version.number}: {federated:,} federated, and "
        f"{rows - federated:,} by the publisher alone. The mean chance of a click is {counts['mean_ctr']:.2%}.",
    ]
    if not counts["federates"]:
        lines.append(leakage.NO_GAIN)
    elif not federated:
        lines.append("There are no shared ids. If some were expected, check that both tables hold the same kind of id.")
    telling.publish(
        "ctr-prediction", telling.labelled("Predicted clicks", counts["simulated"]), telling.paragraphs(lines)
    )
    return telling.Outcome(lines, [out], version.name, version.number)
