from types import SimpleNamespace

import pytest
from faults.injection import at_every_write
from optuna.distributions import FloatDistribution

from liftworks.experiments.tuning.study import Study


def run(study, number):
    def fit(params, report):
        report({"validation_loss": params["rate"]})

    return study.try_hyperparameters(number, {"rate": FloatDistribution(0, 1)}, SimpleNamespace(rate=0.5, seed=0), fit)


@pytest.fixture
def begun(tmp_path):
    """A study, its first trial, and its journal at that point."""
    study = Study("toy", tmp_path / "study.log")
    return study, run(study, 0), study.journal.read_bytes()


def test_a_study_goes_on_after_a_kill_at_any_write(begun):
    study, first, journal = begun
    for _ in at_every_write("kill", lambda: run(study, 1)):
        second = run(study, 1)
        assert study.finished_runs() == {0: first, 1: second}
        study.journal.write_bytes(journal)


def test_a_study_goes_on_after_a_full_disk_has_left_half_a_line(begun):
    study, first, journal = begun
    run(study, 1)
    whole = study.journal.read_bytes()
    for size in (len(journal) + 1, len(whole) - 10, len(whole) - 1):
        study.journal.write_bytes(whole[:size])
        second = run(study, 1)
        assert study.finished_runs() == {0: first, 1: second}
