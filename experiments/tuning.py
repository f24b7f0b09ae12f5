"""An Optuna study of DMCNet's hyperparameters, kept in a journal file so that it outlives a kill.

Trials go by numbers of our own, which say what is to be tried, while Optuna's count attempts. So a trial that was
lost with its process is tried again under the same number, and one that has ended is never run twice.
"""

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


def ended_trials(journal: Path) -> dict[int, TrialResult]:
    results = (TrialResult(**trial.user_attrs["result"]) for trial in _open(journal).get_trials(states=ENDED))
    return {result.number: result for result in results}


def run_trial(journal: Path, split: Split, defaults: Config, number: int) -> TrialResult:
    """Run a trial, or return its stored result. Trial 0 has the default settings."""
    if stored := ended_trials(journal).get(number):
        return stored
    study = _open(journal, _sampler(defaults, number))
    for attempt in study.get_trials(states=[TrialState.RUNNING]):
        if attempt.user_attrs.get("number") == number:
            study.tell(attempt.number, state=TrialState.FAIL)
    trial, started = study.ask(_space(defaults)), time.monotonic()
    trial.set_user_attr("number", number)
    curve: list[dict[str, float]] = []

    def report(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
        curve.append(dict(losses))
        trial.report(losses["validation_loss"], epoch)
        if number and trial.should_prune():  # the defaults are the yardstick, so they run to the end
            raise optuna.TrialPruned

    try:
        fit(split, replace(defaults, **trial.params), report)
        pruned = False
    except optuna.TrialPruned:
        pruned = True
    result = TrialResult(number, trial.params, curve, pruned, time.monotonic() - started)
    trial.set_user_attr("result", result._asdict())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a loss of NaN fails the trial, which is all that is wanted
        study.tell(trial, None if pruned else result.loss, TrialState.PRUNED if pruned else None)
    return result


def winner(journal: Path, defaults: Config) -> tuple[int, Config]:
    best = _open(journal).best_trial
    return best.user_attrs["number"], replace(defaults, **best.params)


def _open(journal: Path, sampler: optuna.samplers.BaseSampler | None = None) -> optuna.Study:
    study = optuna.create_study(
        study_name="dmcnet",
        storage=optuna.storages.JournalStorage(JournalFileBackend(str(journal))),
        sampler=sampler,
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3),
        load_if_exists=True,
    )
    if "format_version" not in study.user_attrs:
        study.set_user_attr("format_version", FORMAT_VERSION)
    check_format(f"The study in {journal}", study.user_attrs["format_version"], FORMAT_VERSION)
    return study


def _sampler(defaults: Config, number: int) -> optuna.samplers.BaseSampler:
    # Seeded by the trial, or every process would propose the same point.
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=(defaults.seed + number) % 2**32)
    if number:
        return sampler
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.PartialFixedSampler({key: getattr(defaults, key) for key in _space(defaults)}, sampler)


def _space(defaults: Config) -> dict[str, optuna.distributions.BaseDistribution]:
    floats, integers = optuna.distributions.FloatDistribution, optuna.distributions.IntDistribution
    space = {
        "learning_rate": floats(defaults.learning_rate / 4, defaults.learning_rate * 3, log=True),
        "shrinkage": floats(0.2, 5, log=True),
        "width": integers(defaults.width // 2, defaults.width * 2, step=8),
    }
    return space | ({"classes": integers(2, 5)} if defaults.variant == "intent" else {"dropout": floats(0, 0.4)})
