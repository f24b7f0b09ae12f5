"""The Optuna study of DMCNet's hyperparameters."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna

from liftworks.experiments.tuning.study import EpochCallback, SearchSpace, Study, TuningRun
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.training import TimeSplit, fit

STUDY = "dmcnet"


def finished_runs(journal: Path) -> dict[int, TuningRun]:
    return Study(STUDY, journal).finished_runs()


def try_hyperparameters(journal: Path, split: TimeSplit, defaults: DMCNetConfig, number: int) -> TuningRun:
    """Run a trial, or return its stored result. Trial 0 has the default settings."""

    def fit_with(params: dict[str, Any], report: EpochCallback) -> None:
        def progress(stage: str, epoch: int, losses: Mapping[str, float]) -> None:
            if stage == "fit":
                report(losses)

        fit(split, replace(defaults, **params), progress)

    return Study(STUDY, journal).try_hyperparameters(number, _space(defaults), defaults, fit_with)


def best_config(journal: Path, defaults: DMCNetConfig) -> tuple[int, DMCNetConfig]:
    best = Study(STUDY, journal).winner()
    return best.number, replace(defaults, **best.params)


def _space(defaults: DMCNetConfig) -> SearchSpace:
    floats, integers = optuna.distributions.FloatDistribution, optuna.distributions.IntDistribution
    space = {
        "learning_rate": floats(defaults.learning_rate / 4, defaults.learning_rate * 3, log=True),
        "shrinkage": floats(0.2, 5, log=True),
        "width": integers(defaults.width // 2, defaults.width * 2, step=8),
    }
    return space | ({} if defaults.variant == "intent" else {"dropout": floats(0, 0.4)})
