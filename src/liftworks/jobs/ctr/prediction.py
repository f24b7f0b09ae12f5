"""The two sides of a `Predict` plan."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from liftworks import environment
from liftworks.errors import InputError
from liftworks.jobs.ctr.plans import LOSSES_FILE, PREDICTIONS_FILE, Predict
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.side import Side
from liftworks.models.feddnn import prediction
from liftworks.models.feddnn.calibration import log_losses
from liftworks.models.feddnn.embedding_cache import EmbeddingCache
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.models.feddnn.observer import Observer
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import feddnn, versions
from liftworks.registry.versions import ModelVersion
from liftworks.tables import write_csv
from liftworks.tables.clicks import read_impressions, read_users

MAX_THREADS = 4
ANSWERS = "answers"  # under the advertiser's home


def publisher(plan: Predict, side: Side) -> dict[str, Any]:
    share_the_cores()
    version = feddnn.publishers_half(plan.model, plan.pair)
    side.check_masks(plan.model, version.tags.get("masks", ""))
    half = PublisherHalf.load(versions.fetch(version))
    config, path, after = half.config, side.tables[plan.impressions], side.options.get("after")
    table = read_impressions(
        path, side.scratch, config.ids, config.region, after and config.label, config.positive_only
    )
    if after:
        if table.days is None or not (later := table.days > np.datetime64(after)).any():
            raise InputError(f"{path} has no rows dated after {after}. Add them.")
        table = table.where(later)
    ctr, federated = side.play(
        prediction.predict(half, table, side.scratch, Observer(side.say, side.progress), side.most_ids)
    )

    side.out.mkdir(parents=True, exist_ok=True)
    if table.clicks is None:
        source = pd.Categorical.from_codes(federated.astype(np.int8), ["publisher", "federated"])
        write_csv(table.keys().assign(ctr=ctr.round(8), source=source), side.out / PREDICTIONS_FILE)
    else:
        losses = log_losses(table.clicks, half.prior.logged(ctr))
        users = np.where(table.matchable, np.unique(table.digests, return_inverse=True)[1], -1 - np.arange(len(ctr)))
        pd.DataFrame({"loss": losses, "user": users}).to_parquet(side.out / LOSSES_FILE)
    for line in table.findings():
        side.say(line)
    side.progress(1, "done")
    simulated = table.simulated or version.simulated
    return {
        "rows": len(ctr),
        "federated": federated.sum(),
        "mean_ctr": ctr.mean(),
        "simulated": simulated,
        "federates": half.federates,
    }


def advertiser(plan: Predict, side: Side) -> dict[str, Any]:
    share_the_cores()
    half, version = advertisers_half(plan, side)
    table = read_users(side.tables[plan.users], side.scratch, plan.ids, half.terms.region)
    shared, changed = side.play(prediction.answer(answers_of(half, plan), table, side.scratch, side.most_ids))
    stale = [
        f"The features of {changed:,} users have changed. That would show, so it counts from the next training on."
    ]
    findings = table.findings() + stale * bool(changed)
    for line in (
        *findings,
        f"Answered for {shared:,} shared users with {plan.model} version {version.number}.",
    ):
        side.say(line)
    return {"findings": findings}


def answers_of(half: AdvertiserHalf, plan: Predict) -> EmbeddingCache:
    return EmbeddingCache(half, environment.home() / ANSWERS, plan.max_leakage)


def advertisers_half(plan: Predict, side: Side) -> tuple[AdvertiserHalf, ModelVersion]:
    """The partner of the publisher's half. Refuses a plan whose settings are not those of its training."""
    if (version := feddnn.advertisers_half(plan.model, plan.pair, side.job.member(PUBLISHER).name)) is None:
        raise RefusalError(
            f"{side.job.member(ADVERTISER).name} has no half of {plan.model} from the same training run as the "
            "publisher's, and halves of different runs cannot work together. Use the advertiser that the model was "
            "trained with, or train again."
        )
    side.check_masks(plan.model, version.tags.get("masks", ""))
    half = AdvertiserHalf.load(versions.fetch(version))
    terms = half.terms
    if (plan.ids, plan.encryption) != (terms.ids, terms.encryption):
        raise RefusalError(f"{plan.model} was trained with --ids {terms.ids} and --encryption {terms.encryption}.")
    return half, version


def share_the_cores() -> None:
    """The peer may be on this machine, and threads that wait for busy cores make small networks crawl."""
    torch.set_num_threads(max(1, min(MAX_THREADS, torch.get_num_threads() // 2)))
