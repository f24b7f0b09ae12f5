from dataclasses import replace

import pytest
from flows.driving import LIFTWORKS, campaigns, eventually, process

from liftworks.experiments import tuning
from liftworks.models.dmcnet.training import Split
from liftworks.registry import dmcnet, store, versions
from liftworks.tables import read_dataset

pytestmark = pytest.mark.usefixtures("platform")


@pytest.mark.slow
def test_a_killed_study_resumes_and_its_winner_is_registered(platform, data):
    def journal():
        return next((platform.home / "storage" / "studies").glob("tuned-*.log"), None)

    arguments = "train", data, "--model", "tuned", "--trials", 6
    with process(*LIFTWORKS, "campaigns", *arguments) as killed:
        before = eventually(lambda: journal() and tuning.ended_trials(journal()))
        killed.kill()
    assert versions.champion_if_any("tuned") is None

    campaigns(*arguments)
    trials = tuning.ended_trials(journal())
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
    split, journal = Split.of(read_dataset(data)), tmp_path / "study.log"
    defaults = replace(split.config(), epochs=1)
    with pytest.raises(AttributeError):  # it dies after Optuna has begun the trial, as with its worker
        tuning.run_trial(journal, None, defaults, 0)
    assert not tuning.ended_trials(journal)

    result = tuning.run_trial(journal, split, defaults, 0)
    assert replace(defaults, **result.params) == defaults
    assert tuning.run_trial(journal, split, defaults, 0) == result
    assert tuning.winner(journal, defaults) == (0, defaults)
