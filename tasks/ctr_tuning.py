"""Tuning FedDNN. Trials run in turn, since each needs the peer."""

import hashlib
from functools import partial
from typing import Any

from filelock import FileLock, Timeout

from liftworks.errors import InputError
from liftworks.experiments import click_tuning
from liftworks.experiments.study import TrialResult
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.registry import feddnn
from liftworks.registry.tracking import start_run
from liftworks.tasks import telling
from liftworks.tasks.ctr import Trained, train_model
from liftworks.tasks.workspace import shared


def tune_model(parties: Parties, name: str, defaults: Config, trials: int) -> Trained:
    """Bring the study of this model, data and settings up to `trials` trials, and return the best one's model."""
    feddnn.champion_if_any(name)
    key = hashlib.sha256(f"{parties.fingerprint()}{defaults}".encode()).hexdigest()[:16]
    journal = shared("studies") / f"{name}-{key}.log"
    try:
        lock = FileLock(journal.with_suffix(".running")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is tuning {name} on this data. Wait for it, or choose another --model."
        ) from None
    config, study = defaults.model_copy(update={"repeats": trials}), click_tuning.study_in(journal)
    params, title = {"trials": trials, "study": journal.name}, f"{name}: tuning"
    with lock, start_run(feddnn.EXPERIMENT, title, params=params, tags={"model": name}) as run:

        def fit(number: int, settings: Config) -> tuple[list[dict[str, float]], Any]:
            telling.say(f"Trial {number}, of 0 to {trials - 1}.")
            trained = train_model(parties, name, settings, tags={"trial": number}, parent=run.id)
            return trained.curve, {"pair": trained.version.tags["pair"], "lines": trained.lines}

        if ended := study.ended_trials():
            telling.say(f"Resuming the stored study. Trials that have ended: {len(ended)}.")
        for number in range(trials):
            click_tuning.run_trial(journal, config, number, partial(fit, number))
        best, results = study.winner(), study.ended_trials()
        run.log_params({"best_trial": best.number, **best.params})
    version = feddnn.publishers_half(name, best.outcome["pair"])

    lines = [f"Trial {best.number} was the best of {len(results)} (trial 0 has the default settings)."]
    if trials > 1:
        lines.append("Leakage adds up over trials, which the gradient noise allows for. Below is the best trial's own.")
    title = telling.labelled(title, version.tags["simulated"] == "True")
    link, rows = telling.link("Open the study in MLflow", run.url), map(_row, results.values())
    telling.publish("ctr-tuning", title, telling.paragraphs(lines), link, telling.table(rows))
    return Trained(version, [*lines, *best.outcome["lines"]], best.curve)


def _row(trial: TrialResult) -> dict[str, object]:
    settings = {name: f"{value:.3g}" for name, value in trial.params.items()}
    return {"Trial": trial.number, "Validation loss": f"{trial.loss:.5f}", **settings}
