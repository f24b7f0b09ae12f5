"""An Optuna study kept in a journal file, so that it outlives a kill.

Trials go by numbers of our own, which say what is to be tried, while Optuna's count attempts. So a trial that was
lost with its process is tried again under the same number, and one that has ended is never run twice.
"""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock
from optuna.trial import TrialState

from liftworks.files import check_format

FORMAT_VERSION = 1
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)

SearchSpace = Mapping[str, optuna.distributions.BaseDistribution]
EpochCallback = Callable[[Mapping[str, float]], None]  # takes each epoch's figures, and raises if the trial is pruned

optuna.logging.set_verbosity(optuna.logging.WARNING)


class TuningRun(NamedTuple):
    number: int
    params: dict[str, Any]
    curve: list[dict[str, float]]  # the losses of each epoch
    pruned: bool
    seconds: float
    outcome: Any = None  # what the fit returned, as JSON

    @property
    def loss(self) -> float:
        return min(epoch["validation_loss"] for epoch in self.curve)


class Study(NamedTuple):
    """`prunes` stops trials that do worse than the median, which only a fit that reports as it goes can gain by."""

    name: str
    journal: Path
    prunes: bool = True

    def finished_runs(self) -> dict[int, TuningRun]:
        results = (TuningRun(**trial.user_attrs["result"]) for trial in self._open().get_trials(states=ENDED))
        return {result.number: result for result in results}

    def try_hyperparameters(
        self, number: int, space: SearchSpace, defaults: Any, fit: Callable[[dict[str, Any], EpochCallback], Any]
    ) -> TuningRun:
        """Run a trial, or return its stored result. Trial 0 has the attributes of `defaults`, whose `seed` is used."""
        if stored := self.finished_runs().get(number):
            return stored
        study = self._open(_sampler(space, defaults, number))
        for attempt in study.get_trials(states=[TrialState.RUNNING]):
            if attempt.user_attrs.get("number") == number:
                study.tell(attempt.number, state=TrialState.FAIL)
        trial, started = study.ask(dict(space)), time.monotonic()
        trial.set_user_attr("number", number)
        curve: list[dict[str, float]] = []

        def report(losses: Mapping[str, float]) -> None:
            trial.report(losses["validation_loss"], len(curve))
            curve.append(dict(losses))
            if self.prunes and number and trial.should_prune():  # the defaults are the yardstick, and run to the end
                raise optuna.TrialPruned

        try:
            outcome, pruned = fit(trial.params, report), False
        except optuna.TrialPruned:
            outcome, pruned = None, True
        result = TuningRun(number, trial.params, curve, pruned, time.monotonic() - started, outcome)
        trial.set_user_attr("result", result._asdict())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a loss of NaN fails the trial, which is all that is wanted
            study.tell(trial, None if pruned else result.loss, TrialState.PRUNED if pruned else None)
        return result

    def winner(self) -> TuningRun:
        return TuningRun(**self._open().best_trial.user_attrs["result"])

    def _open(self, sampler: optuna.samplers.BaseSampler | None = None) -> optuna.Study:
        study = optuna.create_study(
            study_name=self.name,
            storage=optuna.storages.JournalStorage(JournalFileBackend(str(self.journal), _JournalLock(self.journal))),
            sampler=sampler,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3),
            load_if_exists=True,
        )
        if "format_version" not in study.user_attrs:
            study.set_user_attr("format_version", FORMAT_VERSION)
        check_format(f"The study in {self.journal}", study.user_attrs["format_version"], FORMAT_VERSION)
        return study


class _JournalLock(BaseJournalFileLock):
    """A turn at writing. Unlike Optuna's own lock it ends with a killed holder, and it mends what that one left."""

    def __init__(self, journal: Path) -> None:
        self._journal, self._lock = journal, FileLock(journal.with_suffix(".writing"))

    def acquire(self) -> bool:
        self._lock.acquire()
        # Readers pass over half a last line, but with another written after it the journal would never open again.
        if not (text := self._journal.read_bytes()).endswith(b"\n"):
            os.truncate(self._journal, text.rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self._lock.release()


def _sampler(space: SearchSpace, defaults: Any, number: int) -> optuna.samplers.BaseSampler:
    # Seeded by the trial, or every process would propose the same point.
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=(defaults.seed + number) % 2**32)
    if number:
        return sampler
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return optuna.samplers.PartialFixedSampler({key: getattr(defaults, key) for key in space}, sampler)
