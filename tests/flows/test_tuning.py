from dataclasses import replace

import pytest
from flows.driving import LIFTWORKS, campaigns, eventually, process

from liftworks.experiments.tuning import dmcnet_study
from liftworks.models.dmcnet.training import TimeSplit
from liftworks.registry import dmcnet, store, versions
from liftworks.tables import read_dataset

pytestmark = pytest.mark.usefixtures("platform")


@pytest.mark.slow
def test_a_killed_study_resumes_and_its_winner_is_registered(platform, data):
    def journal():
        return next((platform.home / "storage" / "studies").glob("tuned-*.log"), None)

    arguments = "train", data, "--model", "tuned", "--trials", 6
    with process(*LIFTWORKS, "campaigns", *arguments) as killed:
        before = eventually(lambda: journal() and dmcnet_study.finished_runs(journal()))
        killed.kill()
    assert versions.champion_if_any("tuned") is None

    campaigns(*arguments)
    trials = dmcnet_study.finished_runs(journal())
    assert sorted(trials) == list(range(6))
    assert all(trials[number] == result for number, result in before.items())

    client = store.client()
    experiments = [client.get_experiment_by_name(dmcnet.EXPERIMENT).experiment_id]
    (study,) = client.search_runs(experiments, "tags.model = 'tuned' AND params.trials = '6' AND status = 'FINISHED'")
    nested = client.search_runs(experiments, f"tags.`mlflow.parentRunId` = '{study.info.run_id}'")
    assert len(nested) == 6
    endings = {(run.data.tags["pruned"], run.info.status, "pruned" in run.info.run_name) for run in nested}
    assert endings == {("False", "FINISHED", False), ("True", "KILLED", True)}

    best = min((trial for trial in trials.values() if not trial.pruned), key=lambda trial: trial.loss)
    config = dmcnet.load(versions.champion("tuned")).card.config
    assert {name: getattr(config, name) for name in best.params} == best.params


def test_a_lost_trial_is_tried_again_and_an_ended_one_is_not(data, tmp_path):
    split, journal = TimeSplit.of(read_dataset(data)), tmp_path / "study.log"
    defaults = replace(split.config(), epochs=1)
    with pytest.raises(AttributeError):  # it dies after Optuna has begun the trial, as with its worker
        dmcnet_study.try_hyperparameters(journal, None, defaults, 0)
    assert not dmcnet_study.finished_runs(journal)

    result = dmcnet_study.try_hyperparameters(journal, split, defaults, 0)
    assert replace(defaults, **result.params) == defaults
    assert dmcnet_study.try_hyperparameters(journal, split, defaults, 0) == result
    assert dmcnet_study.best_config(journal, defaults) == (0, defaults)
