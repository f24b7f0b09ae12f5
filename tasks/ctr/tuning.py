"""Tuning FedDNN. The runs take turns, since each needs the peer."""

from functools import partial
from typing import Any

from liftworks.experiments.tuning import feddnn_study
from liftworks.experiments.tuning.study import TuningRun
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.registry import feddnn, versions
from liftworks.registry.tracking import start_run
from liftworks.tasks import reporting
from liftworks.tasks.ctr.training import RegisteredFedDNN, train_model
from liftworks.tasks.studies import claimed_journal


def tune_model(parties: Parties, name: str, defaults: Config, trials: int) -> RegisteredFedDNN:
    """Bring the study of this model, data and settings up to `trials` runs, and return the best one's model."""
    feddnn.champion_if_any(name)
    versions.check_can_replace_champion(name, parties.simulated)
    config, title = defaults.model_copy(update={"repeats": trials}), f"{name}: tuning"
    with (
        claimed_journal(name, parties.fingerprint(), defaults) as journal,
        start_run(feddnn.EXPERIMENT, title, params={"trials": trials}, tags={"model": name}) as run,
    ):
        run.log_params({"study": journal.name})
        study = feddnn_study.study_in(journal)

        def fit(number: int, settings: Config) -> tuple[list[dict[str, float]], Any]:
            reporting.say(f"Tuning run {number}, of 0 to {trials - 1}.")
            trained = train_model(parties, name, settings, tags={"trial": number}, parent=run.id)
            # An epoch's loss is on flipped labels, and before the last fit.
            curve = [figures | {"validation_loss": trained.log_loss} for figures in trained.curve]
            return curve, {"pair": trained.version.tags["pair"], "lines": trained.lines}

        if ended := study.finished_runs():
            reporting.say(f"Resuming the stored study. Trials that have ended: {len(ended)}.")
        for number in range(trials):
            feddnn_study.try_hyperparameters(journal, config, number, partial(fit, number))
        best, results = study.winner(), study.finished_runs()
        run.log_params({"best_trial": best.number, **best.params})
    version = feddnn.publishers_half(name, best.outcome["pair"])

    lines = [f"Tuning run {best.number} was the best of {len(results)} (run 0 has the default settings)."]
    if trials > 1:
        lines.append("Leakage adds up over the runs, which the gradient noise allows for. Below is the best run's own.")
    title = reporting.labelled(title, version.simulated)
    link, rows = reporting.link("Open the study in MLflow", run.url), map(_row, results.values())
    reporting.publish("ctr-tuning", title, reporting.paragraphs(lines), link, reporting.table(rows))
    return RegisteredFedDNN(version, [*lines, *best.outcome["lines"]], best.curve, best.loss)


def _row(tried: TuningRun) -> dict[str, object]:
    settings = {name: f"{value:.3g}" for name, value in tried.params.items()}
    return {"Run": tried.number, "Validation loss": f"{tried.loss:.5f}", **settings}
