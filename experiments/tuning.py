"""The Optuna study of DMCNet's hyperparameters."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna

from liftworks.experiments.study import Report, Space, Study, TrialResult
from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.training import Split, fit

STUDY = "dmcnet"


def ended_trials(journal: Path) -> dict[int, TrialResult]:
    return Study(STUDY, journal).ended_trials()


def run_trial(journal: Path, split: Split, defaults: Config, number: int) -> TrialResult:
    """Run a trial, or return its stored result. Trial 0 has the default settings."""

    def fit_with(params: dict[str, Any], report: Report) -> None:
        def progress(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
            if stage == "fit":
                report(losses)

        fit(split, replace(defaults, **params), progress)

    return Study(STUDY, journal).run_trial(number, _space(defaults), defaults, fit_with)


def winner(journal: Path, defaults: Config) -> tuple[int, Config]:
    best = Study(STUDY, journal).winner()
    return best.number, replace(defaults, **best.params)


def _space(defaults: Config) -> Space:
    floats, integers = optuna.distributions.FloatDistribution, optuna.distributions.IntDistribution
    space = {
        "learning_rate": floats(defaults.learning_rate / 4, defaults.learning_rate * 3, log=True),
        "shrinkage": floats(0.2, 5, log=True),
        "width": integers(defaults.width // 2, defaults.width * 2, step=8),
    }
    return space | ({} if defaults.variant == "intent" else {"dropout": floats(0, 0.4)})
