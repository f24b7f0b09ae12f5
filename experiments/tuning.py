"""An Optuna study of DMCNet's hyperparameters, kept in a journal file so that it outlives a kill."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from liftworks.files import check_format
from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.training import Split, fit

FORMAT_VERSION = 1
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)

optuna.logging.set_verbosity(optuna.logging.WARNING)


class TrialResult(NamedTuple):
    number: int
    params: dict[str, Any]
    curve: list[dict[str, float]]  # the losses of each epoch
    pruned: bool
    seconds: float

    @property
    def loss(self) -> float:
        return min(epoch["validation_loss"] for epoch in self.curve)


def open_study(journal: Path, seed: int = 0) -> optuna.Study:
    study = optuna.create_study(
        study_name="dmcnet",
        storage=optuna.storages.JournalStorage(JournalFileBackend(str(journal))),
        sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3),
        load_if_exists=True,
    )
    if "format_version" not in study.user_attrs:
        study.set_user_attr("format_version", FORMAT_VERSION)
    check_format(f"The study in {journal}", study.user_attrs["format_version"], FORMAT_VERSION)
    return study


def resume(journal: Path, defaults: Config) -> int:
    """Make a study ready for more trials, and return how many have ended. The defaults are always tried first."""
    study = open_study(journal)
    for lost in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(lost.number, state=TrialState.FAIL)
    ended = len(study.get_trials(states=ENDED))
    if not ended and not study.get_trials(states=[TrialState.WAITING]):
        study.enqueue_trial({name: getattr(defaults, name) for name in _space(defaults)})
    return ended


def run_trial(journal: Path, split: Split, defaults: Config, position: int) -> TrialResult:
    """`position` seeds the sampler, which would otherwise propose one point in every process."""
    study = open_study(journal, seed=(defaults.seed + position) % 2**32)
    trial, started = study.ask(_space(defaults)), time.monotonic()
    curve: list[dict[str, float]] = []

    def report(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
        curve.append(dict(losses))
        trial.report(losses["validation_loss"], epoch)
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        fit(split, replace(defaults, **trial.params), report)
        pruned = False
    except optuna.TrialPruned:
        pruned = True
    result = TrialResult(trial.number, trial.params, curve, pruned, time.monotonic() - started)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a loss of NaN fails the trial, which is all that is wanted
        study.tell(trial, None if pruned else result.loss, TrialState.PRUNED if pruned else None)
    return result


def winner(journal: Path, defaults: Config) -> tuple[int, Config]:
    best = open_study(journal).best_trial
    return best.number, replace(defaults, **best.params)


def _space(defaults: Config) -> dict[str, optuna.distributions.BaseDistribution]:
    floats, integers = optuna.distributions.FloatDistribution, optuna.distributions.IntDistribution
    space = {
        "learning_rate": floats(defaults.learning_rate / 4, defaults.learning_rate * 3, log=True),
        "shrinkage": floats(0.2, 5, log=True),
        "width": integers(defaults.width // 2, defaults.width * 2, step=8),
    }
    return space | ({"classes": integers(2, 5)} if defaults.variant == "intent" else {"dropout": floats(0, 0.4)})
