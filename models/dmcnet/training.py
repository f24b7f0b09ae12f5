"""Training a DMCNet: validate on the last days, finish on all of them, then bootstrap."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
import torch

from liftworks.errors import InputError
from liftworks.models.dmcnet.batch import Batch
from liftworks.models.dmcnet.config import Config, Variant
from liftworks.models.dmcnet.evidence import Evidence
from liftworks.models.dmcnet.features import Context, Encoder
from liftworks.models.dmcnet.fitting import anneal, bootstrap, fit_until_no_better
from liftworks.models.dmcnet.logs import check_enough, kind_of, last_training_day, shown_in
from liftworks.models.dmcnet.model import Card, DMCNet
from liftworks.tables import Dataset

Progress = Callable[[str, int, Mapping[str, float]], None]  # the stage, its epoch, and that epoch's losses


def quietly(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
    """The default `Progress`."""


class Split(NamedTuple):
    """A log cut by time. Nothing in `training`, nor any amount in `encoder`, comes from the validation days."""

    dataset: Dataset
    last_training_day: pd.Timestamp
    encoder: Encoder
    evidence: Evidence
    training: Batch
    validation: Batch

    @classmethod
    def of(cls, dataset: Dataset) -> "Split":
        check_enough(dataset)
        cut, context = last_training_day(dataset), Context.of(dataset)
        encoder = Encoder.fit(dataset, cut)
        evidence = Evidence("", [], 0.0, 0.0, 0.0)
        if dataset.visits is not None:
            whole = shown_in(dataset)
            evidence = Evidence.of(whole, encoder.scale_of(whole.showings["shop_id"], context))
        training = encoder.encode(shown_in(dataset.until(cut)), context)
        return cls(dataset, cut, encoder, evidence, training, encoder.encode(shown_in(dataset, after=cut), context))

    def config(self, variant: Variant = "auto", seed: int = 0) -> Config:
        """The default hyperparameters for this log."""
        offers = self.dataset.visits is None
        if variant == "auto":
            variant = "paper" if offers else "intent"
        if variant == "intent" and offers:
            raise InputError("The intent variant needs baskets, and an offers log has none. Use --variant paper.")
        if variant != "intent" and self.evidence.why_assumed:
            raise InputError(
                f"{self.evidence.why_assumed}, so variant {variant} has nothing to learn. Use --variant auto."
            )
        config = Config.for_variant(variant, seed=seed)
        return replace(config, replicas=0, epochs=8, finish_epochs=16) if self.evidence.why_assumed else config


def fit(split: Split, config: Config, progress: Progress = quietly) -> DMCNet:
    """A model of the training days alone, stopped early on the validation days."""
    torch.manual_seed(config.seed)
    dataset, last_day = split.dataset, f"{split.last_training_day:%Y-%m-%d}"
    card = Card(config, kind_of(dataset), split.evidence, last_day, dataset.fingerprint, dataset.simulated)
    network = card.new_network(split.encoder)
    network.start_near(split.training)
    schedule = config.epochs, config.patience, config.learning_rate
    fit_until_no_better(network, split.training, split.validation, *schedule, partial(progress, "fit"))
    return DMCNet(card, split.encoder, network, [], Context.of(dataset))


def finish(model: DMCNet, dataset: Dataset, progress: Progress = quietly) -> DMCNet:
    """Carry a fitted model through the validation days too: they hold the newest shops, menus and levels."""
    config, context = model.card.config, Context.of(dataset)
    torch.manual_seed(config.seed)
    encoder = model.encoder.with_all_days(dataset)
    data = encoder.encode(shown_in(dataset), context)
    recent = encoder.encode(shown_in(dataset, after=last_training_day(dataset)), context)

    network = copy.deepcopy(model.network)
    anneal(network, data, config.finish_epochs, config.learning_rate, partial(progress, "finish"))
    replicas = [
        bootstrap(
            network, data, config.replica_epochs, config.learning_rate / 2, partial(progress, f"replica {number}")
        )
        for number in range(1, config.replicas + 1)
    ]
    for each in (network, *replicas):
        each.calibrate(recent)
    return DMCNet(replace(model.card, last_day=f"{dataset.last_day:%Y-%m-%d}"), encoder, network, replicas, context)


def train(dataset: Dataset, variant: Variant = "auto", seed: int = 0) -> DMCNet:
    """Train with the defaults, without tracking."""
    split = Split.of(dataset)
    return finish(fit(split, split.config(variant, seed)), dataset)
