"""A whole training, from a party's table to its half. Each party calls its function with a link to the other."""

import hashlib
import math
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import lightning
import numpy as np
import torch

from liftworks.errors import InputError
from liftworks.models.feddnn import alignment, rebuilding
from liftworks.models.feddnn.advertiser import AdvertiserTraining, secret_network
from liftworks.models.feddnn.checkpoints import Checkpoints, token_in
from liftworks.models.feddnn.config import Config, Terms
from liftworks.models.feddnn.expectation import expectation
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.finishing import finish
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.models.feddnn.networks import Alone, Joint
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.perturbation import epsilon, perturbed, secret_normal
from liftworks.models.feddnn.publisher import PublisherTraining
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Split, require_both_classes
from liftworks.models.feddnn.supervised import AloneTraining
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Link, play, receive
from liftworks.tables.clicks import Impressions, Keyed, fingerprint
from liftworks.tables.digest import Digests

LEAST_SHARED = 10  # users

Half = TypeVar("Half", PublisherHalf, AdvertiserHalf)


@dataclass(frozen=True)
class Setting:
    """One party's surroundings. A run resumes one with the same `checkpoints` folder, `names`, data and settings."""

    link: Link
    scratch: Path
    checkpoints: Path
    names: tuple[str, ...] = ()  # such as the model's and the peer's
    observer: Observer = field(default_factory=Observer)
    callbacks: Collection[lightning.Callback] = ()


@dataclass(frozen=True)
class Trained(Generic[Half]):
    half: Half
    figures: dict[str, float]
    checkpoints: Checkpoints  # to clear once the half is safely stored
    curve: list[dict[str, float]]  # the publisher's figures after each epoch
    first_day_held_out: str | None = None


def train_publisher(table: Impressions, config: Config, setting: Setting) -> Trained[PublisherHalf]:
    link, observer = setting.link, setting.observer
    split, shared = _align_and_split(table, config, setting)
    encoder = Encoder.fit(table.features, split.training, config.categorical)
    matrix = RowFile(encoder.columns(table.features), setting.scratch)
    for line in table.findings():
        observer.say(line)

    torch.manual_seed(config.seed)
    alone, joint = Alone(encoder, config), Joint(encoder, config)
    checkpoints = _checkpoints(table, shared, setting, config, hashlib.sha256(split.clicked.tobytes()).digest())
    theirs = receive(link, ADVERTISER, "feddnn.checkpoints").text("tokens").split()
    resumed = next((token for token in checkpoints.tokens() if token in theirs), "")
    module = PublisherTraining(joint, alone, config, matrix, split, link, checkpoints, observer)
    if resumed:
        checkpoints.restore(resumed, module)
        observer.say(f"Resuming from the last checkpoint that both parties hold, {module.position()}.")
    observer.say(expectation(config, len(module.rows), len(module.groups.users), module.epochs_left()))

    pair = secrets.token_hex(16)
    schedule = {"batches": module.batches, "validation_batches": module.validation_batches}
    link.send(Message("feddnn.start", {"pair": pair, "checkpoint": resumed, **schedule}))
    if not resumed:
        own = AloneTraining(alone, config, matrix, split, observer)
        own.fit()
        alone.load_state_dict(own.learner.best.state_dict())
        if module.borrows_bottom:
            module.learner.start_from(alone)
    module.fit(*setting.callbacks)
    half, figures, curve = finish(module, pair, encoder, split)
    return Trained(half, figures | {"shared_users": len(shared)}, checkpoints, curve, split.first_day_held_out)


def train_advertiser(table: Keyed, terms: Terms, setting: Setting) -> Trained[AdvertiserHalf]:
    link, observer = setting.link, setting.observer
    play(alignment.check_categorical(table, terms.categorical, ADVERTISER), {PUBLISHER: link})
    shared = play(alignment.shared_users(table, ADVERTISER), {PUBLISHER: link})
    receive(link, PUBLISHER, "feddnn.enough")
    rows = alignment.rows_of(table, shared)
    encoder = Encoder.fit(table.features, rows, terms.categorical)
    matrix = RowFile((column[rows] for column in encoder.columns(table.features)), setting.scratch)
    for line in table.findings():
        observer.say(line)

    checkpoints = _checkpoints(table, shared, setting, terms)
    link.send(Message("feddnn.checkpoints", {"tokens": " ".join(checkpoints.tokens())}))
    start = receive(link, PUBLISHER, "feddnn.start")
    sample = matrix[np.arange(min(len(shared), rebuilding.SAMPLE))]  # digests put users in a random order
    network = secret_network(encoder, terms, torch.from_numpy(sample))
    module = AdvertiserTraining(network, terms, matrix, start, link, checkpoints, observer)
    if resumed := token_in(start):
        if resumed not in checkpoints.tokens():
            raise start.malformed("checkpoint", "one that we hold")
        checkpoints.restore(resumed, module)
        observer.say(f"Resuming from the last checkpoint that both parties hold, {module.position()}.")
    module.fit(*setting.callbacks)

    half = AdvertiserHalf(token_in(start, "pair"), terms, encoder, module.best_share.numpy(), module.best.eval())
    # The publisher is taken to average a typical user's embeddings over the run, as though the network stood still.
    noise = secret_normal(len(sample), terms.width) / math.sqrt(max(1.0, float(module.releases.median())))
    seen = perturbed(module.best(torch.from_numpy(sample)), terms.embedding_noise, noise)
    rebuilt = rebuilding.rebuilt(encoder, sample, seen.numpy())
    figures = {
        "shared_users": len(shared),
        "features_rebuilt": rebuilt.mean,
        "worst_feature_rebuilt": rebuilt.worst,
        "epsilon_per_release": epsilon(terms.embedding_noise),
        "epsilon": epsilon(terms.embedding_noise, int(module.releases.max())),
    }
    return Trained(half, figures, checkpoints, [])


def _align_and_split(table: Impressions, config: Config, setting: Setting) -> tuple[Split, Digests]:
    assert table.clicks is not None
    links = {ADVERTISER: setting.link}
    require_both_classes(table, table.clicks, "rows")
    play(alignment.check_categorical(table, config.categorical, PUBLISHER), links)
    shared = play(alignment.shared_users(table, PUBLISHER), links)
    if len(shared) < LEAST_SHARED:
        found = f"only {len(shared)} shared ids" if len(shared) else "no shared ids"
        raise InputError(
            f"{table.path} and the advertiser's table have {found}, and training needs {LEAST_SHARED}. Check that both "
            "hold the same kind of id, and whether --ids should normalise them."
        )
    split = Split.of(table, alignment.users_of(table, shared), config.seed)
    require_both_classes(table, split.clicked[split.shared(split.training)], "training rows of shared users")
    setting.link.send(Message("feddnn.enough"))
    rows = int((split.users >= 0).sum())
    setting.observer.say(f"{len(shared):,} users are shared, with {rows:,} of the {len(split.users):,} rows.")
    return split, shared


def _checkpoints(table: Keyed, shared: Digests, setting: Setting, *more: object) -> Checkpoints:
    users = hashlib.sha256(shared.tobytes()).digest()
    return Checkpoints(setting.checkpoints, setting.names, fingerprint(table.path), users, *more)
