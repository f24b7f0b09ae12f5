"""Training a DMCNet: validate on the last days, finish on all of them, then measure how sure it is."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
import torch

from liftworks.errors import InputError
from liftworks.models.dmcnet.batch import Batch
from liftworks.models.dmcnet.config import DMCNetConfig, Variant
from liftworks.models.dmcnet.evidence import Evidence, contrasts
from liftworks.models.dmcnet.exposures import ExposureLog
from liftworks.models.dmcnet.features import Context, Encoder
from liftworks.models.dmcnet.fitting import anneal, bootstrap, fit_with_early_stopping
from liftworks.models.dmcnet.intent import inference
from liftworks.models.dmcnet.intent.network import IntentNetwork
from liftworks.models.dmcnet.logs import check_enough, exposure_log_of, kind_of, last_training_day, without_stray_dates
from liftworks.models.dmcnet.model import DMCNet, ModelCard
from liftworks.models.dmcnet.network import Trainable
from liftworks.models.dmcnet.paper import PaperNetwork
from liftworks.tables import Dataset

Progress = Callable[[str, int, Mapping[str, float]], None]  # the stage, its epoch, and that epoch's losses

MIN_CONTRAST = 200  # orders under another menu than their shop's usual one, for the paper's network to learn from


def no_progress(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
    """The default `Progress`."""


class TimeSplit(NamedTuple):
    """A log cut by time. Nothing in `training`, nor any amount in `encoder`, comes from the validation days."""

    dataset: Dataset
    last_training_day: pd.Timestamp
    encoder: Encoder
    evidence: Evidence
    training: Batch
    validation: Batch

    @classmethod
    def of(cls, dataset: Dataset) -> "TimeSplit":
        check_enough(dataset)
        log = without_stray_dates(dataset)
        cut, context = last_training_day(log), Context.of(log)
        encoder, earlier = Encoder.fit(log, cut), exposure_log_of(log.until(cut))
        batches = encoder.encode(earlier, context), encoder.encode(exposure_log_of(log, after=cut), context)
        return cls(dataset, cut, encoder, _evidence(earlier, encoder, context), *batches)

    def config(self, variant: Variant = "auto", seed: int = 0) -> DMCNetConfig:
        """The default hyperparameters for this log."""
        offers = self.dataset.visits is None
        if variant == "auto":
            variant = "paper" if offers else "intent"
        if variant == "intent" and offers:
            raise InputError("The intent variant needs baskets, and an offers log has none. Use --variant paper.")
        if variant != "intent" and not offers and contrasts(exposure_log_of(self.dataset)).sum() < MIN_CONTRAST:
            reason = self.evidence.why_assumed or "Campaigns hardly changed in the log"
            raise InputError(f"{reason}, so variant {variant} has nothing to learn. Use --variant auto.")
        return DMCNetConfig.for_variant(variant, seed=seed)


def fit(split: TimeSplit, config: DMCNetConfig, progress: Progress = no_progress) -> DMCNet:
    """A model of the training days alone, stopped early on the validation days."""
    torch.manual_seed(config.seed)
    dataset, last_day = split.dataset, f"{split.last_training_day:%Y-%m-%d}"
    card = ModelCard(config, kind_of(dataset), split.evidence, last_day, dataset.fingerprint, dataset.simulated)
    network: Trainable
    if config.variant == "intent":
        network = inference.fit_posterior(card, split.encoder, split.training, partial(progress, "posterior"))
    else:
        network = PaperNetwork(split.encoder, config, card.kind)
    schedule = config.epochs, config.patience, config.learning_rate
    fit_with_early_stopping(network, split.training, split.validation, *schedule, partial(progress, "fit"))
    return DMCNet(card, split.encoder, network, [], Context.of(dataset))


def finish(model: DMCNet, dataset: Dataset, progress: Progress = no_progress) -> DMCNet:
    """Carry a fitted model through the validation days too: they hold the newest shops, menus and levels."""
    config, log = model.card.config, without_stray_dates(dataset)
    torch.manual_seed(config.seed)
    encoder, context, shown = model.encoder.with_all_days(log), Context.of(log), exposure_log_of(log)
    card = replace(model.card, evidence=_evidence(shown, encoder, context), last_day=f"{log.last_day:%Y-%m-%d}")
    data = encoder.encode(shown, context)

    network = copy.deepcopy(model.network)
    assert isinstance(network, Trainable)
    if isinstance(network, IntentNetwork):
        network = inference.fit_posterior(card, encoder, data, partial(progress, "final posterior"), start=network)
        inference.follow_customers(network, data, shown.rows, config.seed)
        inference.compare_near_thresholds(network, data)
        if not card.evidence.why_assumed and not inference.shows_response(network, data):
            why = "Too few orders came near the thresholds of the log's campaigns"
            card = replace(card, evidence=replace(card.evidence, why_assumed=why))
    anneal(network, data, config.finish_epochs, config.learning_rate, partial(progress, "finish"))
    replicas = [
        bootstrap(
            network, data, config.replica_epochs, config.learning_rate / 2, partial(progress, f"replica {number}")
        )
        for number in range(1, config.replicas + 1)
    ]
    for each in (network, *replicas):
        if isinstance(each, PaperNetwork):
            each.calibrate(encoder.encode(exposure_log_of(log, after=last_training_day(log)), context))
    return DMCNet(card, encoder, network, replicas, context)


def train(dataset: Dataset, variant: Variant = "auto", seed: int = 0) -> DMCNet:
    """Train with the defaults, without tracking."""
    split = TimeSplit.of(dataset)
    return finish(fit(split, split.config(variant, seed)), dataset)


def _evidence(shown: ExposureLog, encoder: Encoder, context: Context) -> Evidence:
    if "basket" not in shown.rows:
        return Evidence()
    return Evidence.of(shown, encoder.scale_of(shown.exposures["shop_id"], context))
