import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from matplotlib.figure import Figure
from sqlalchemy import event
from sqlalchemy.orm import Session

from liftworks import environment
from liftworks.errors import InputError
from liftworks.registry.store import client
from liftworks.registry.tracking import start_run


def test_a_run_keeps_what_it_is_given_under_the_home(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("hello")
    with (
        start_run("tracking", "study") as study,
        start_run("tracking", "trial", params={"a": 1}, parent=study.id) as run,
    ):
        run.log_metrics({"loss": 2.0, "auc": math.nan})
        run.log_metrics({"loss": 1.0}, step=1)
        run.set_tags({"rows": 7})
        run.log_figure(Figure(), "calibration")
        run.log_file(tmp_path / "notes.txt")

    stored = client().get_run(run.id)
    assert (stored.info.status, stored.data.params, stored.data.metrics) == ("FINISHED", {"a": "1"}, {"loss": 1.0})
    assert stored.data.tags.items() >= {"rows": "7", "mlflow.parentRunId": study.id}.items()
    assert [file.path for file in client().list_artifacts(run.id)] == ["calibration.png", "notes.txt"]
    assert stored.info.artifact_uri.startswith(environment.home().as_uri())
    assert run.url is None
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("error", "status"), [(ValueError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_the_status_says_how_a_run_ended(error, status):
    with pytest.raises(error), start_run("tracking", "broken") as run:
        raise error
    assert client().get_run(run.id).info.status == status


def test_a_cancellation_in_the_middle_of_a_write_still_ends_the_run():
    """Prefect cancels a run by raising from a signal's handler, which may come at any line of a write."""

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)

    def cancel(*_):
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.2)

    with suppress(KeyboardInterrupt), start_run("tracking", "cancelled") as run:
        event.listen(Session, "after_flush", cancel, once=True)
        run.log_metrics({"loss": 1.0})
    signal.signal(signal.SIGUSR1, before)
    assert client().get_run(run.id).info.status == "KILLED"
    assert client().get_run(run.id).data.metrics == {"loss": 1.0}


def test_a_pruned_trial_is_not_a_failure():
    with start_run("tracking", "pruned") as run:
        run.stop_early()
    assert client().get_run(run.id).info.status == "KILLED"


def test_an_experiment_deleted_in_the_ui_comes_back():
    with start_run("deleted", "first") as run:
        pass
    client().delete_experiment(client().get_run(run.id).info.experiment_id)
    with start_run("deleted", "second"):
        pass


def test_a_missing_server_is_named_without_its_password(monkeypatch, closed_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{closed_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(InputError, match=f"127.0.0.1:{closed_port}.*MLFLOW_TRACKING_URI") as raised:
        client()
    assert "secret" not in str(raised.value)


@pytest.mark.slow
def test_a_new_store_survives_a_kill_and_two_creators(tmp_path):
    home = tmp_path / "a new home"
    code = "from liftworks.registry.tracking import start_run\nwith start_run('race', 'run'): pass"

    def start():
        return subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"LIFTWORKS_HOME": str(home)})

    with start() as victim:
        while victim.poll() is None and not (home / "mlflow/draft/mlflow.db").exists():
            time.sleep(0.02)
        victim.kill()
    assert [process.wait() for process in [start(), start()]] == [0, 0]
