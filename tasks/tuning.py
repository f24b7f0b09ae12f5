"""Tasks that tune DMCNet. Trials need only shared storage; the flow's own process records them in MLflow."""

import hashlib
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.errors import InputError
from liftworks.experiments import tuning
from liftworks.models.dmcnet.config import Config
from liftworks.registry import dmcnet
from liftworks.registry.tracking import Run, start_run
from liftworks.tasks import telling
from liftworks.tasks.data import Prepared
from liftworks.tasks.runners import run_all
from liftworks.tasks.training import run_labels, split_of
from liftworks.tasks.workspace import shared


@task(name="Run a trial", task_run_name="Trial {position}", cache_policy=NO_CACHE)
def run_trial(prepared: Prepared, journal: Path, defaults: Config, position: int) -> tuning.TrialResult:
    return tuning.run_trial(journal, split_of(prepared), defaults, position)


def tune(prepared: Prepared, name: str, defaults: Config, trials: int) -> tuple[Config, str]:
    """Bring the study of this model, data and variant up to `trials` trials. Returns the winner, and a line on it."""
    key = hashlib.sha256(f"{prepared.open().fingerprint}{defaults}".encode()).hexdigest()[:16]
    journal, labels = shared("studies") / f"{name}-{key}.log", run_labels(prepared, name)
    try:
        lock = FileLock(journal.with_suffix(".running")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is tuning {name} on this data. Wait for it, or choose another --model."
        ) from None
    title = f"{name}: tuning {defaults.variant}{' (simulated)' if labels['simulated'] else ''}"
    params = {"trials": trials, "data_fingerprint": prepared.open().fingerprint, "study": journal.name}
    with lock, start_run(dmcnet.EXPERIMENT, title, params=params, tags=labels) as run:
        if ended := tuning.resume(journal, defaults):
            telling.say(f"Resuming the stored study, in which {ended} trials have ended.")
        bar, rows = telling.ProgressBar("Tuning"), []
        calls = [
            dict(prepared=prepared, journal=journal, defaults=defaults, position=n + 1) for n in range(ended, trials)
        ]  # noqa: C408
        for done, trial in enumerate(run_all(run_trial, calls), ended + 1):
            _record(trial, run, defaults, labels)
            ending = "pruned" if trial.pruned else "complete"
            settings = {key: f"{value:.3g}" for key, value in trial.params.items()}
            rows.append({"Trial": trial.number, "Ended": ending, "Validation loss": f"{trial.loss:.5f}", **settings})
            bar.update(done / trials, f"trial {trial.number} {ending} at loss {trial.loss:.5f}")
        number, config = tuning.winner(journal, defaults)
        run.log_params({"best_trial": number, **asdict(config)})

    line = f"Trial {number} was the best of {max(trials, ended)} (trial 0 has the default settings)."
    telling.publish("tuning", title, line, telling.link("Open the study in MLflow", run.url), telling.table(rows))
    return config, line


def _record(trial: tuning.TrialResult, study: Run, defaults: Config, labels: dict[str, object]) -> None:
    title, params = f"{labels['model']}: trial {trial.number}", asdict(defaults) | trial.params
    with start_run(
        dmcnet.EXPERIMENT, title, params=params, tags=labels | {"pruned": trial.pruned}, parent=study.id
    ) as run:
        for epoch, losses in enumerate(trial.curve):
            run.log_metrics(losses, epoch)
        run.log_metrics({"best_validation_loss": trial.loss, "training_seconds": trial.seconds})
        if trial.pruned:
            run.stop_early()
