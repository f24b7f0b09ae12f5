"""The two sides of a `Train` plan. Each has a run, and ends with a half, in its own MLflow."""

import json
import math
import time
from typing import Any

import numpy as np

from liftworks import environment
from liftworks.errors import InputError
from liftworks.jobs.ctr.plans import Train
from liftworks.jobs.ctr.prediction import ANSWERS, share_the_cores
from liftworks.jobs.masking import secret_key
from liftworks.jobs.runtime.side import Side
from liftworks.models.feddnn.config import Config, SharedConfig
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.training import TrainingContext, train_advertiser, train_publisher
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import feddnn, versions
from liftworks.registry.tracking import Run, start_run
from liftworks.reports.leakage import feature_leakage, run_plot
from liftworks.tables.clicks import Impressions, fingerprint, read_impressions, read_users


def publisher(plan: Train, side: Side) -> dict[str, Any]:
    started, config = time.monotonic(), Config(**side.options.get("config", {}) | plan.terms())
    share_the_cores()
    table = _impressions(plan, side, config)
    about = {
        "peer": side.job.member(ADVERTISER).name,
        "encryption": plan.encryption,
        "fingerprint": fingerprint(table.path),
        "last_day": "" if table.days is None else str(table.days.max()),
        "simulated": table.simulated,
        "masks": side.masks,
        **side.options.get("tags", {}),
    }
    title = f"{plan.model}: the publisher's half{' (simulated)' if table.simulated else ''}"
    tags, parent = about | {"model": plan.model, "job": side.job.id}, side.options.get("parent")
    with start_run(feddnn.EXPERIMENT, title, params=config.model_dump(), tags=tags, parent=parent) as run:
        trained = train_publisher(table, config, _setting(plan, side, ADVERTISER, run))
        figures = trained.figures | {"training_seconds": time.monotonic() - started}
        run.log_metrics(figures)
        run.log_figure(run_plot(trained.curve, figures["auc_publisher_alone"], table.simulated), "leakage")
        side.expect(ADVERTISER, "feddnn.stored")  # so that no version of ours lacks its partner
        feddnn.register_publisher(plan.model, run, trained.half, about | {"last_days": json.dumps(table.last_days())})
    side.links[ADVERTISER].send(Message("feddnn.stored"))
    trained.checkpoints.clear()
    side.progress(1, "both halves are registered")
    return {
        "pair": trained.half.pair,
        "figures": figures,
        "curve": trained.curve,
        "first_day_held_out": trained.first_day_held_out,
        "cpu_seconds": time.process_time(),
    }


def advertiser(plan: Train, side: Side) -> dict[str, Any]:
    share_the_cores()
    table, peer = read_users(side.tables[plan.users], side.scratch, plan.ids, plan.region), side.job.member(PUBLISHER)
    title = f"{plan.model}: the advertiser's half{' (simulated)' if table.simulated else ''}"
    tags = {"model": plan.model, "job": side.job.id, "peer": peer.name, "simulated": table.simulated}
    with start_run(feddnn.EXPERIMENT, title, params=plan.terms(), tags=tags) as run:
        trained = train_advertiser(table, SharedConfig(**plan.terms()), _setting(plan, side, PUBLISHER, run))
        run.log_metrics({name: value for name, value in trained.figures.items() if math.isfinite(value)})
        versions.tag(feddnn.register_advertiser(plan.model, run, trained.half, peer.name), {"masks": side.masks})
    side.say(feature_leakage(trained.figures))
    side.links[PUBLISHER].send(Message("feddnn.stored"))
    side.expect(PUBLISHER, "feddnn.stored")
    trained.checkpoints.clear()
    return {"figures": trained.figures, "findings": table.findings(), "cpu_seconds": time.process_time()}


def _impressions(plan: Train, side: Side, config: Config) -> Impressions:
    path = side.tables[plan.impressions]
    table = read_impressions(path, side.scratch, plan.ids, plan.region, config.label, config.positive_only)
    if not (until := side.options.get("until")):
        return table
    if table.days is None or not (early := table.days <= np.datetime64(until)).any():
        raise InputError(f"{path} has no rows dated {until} or earlier. Give it a `date` column and a longer history.")
    return table.where(early)


def _setting(plan: Train, side: Side, peer: str, run: Run) -> TrainingContext:
    checkpoints = environment.create_home("checkpoints")
    checkpoints.chmod(0o700)
    observer = Observer(side.say, side.progress, run.log_metrics)
    # A run must not resume from one that saw other columns, or other masks.
    seen = [repr((each.columns, each.masks)) for each in side.selections.values()]
    names = (plan.model, side.job.member(peer).name, *seen)
    return TrainingContext(
        side.links[peer],
        side.scratch,
        checkpoints,
        names,
        observer,
        answers=environment.home() / ANSWERS,
        secret=secret_key(environment.home()),
        most_ids=side.most_ids,
    )
