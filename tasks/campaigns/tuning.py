"""Tasks that tune DMCNet. Tuning runs need only shared storage; the flow's own process records them in MLflow."""

from dataclasses import asdict
from itertools import chain
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.tuning import dmcnet_study
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.registry import dmcnet
from liftworks.registry.tracking import Run, start_run
from liftworks.tasks import reporting
from liftworks.tasks.campaigns.data import Prepared
from liftworks.tasks.campaigns.training import run_labels, split_of
from liftworks.tasks.parallel import run_all
from liftworks.tasks.studies import claimed_journal


@task(name="Try hyperparameters", task_run_name="Tuning run {number}", cache_policy=NO_CACHE)
def try_hyperparameters(
    prepared: Prepared, journal: Path, defaults: DMCNetConfig, number: int
) -> dmcnet_study.TuningRun:
    return dmcnet_study.try_hyperparameters(journal, split_of(prepared), defaults, number)


def tune(prepared: Prepared, name: str, defaults: DMCNetConfig, trials: int) -> tuple[DMCNetConfig, str]:
    """Bring the study of this model, data and variant up to `trials` runs. Returns the winner, and a line on it."""
    labels, fingerprint = run_labels(prepared, name), prepared.open().fingerprint
    title = reporting.labelled(f"{name}: tuning {defaults.variant}", prepared.open().simulated)
    with (
        claimed_journal(name, fingerprint, defaults) as journal,
        start_run(dmcnet.EXPERIMENT, title, params={"trials": trials, "study": journal.name}, tags=labels) as run,
    ):
        run.log_params({"data_fingerprint": fingerprint})
        if ended := dmcnet_study.finished_runs(journal):
            reporting.say(f"Resuming the stored study. Trials that have ended: {len(ended)}.")
        bar, rows = reporting.ProgressBar("Tuning"), []
        common = {"prepared": prepared, "journal": journal, "defaults": defaults}
        calls = [common | {"number": number} for number in range(trials) if number not in ended]
        for tried in chain(ended.values(), run_all(try_hyperparameters, calls)):
            _record(tried, run, defaults, labels)
            ending = "pruned" if tried.pruned else "complete"
            settings = {key: f"{value:.3g}" for key, value in tried.params.items()}
            rows.append({"Run": tried.number, "Ended": ending, "Validation loss": f"{tried.loss:.5f}", **settings})
            bar.update(len(rows) / (len(ended) + len(calls)), f"run {tried.number} {ending} at loss {tried.loss:.5f}")
        number, config = dmcnet_study.best_config(journal, defaults)
        run.log_params({"best_trial": number, **asdict(config)})

    line = f"Tuning run {number} was the best of {len(rows)} (run 0 has the default settings)."
    reporting.publish("tuning", title, line, reporting.link("Open the study in MLflow", run.url), reporting.table(rows))
    return config, line


def _record(tried: dmcnet_study.TuningRun, study: Run, defaults: DMCNetConfig, labels: dict[str, object]) -> None:
    title = f"{labels['model']}: tuning run {tried.number}{', pruned' if tried.pruned else ''}"
    params, tags = asdict(defaults) | tried.params, labels | {"pruned": tried.pruned}
    with start_run(dmcnet.EXPERIMENT, title, params=params, tags=tags, parent=study.id) as run:
        for epoch, losses in enumerate(tried.curve):
            run.log_metrics(losses, epoch)
        run.log_metrics({"best_validation_loss": tried.loss, "training_seconds": tried.seconds})
        if tried.pruned:
            run.stop_early()
