"""Tuning FedDNN. Trials run in turn, since each needs the peer."""

from functools import partial
from typing import Any

from liftworks.experiments import click_tuning
from liftworks.experiments.study import TrialResult
from liftworks.jobs.ctr_jobs import Parties
from liftworks.models.feddnn.config import Config
from liftworks.registry import feddnn, versions
from liftworks.registry.tracking import start_run
from liftworks.tasks import telling
from liftworks.tasks.ctr import Trained, train_model
from liftworks.tasks.studies import claimed_journal


def tune_model(parties: Parties, name: str, defaults: Config, trials: int) -> Trained:
    """Bring the study of this model, data and settings up to `trials` trials, and return the best one's model."""
    feddnn.champion_if_any(name)
    versions.check_successor(name, parties.simulated)
    config, title = defaults.model_copy(update={"repeats": trials}), f"{name}: tuning"
    with (
        claimed_journal(name, parties.fingerprint(), defaults) as journal,
        start_run(feddnn.EXPERIMENT, title, params={"trials": trials}, tags={"model": name}) as run,
    ):
        run.log_params({"study": journal.name})
        study = click_tuning.study_in(journal)

        def fit(number: int, settings: Config) -> tuple[list[dict[str, float]], Any]:
            telling.say(f"Trial {number}, of 0 to {trials - 1}.")
            trained = train_model(parties, name, settings, tags={"trial": number}, parent=run.id)
            # An epoch's loss is on flipped labels, and before the last fit.
            curve = [figures | {"validation_loss": trained.log_loss} for figures in trained.curve]
            return curve, {"pair": trained.version.tags["pair"], "lines": trained.lines}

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
    title = telling.labelled(title, version.simulated)
    link, rows = telling.link("Open the study in MLflow", run.url), map(_row, results.values())
    telling.publish("ctr-tuning", title, telling.paragraphs(lines), link, telling.table(rows))
    return Trained(version, [*lines, *best.outcome["lines"]], best.curve, best.loss)


def _row(trial: TrialResult) -> dict[str, object]:
    settings = {name: f"{value:.3g}" for name, value in trial.params.items()}
    return {"Trial": trial.number, "Validation loss": f"{trial.loss:.5f}", **settings}
