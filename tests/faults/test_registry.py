import itertools
import sqlite3
from contextlib import contextmanager

import pandas as pd
from mlflow.exceptions import MlflowException
from sqlalchemy import Engine, event

from liftworks import disk_full, environment
from liftworks.leases import Lease
from liftworks.registry import store, tracking, versions

ROWS = pd.DataFrame({"amount": [1]})


@contextmanager
def room_for(writes):
    """After so many statements nothing more is stored, which is also all that a kill leaves."""
    counter = itertools.count()

    def refuse(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")) and next(counter) >= writes:
            raise sqlite3.OperationalError("database or disk is full")

    event.listen(Engine, "before_cursor_execute", refuse)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", refuse)


def train(folder, text):
    (folder / "model.json").write_text(text)
    with tracking.start_run("faults", text, params={"text": text}) as run:
        version = versions.register("faults", run, folder, loader_module="toy", example=ROWS, output=ROWS, tags={})
    versions.promote(version)
    return version


def test_a_fault_at_any_write_leaves_the_champion_and_the_next_run_succeeds(tmp_path):
    first = train(tmp_path, "1")
    for writes in itertools.count():
        try:
            with room_for(writes):
                last = train(tmp_path, "2")
            break
        except MlflowException as error:
            assert disk_full.explain(error).startswith("The disk")  # noqa: PT017
        assert versions.champion("faults") == first
        newest = versions.find({}, "faults")
        assert (versions.fetch(newest) / "model.json").read_text() == ("1" if newest == first else "2")
    assert writes > 5
    assert versions.champion("faults") == last
    assert versions.rollback("faults") == first
    experiment = store.client().get_experiment_by_name("faults").experiment_id
    assert not store.client().search_runs([experiment], "status = 'RUNNING'")


def test_the_next_run_ends_a_lost_run_and_no_other():
    with tracking.start_run("lost", "alive") as alive:
        lost = store.client().create_run(store.client().get_run(alive.id).info.experiment_id).info.run_id
        Lease(environment.home() / "mlflow" / "running", lost).lapse()
        with tracking.start_run("lost", "next"):
            assert [store.client().get_run(run).info.status for run in (alive.id, lost)] == ["RUNNING", "KILLED"]
