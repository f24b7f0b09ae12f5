"""Tasks that train and use a click model. The parties work in processes of their own, so these import no torch."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from prefect import runtime, task
from prefect.cache_policies import NO_CACHE

from liftworks import saved_results
from liftworks.errors import InputError
from liftworks.experiments.ads import AdMarket
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.runtime.local import name_of
from liftworks.models.feddnn.config import Config
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import markets
from liftworks.registry.names import default_name
from liftworks.registry.tracking import run_url
from liftworks.registry.versions import ModelVersion
from liftworks.reports import leakage
from liftworks.tasks import reporting, results
from liftworks.tasks.audience.screening import SIMULATED_NOTE
from liftworks.tasks.parties import listener

SAMPLE = AdMarket(users=2000, daily_impressions=600)  # what a flow runs on when given no tables


@dataclass(frozen=True)
class RegisteredFedDNN:
    version: ModelVersion
    lines: list[str]
    curve: list[dict[str, float]]
    log_loss: float  # of the finished model, on the held-out rows


def parties_of(publisher: str, advertiser: str, peer: str, scratch: Path) -> Parties:
    if publisher:
        return Parties(publisher, advertiser, peer)
    files = SAMPLE.write(scratch / "simulated-sample")
    return Parties(files.publisher, files.advertiser)


def default_model_name(parties: Parties, new: bool) -> str:
    """After the publisher's table. Another market's, or another advertiser's, of that name gets a name of its own."""

    def belongs(champion: ModelVersion, same_place: bool | None) -> bool:
        same_peer = champion.tags.get("peer") == (parties.peer or name_of(ADVERTISER))
        return same_place is not False and same_peer and champion.simulated == parties.simulated

    parties.fingerprint()  # so that a mistyped path takes no name
    usual = default_name("feddnn", Path(parties.publisher).name)
    if new:
        return markets.name_for(usual, parties.origin(), belongs)
    if name := markets.existing_name(usual, parties.origin(), belongs):
        return name
    raise InputError("No model was named after these tables. Give --model, or train one first.")


@task(name="Train FedDNN", cache_policy=NO_CACHE)
def train_model(
    parties: Parties,
    name: str,
    config: Config,
    until: str = "",
    tags: Mapping[str, object] | None = None,
    parent: str | None = None,
) -> RegisteredFedDNN:
    """Train, audit and register the next version of `name`. Promoting it is the flow's decision."""
    tags = {**(tags or {}), "prefect.flow_run": str(runtime.flow_run.id)}
    saved_results.note(name, f"the checkpoints of {name}, if it had come so far, from which the same command resumes")
    trained = ctr_jobs.train(
        parties, name, config, until=until, tags=tags, parent=parent, listener=listener("Training")
    )
    saved_results.note(name, f"{name} version {trained.version.number}")
    figures, version = trained.figures, trained.version
    simulated, traffic = version.simulated, trained.sides[PUBLISHER].traffic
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
    reporting.publish(
        "ctr-training",
        reporting.labelled(f"{name} version {version.number}", simulated),
        reporting.paragraphs(lines),
        reporting.link("Open the run in MLflow", run_url(version.run_id, later=True)),
        reporting.picture("AUC against leakage", image.getvalue(), "image/png"),
    )
    return RegisteredFedDNN(
        version,
        [*lines, f"MLflow run: {run_url(version.run_id) or version.run_id}"],
        trained.curve,
        figures["log_loss"],
    )


@task(name="Predict clicks", cache_policy=NO_CACHE)
def predict_rows(
    parties: Parties, version: ModelVersion, out: Path, max_leakage: float | None = None
) -> reporting.Outcome:
    used = f"{version.name} version {version.number}"
    with results.saving(f"Clicks by {used}", out, parties.simulated or version.simulated, personal=True) as keep:
        counts = ctr_jobs.predict(parties, version, out, max_leakage=max_leakage, listener=listener("Predicting"))
        links = keep([out])
    rows, federated = counts["rows"], counts["federated"]
    lines = [
        *[SIMULATED_NOTE] * counts["simulated"],
        f"Scored {rows:,} rows with {used}: {federated:,} federated, and "
        f"{rows - federated:,} by the publisher alone. The mean chance of a click is {counts['mean_ctr']:.2%}.",
    ]
    if not counts["federates"]:
        lines.append(leakage.NO_GAIN)
    elif not federated:
        lines.append("There are no shared ids. If some were expected, check that both tables hold the same kind of id.")
    reporting.publish(
        "ctr-prediction",
        reporting.labelled("Predicted clicks", counts["simulated"]),
        links,
        reporting.paragraphs(lines),
    )
    return reporting.Outcome(lines, [out], version.name, version.number)
