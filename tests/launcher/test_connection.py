import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from prefect.context import refresh_global_settings_context

from liftworks.errors import InputError
from liftworks.launcher import prefect_server

COMMAND = """
import os, sys
from liftworks.launcher import prefect_server
with prefect_server() as server:
    assert "prefect" not in sys.modules
    from toy_flows import count
    server.wait()
    count(40)
assert "PREFECT_API_URL" not in os.environ
"""


def start(home, code):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env |= {"LIFTWORKS_HOME": str(home), "PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.Popen([sys.executable, "-c", code], env=env, cwd=home.parent)


def test_importing_creates_nothing_and_respects_the_users_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "false")
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    code = """
import os, sys, liftworks.launcher, liftworks.registry.names
assert not {"prefect", "mlflow"} & set(sys.modules)
assert (os.environ["DO_NOT_TRACK"], os.environ["MLFLOW_DISABLE_TELEMETRY"]) == ("false", "true")
"""
    assert start(tmp_path / "home", code).wait() == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_new_home_survives_a_kill_and_then_keeps_the_work_of_two_commands(tmp_path):
    home = tmp_path / "a new home"
    with start(home, COMMAND) as victim:
        while victim.poll() is None and not (home / "prefect/draft/prefect.db").exists():
            time.sleep(0.05)
        (server,) = psutil.Process(victim.pid).children()
        victim.send_signal(signal.SIGKILL)
    while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)

    assert [command.wait() for command in [start(home, COMMAND), start(home, COMMAND)]] == [0, 0]

    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        counts = [
            database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
            for rows in (
                "flow_run WHERE state_type = 'COMPLETED'",
                "task_run WHERE state_type = 'COMPLETED'",
                "log WHERE message = 'Counted'",
                "artifact",
            )
        ]
    assert counts == [2, 80, 2, 2]
    assert list(tmp_path.iterdir()) == [home]


def test_a_given_server_that_is_not_there_is_named(monkeypatch, closed_port):
    with monkeypatch.context() as patch:
        patch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{closed_port}/api")
        with pytest.raises(InputError, match=f"{closed_port}.*PREFECT_API_URL"), prefect_server() as server:
            server.wait()
    refresh_global_settings_context()


def test_a_home_that_cannot_be_made_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(InputError, match="LIFTWORKS_HOME"), prefect_server():
        pass
