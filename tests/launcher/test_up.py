"""`up` as a user runs it: a process of its own, driven through the APIs that the two UIs use."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from prefect.context import refresh_global_settings_context
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from liftworks.errors import InputError
from liftworks.launcher import prefect_server
from liftworks.launcher.up import up
from liftworks.registry import packaging, tracking, versions

HERE = Path(__file__).parent
DEPLOYMENTS = HERE / "toy_prefect.yaml"
UP = f"""
from pathlib import Path
from liftworks.launcher.up import up
up(prefect_port=0, mlflow_port=0, web_port=0, deployments=Path({str(DEPLOYMENTS)!r}))
"""


@dataclass
class Platform:
    process: subprocess.Popen
    prefect: httpx.Client
    mlflow: httpx.Client
    web: httpx.Client
    results: Path

    def deployment(self, name):
        return self.prefect.get(f"/api/deployments/name/{name}").json()

    def linger(self, out):
        """Launch a flow that does not end, and return its run's id and its process."""
        route = f"/api/deployments/{self.deployment('linger/manual')['id']}/create_flow_run"
        run = self.prefect.post(route, json={"parameters": {"out": out}}).json()["id"]
        return run, psutil.Process(int(eventually(lambda: self.result(out))))

    def result(self, name):
        return (self.results / name).exists() and (self.results / name).read_text()

    def state(self, run):
        return self.prefect.get(f"/api/flow_runs/{run}").json()["state_type"]

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)


def environment(home, **more):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return env | {"LIFTWORKS_HOME": str(home), "PYTHONPATH": str(HERE)} | more


@contextmanager
def running(home, **more):
    options = {"env": environment(home, **more), "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", UP], **options) as process:
        try:
            said = ""
            while "Ready" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            auth = tuple(more["LIFTWORKS_AUTH"].split(":")) if "LIFTWORKS_AUTH" in more else None
            prefect, mlflow, web = (
                httpx.Client(base_url=url, auth=auth, timeout=60, trust_env=False)
                for url in re.findall(r"http\S+", said)
            )
            with prefect, mlflow, web:
                yield Platform(process, prefect, mlflow, web, home / "results")
        finally:
            process.terminate()


def eventually(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("up") / "home"


@pytest.fixture(scope="module")
def platform(home):
    """One start for all the tests, as a start is slow. The last test to use it stops it."""
    with running(home) as platform:
        yield platform


def test_all_three_are_served_but_not_to_other_sites(platform):
    for server in (platform.prefect, platform.mlflow, platform.web):
        assert "<html" in server.get("/", headers={"Origin": str(server.base_url)}).text
        assert server.get("/", headers={"Origin": "http://elsewhere.invalid"}).status_code == 403
        assert server.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 403


def test_submissions_and_saves_never_fail_while_two_flows_run(platform):
    deployment = f"/api/deployments/{platform.deployment('busy/manual')['id']}"

    def submit(**body):
        return platform.prefect.post(f"{deployment}/create_flow_run", json=body)

    def act(number):
        if number % 2:
            later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2099-01-01T00:00Z"}}
            return submit(parameters={"out": "never"}, state=later)
        return platform.prefect.patch(deployment, json={"parameters": {"out": str(number)}})

    runs = [submit(parameters={"out": name}).json()["id"] for name in ("one", "two")]
    eventually(lambda: platform.result("one") and platform.result("two"))
    with ThreadPoolExecutor(4) as pool:
        answers = Counter(answer.status_code for answer in pool.map(act, range(300)))
    states = [platform.state(run) for run in runs]
    for name in ("one", "two"):
        (platform.results / name).unlink()
    assert (answers, states) == ({201: 150, 204: 150}, ["RUNNING"] * 2)


@pytest.mark.slow
def test_a_lost_run_is_closed_with_more_than_a_page_of_tasks(platform, home):
    flow = platform.deployment("count/nightly")["flow_id"]
    run = platform.prefect.post("/api/flow_runs/", json={"flow_id": flow, "state": {"type": "RUNNING"}}).json()["id"]
    for number in range(205):
        task = {"flow_run_id": run, "task_key": "t", "dynamic_key": str(number)}
        platform.prefect.post("/api/task_runs/", json=task).raise_for_status()
    (home / "running").mkdir(exist_ok=True)
    (home / "running" / run).touch()
    eventually(lambda: platform.state(run) == "CRASHED")
    crashed = {"flow_run_id": {"any_": [run]}, "state": {"type": {"any_": ["CRASHED"]}}}
    assert platform.prefect.post("/api/task_runs/count", json={"task_runs": crashed}).json() == 205


def test_a_run_can_be_cancelled(platform):
    run, process = platform.linger("cancelled.txt")
    platform.prefect.post(f"/api/flow_runs/{run}/set_state", json={"state": {"type": "CANCELLING"}})
    eventually(lambda: gone(process) and platform.state(run) == "CANCELLED")


def test_commands_join_it_and_other_machines_fetch_its_models(platform, home, own_servers, tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("{}")
    rows = pd.DataFrame({"amount": [1]})
    monkeypatch.setenv("LIFTWORKS_HOME", str(home))
    with prefect_server() as server, tracking.start_run("up", "joined") as run:
        versions.promote(versions.register("m", run, tmp_path, loader_module="toy", example=rows, output=rows, tags={}))
        assert server.api_url == f"{platform.prefect.base_url}/api"
        assert run.url.startswith(f"{platform.mlflow.base_url}/#/experiments/")

    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(platform.mlflow.base_url))
    monkeypatch.setattr(packaging, "local_file_uri_to_path", lambda uri: "/not/mounted/here")
    fetched = versions.fetch(versions.champion("m")) / "model.json"
    assert fetched.is_relative_to(tmp_path / "other")
    assert fetched.read_text() == "{}"


def test_a_given_server_is_used(platform, own_servers, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", given := f"{platform.prefect.base_url}/api")
    with prefect_server() as server:
        server.wait()
    assert (server.api_url, server.embedded) == (given, False)


def test_a_second_up_is_refused(platform, home, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(home))
    with pytest.raises(InputError, match=f"already running.*{platform.prefect.base_url}"):
        up(prefect_port=0, mlflow_port=0, deployments=DEPLOYMENTS)


def test_commands_follow_it_to_given_servers_and_a_dead_worker_is_named(platform, own_servers, tmp_path):
    given = {
        "PREFECT_API_URL": f"{platform.prefect.base_url}/api",
        "MLFLOW_TRACKING_URI": str(platform.mlflow.base_url),
    }
    with running(tmp_path, **given) as second:
        with tracking.start_run("up", "followed") as run:
            assert platform.mlflow.get(f"/api/2.0/mlflow/runs/get?run_id={run.id}").status_code == 200
        (worker,) = (each for each in second.family() if "launcher.worker" in " ".join(each.cmdline()))
        worker.kill()
        assert second.process.wait() == 1
        assert (
            f"The worker was killed by signal 9. It may have run out of memory. Its log is {tmp_path}/logs/worker.log"
            in second.process.stdout.read()
        )


def test_a_schedule_fires(platform):
    route = f"/api/deployments/{platform.deployment('count/nightly')['id']}/schedules"
    (schedule,) = platform.prefect.post(route, json=[{"schedule": {"interval": 5}}]).json()
    assert eventually(lambda: platform.result("nightly.txt")) == "6"
    platform.prefect.delete(f"{route}/{schedule['id']}")


def test_a_restart_keeps_changes_and_a_password_is_required(platform, home):
    nightly = platform.deployment("count/nightly")
    route = f"/api/deployments/{nightly['id']}"
    platform.prefect.patch(route, json={"parameters": {"tasks": 9}}).raise_for_status()
    change = {"schedule": {"cron": "0 4 29 2 *"}, "active": False}
    platform.prefect.patch(f"{route}/schedules/{nightly['schedules'][0]['id']}", json=change).raise_for_status()
    outdated = {"parameters": {"out": ["a list"]}, "enforce_parameter_schema": False}
    platform.prefect.patch(f"/api/deployments/{platform.deployment('linger/manual')['id']}", json=outdated)
    run, _ = platform.linger("interrupted.txt")
    lost = platform.prefect.post(f"{route}/create_flow_run", json={"state": {"type": "RUNNING"}}).json()["id"]
    (home / "running" / lost).touch()  # as a power cut would leave it
    family = platform.family()
    platform.process.send_signal(signal.SIGINT)
    assert platform.process.wait() == 0
    assert all(map(gone, family))
    assert f"are kept, under {home}" in platform.process.stdout.read()

    with running(home, LIFTWORKS_AUTH="ada:lovelace") as platform:
        assert platform.state(run) == "CRASHED"
        nightly = platform.deployment("count/nightly")
        assert nightly["parameters"] == {"tasks": 9}
        assert [(kept["schedule"]["cron"], kept["active"]) for kept in nightly["schedules"]] == [("0 4 29 2 *", False)]

        manual = platform.deployment("linger/manual")
        assert (manual["parameters"], manual["paused"]) == ({}, True)

        for server, route in [
            (platform.prefect, "/api/admin/version"),
            (platform.mlflow, "/api/2.0/mlflow/experiments/get?experiment_id=0"),
        ]:
            statuses = [server.get(route, auth=auth).status_code for auth in (None, ("ada", "x"), ("ada", "lovelace"))]
            assert statuses == [401, 401, 200]
        events = f"ws://127.0.0.1:{platform.prefect.base_url.port}/api/events/in"
        with pytest.raises(WebSocketException), connect(events, proxy=None) as stream:
            stream.recv(60)

        assert platform.state(lost) == "CRASHED"

        platform.linger("orphaned.txt")
        family = platform.family()
        platform.process.kill()
        eventually(lambda: all(map(gone, family)))


@pytest.fixture
def own_servers(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    yield
    monkeypatch.undo()
    refresh_global_settings_context()


def test_a_busy_port_is_named(own_servers):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port}.*--mlflow-port"):
            up(prefect_port=0, mlflow_port=port, deployments=DEPLOYMENTS)


def test_going_beyond_loopback_needs_a_password(own_servers, monkeypatch):
    with pytest.raises(InputError, match="Set LIFTWORKS_AUTH"):
        up("0.0.0.0", 0, 0, DEPLOYMENTS)
    monkeypatch.setenv("LIFTWORKS_AUTH", "ada:")
    with pytest.raises(InputError, match="user:password"):
        up("0.0.0.0", 0, 0, DEPLOYMENTS)
