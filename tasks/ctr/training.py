"""The task that trains a click model. The parties work in processes of their own, so it imports no torch."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

from prefect import runtime, task
from prefect.cache_policies import NO_CACHE

from liftworks import saved_results
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.privacy.roles import PUBLISHER
from liftworks.registry.tracking import run_url
from liftworks.registry.versions import ModelVersion
from liftworks.reports import leakage
from liftworks.tasks import reporting
from liftworks.tasks.audience.screening import SIMULATED_NOTE
from liftworks.tasks.parties import listener


@dataclass(frozen=True)
class RegisteredFedDNN:
    version: ModelVersion
    lines: list[str]
    curve: list[dict[str, float]]
    log_loss: float  # of the finished model, on the held-out rows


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
