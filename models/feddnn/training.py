"""A whole training, from a party's table to its half. Each party calls its function with a link to the other."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import lightning
import numpy as np
import torch

from liftworks.errors import InputError
from liftworks.models.feddnn import alignment, prediction, reconstruction_attack
from liftworks.models.feddnn.advertiser import AdvertiserTraining, secret_network
from liftworks.models.feddnn.checkpoints import Checkpoints, token_in
from liftworks.models.feddnn.config import MAX_WIDTH, Config, SharedConfig
from liftworks.models.feddnn.cost_estimate import describe_cost
from liftworks.models.feddnn.embedding_cache import EmbeddingCache
from liftworks.models.feddnn.evaluation import calibrate_and_evaluate
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.models.feddnn.leakage_guard import FRESH, LeakageGuard
from liftworks.models.feddnn.learner import Labels
from liftworks.models.feddnn.networks import FederatedNetwork, PublisherOnlyNetwork
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.perturbation import epsilon, randomised_response
from liftworks.models.feddnn.publisher import PublisherTraining
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import ValidationSplit, require_both_classes
from liftworks.models.feddnn.supervised import LocalTraining
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Link, play, receive
from liftworks.tables.clicks import Impressions, Keyed, fingerprint
from liftworks.tables.digest import Digests
from liftworks.tables.ids import MAX_IDS

MIN_SHARED = 10  # users

Half = TypeVar("Half", PublisherHalf, AdvertiserHalf)


@dataclass(frozen=True)
class TrainingContext:
    """One party's surroundings. A run resumes one with the same `checkpoints` folder, `names`, data and settings."""

    link: Link
    scratch: Path
    checkpoints: Path
    names: tuple[str, ...] = ()  # such as the model's and the peer's
    observer: Observer = field(default_factory=Observer)
    callbacks: Collection[lightning.Callback] = ()
    answers: Path | None = None  # the advertiser's folder of them
    secret: bytes = field(default_factory=secrets.token_bytes, repr=False)  # the publisher's, for its flips
    most_ids: int = MAX_IDS  # in either table


@dataclass(frozen=True)
class TrainedHalf(Generic[Half]):
    half: Half
    figures: dict[str, float]
    checkpoints: Checkpoints  # to clear once the half is safely stored
    curve: list[dict[str, float]]  # the publisher's figures after each epoch
    first_day_held_out: str | None = None


def train_publisher(table: Impressions, config: Config, setting: TrainingContext) -> TrainedHalf[PublisherHalf]:
    link, observer = setting.link, setting.observer
    split, shared = _align_and_split(table, config, setting)
    encoder = Encoder.fit(table.features, split.training, config.categorical)
    matrix = RowFile(encoder.columns(table.features), setting.scratch)
    for line in table.findings():
        observer.say(line)

    offer = receive(link, ADVERTISER, "feddnn.checkpoints")
    width = offer.integer("width", config.cut or 1, config.cut or MAX_WIDTH)
    torch.manual_seed(config.seed)
    labels = Labels.of(split.clicked, encoder, matrix, split.training, config.seed)
    # Nothing that the advertiser gets may depend on the true labels, so the exchange has a regression of its own.
    rows = f"labels {fingerprint(table.path)} {len(split.clicked)}".encode()
    flipped = randomised_response(split.clicked, config.label_epsilon, setting.secret + rows)
    shown = Labels.of(flipped, encoder, matrix, split.training, config.seed)
    alone, joint = (
        labels.start(PublisherOnlyNetwork(encoder, config)),
        shown.start(FederatedNetwork(encoder, config, width)),
    )
    checkpoints = _checkpoints(table, shared, setting, config, hashlib.sha256(shown.clicked.tobytes()).digest())
    theirs = offer.text("tokens").split()
    resumed = next((token for token in checkpoints.tokens() if token in theirs), "")
    module = PublisherTraining(joint, config, matrix, split, shown, link, checkpoints, observer)
    if resumed:
        checkpoints.restore(resumed, module)
        observer.say(f"Resuming from the last checkpoint that both parties hold, {module.position()}.")
    observer.say(describe_cost(config, width, len(module.rows), len(module.groups.users), module.epochs_left()))

    pair = secrets.token_hex(16)
    schedule = {"batches": module.batches, "validation_batches": module.validation_batches}
    link.send(Message("feddnn.start", {"pair": pair, "checkpoint": resumed, **schedule}))
    module.fit(*setting.callbacks)
    z = play(prediction.ask_for_all(config, module.best_share.numpy(), len(shared)), {ADVERTISER: link})
    LocalTraining(alone, config, matrix, split, labels, observer).keep_best()
    half, figures, curve = calibrate_and_evaluate(module, pair, encoder, split, labels, alone, torch.from_numpy(z))
    return TrainedHalf(half, figures | {"shared_users": len(shared)}, checkpoints, curve, split.first_day_held_out)


def train_advertiser(table: Keyed, terms: SharedConfig, setting: TrainingContext) -> TrainedHalf[AdvertiserHalf]:
    link, observer = setting.link, setting.observer
    play(alignment.check_categorical(table, terms.categorical, ADVERTISER), {PUBLISHER: link})
    shared = play(alignment.shared_users(table, ADVERTISER, setting.most_ids), {PUBLISHER: link})
    receive(link, PUBLISHER, "feddnn.enough")
    rows = alignment.rows_of(table, shared)
    encoder = Encoder.fit(table.features, rows, terms.categorical)
    matrix = RowFile((column[rows] for column in encoder.columns(table.features)), setting.scratch)
    for line in table.findings():
        observer.say(line)

    checkpoints = _checkpoints(table, shared, setting, terms)
    sample = matrix[np.arange(min(len(shared), reconstruction_attack.SAMPLE))]  # digests put users in a random order
    network = secret_network(encoder, terms, sample)
    guard = LeakageGuard(encoder, sample, terms, width := len(network.wide.bias))
    link.send(Message("feddnn.checkpoints", {"tokens": " ".join(checkpoints.tokens()), "width": width}))
    start = receive(link, PUBLISHER, "feddnn.start")
    module = AdvertiserTraining(network, terms, guard, matrix, shared, start, link, checkpoints, observer)
    if resumed := token_in(start):
        if resumed not in checkpoints.tokens():
            raise start.malformed("checkpoint", "one that we hold")
        checkpoints.restore(resumed, module)
        observer.say(f"Resuming from the last checkpoint that both parties hold, {module.position()}.")
    module.fit(*setting.callbacks)

    noise, rebuilt = guard.last_noise(int(module.epoch), module.best)
    pair, key = token_in(start, "pair"), module.key.numpy().tobytes()
    half = AdvertiserHalf(pair, terms, encoder, module.best_share.numpy(), module.best.eval(), noise, key, rebuilt.mean)
    embeddings, _ = EmbeddingCache(half, setting.answers).to(shared, matrix, np.arange(len(shared)))
    play(prediction.answer_for_all(half, embeddings), {PUBLISHER: link})
    # Given the last release, each of training's is a difference of two embeddings under the fresh noise.
    least = min(noise[-1], guard.ladder[guard.rungs[: module.epoch].min()])
    figures = {
        "shared_users": len(shared),
        "cut": width,
        "embedding_noise": noise[-1],
        "features_rebuilt": rebuilt.mean,
        "worst_feature_rebuilt": rebuilt.worst,
        "epsilon_per_release": epsilon(noise[-1]),
        "epsilon": epsilon(least, 1 + 4 * int(module.epoch) / FRESH**2),
    }
    return TrainedHalf(half, figures, checkpoints, [])


def _align_and_split(table: Impressions, config: Config, setting: TrainingContext) -> tuple[ValidationSplit, Digests]:
    assert table.clicks is not None
    links = {ADVERTISER: setting.link}
    require_both_classes(table, table.clicks, "rows")
    play(alignment.check_categorical(table, config.categorical, PUBLISHER), links)
    shared = play(alignment.shared_users(table, PUBLISHER, setting.most_ids), links)
    if len(shared) < MIN_SHARED:
        found = f"only {len(shared)} shared ids" if len(shared) else "no shared ids"
        raise InputError(
            f"{table.path} and the advertiser's table have {found}, and training needs {MIN_SHARED}. Check that both "
            "hold the same kind of id, and whether --ids should normalise them."
        )
    split = ValidationSplit.of(table, alignment.users_of(table, shared), config.seed)
    require_both_classes(table, split.clicked[split.shared(split.training)], "training rows of shared users")
    setting.link.send(Message("feddnn.enough"))
    rows = int((split.users >= 0).sum())
    setting.observer.say(f"{len(shared):,} users are shared, with {rows:,} of the {len(split.users):,} rows.")
    return split, shared


def _checkpoints(table: Keyed, shared: Digests, setting: TrainingContext, *more: object) -> Checkpoints:
    users = hashlib.sha256(shared.tobytes()).digest()
    return Checkpoints(setting.checkpoints, setting.names, fingerprint(table.path), users, *more)
