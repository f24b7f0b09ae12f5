"""The Optuna study of FedDNN's hyperparameters.

Each trial is a whole training between the parties, and the winner's own halves are kept, since every further training
would show the peer more. The noise is never tuned: less of it would always win.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from optuna.distributions import FloatDistribution

from liftworks.experiments.tuning.study import EpochCallback, SearchSpace, Study, TuningRun
from liftworks.models.feddnn.config import Config

# Trains with some settings, and returns each epoch's figures and whatever the caller needs to find the model again.
Fit = Callable[[Config], tuple[Sequence[Mapping[str, float]], Any]]


def study_in(journal: Path) -> Study:
    return Study("feddnn", journal, prunes=False)


def try_hyperparameters(journal: Path, defaults: Config, number: int, fit: Fit) -> TuningRun:
    """Run a trial, or return its stored result. Trial 0 has the default settings."""

    def fit_with(params: dict[str, Any], report: EpochCallback) -> Any:
        curve, outcome = fit(defaults.model_copy(update=params))
        for figures in curve:
            report(figures)
        return outcome

    return study_in(journal).try_hyperparameters(number, _space(defaults), defaults, fit_with)


def _space(defaults: Config) -> SearchSpace:
    def around(value: float, factor: float) -> FloatDistribution:
        return FloatDistribution(value / factor, value * factor, log=True)

    return {
        "learning_rate": around(defaults.learning_rate, 4),
        "advertiser_learning_rate": around(defaults.advertiser_learning_rate, 5),
        "shrinkage": around(defaults.shrinkage, 10),
        "dropout": FloatDistribution(0, max(0.5, defaults.dropout)),
    }
