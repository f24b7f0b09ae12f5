"""Drives the product as its users do: by its commands, and through the API behind the Prefect UI."""

import io
import re
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from liftworks.cli import main
from liftworks.experiments.market import Market
from liftworks.models.dmcnet.training import TimeSplit

LIFTWORKS = [sys.executable, "-m", "liftworks"]
MARKET = {"shops": 6, "weeks": 8, "visits_per_week": 60}


class Ended(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    """Run a command in this process, which spares it the seconds that the imports take."""
    code, out, err = 0, io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["liftworks", *map(str, arguments)])
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return Ended(code, out.getvalue(), err.getvalue())


@contextmanager
def at_home(home):
    """Commands in this process use `home`, and train briefly: how well a model learns is tested in tests/models."""
    in_full = TimeSplit.config

    def brief(*arguments):
        config = in_full(*arguments)
        return replace(config, epochs=6, finish_epochs=2, replicas=min(config.replicas, 2), replica_epochs=1)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("PREFECT_API_URL", "PREFECT_HOME"):
            patch.delenv(name, raising=False)
        patch.setenv("LIFTWORKS_HOME", str(home))
        patch.setattr(TimeSplit, "config", brief)
        yield


def campaigns(*arguments):
    """What a `campaigns` command that must succeed has printed."""
    ended = command("campaigns", *arguments)
    assert ended.code == 0, ended.err
    return ended.out


@contextmanager
def process(*arguments, **options):
    with subprocess.Popen(list(map(str, arguments)), text=True, **options) as started:
        try:
            yield started
        finally:
            started.terminate()
            with suppress(subprocess.TimeoutExpired):
                started.wait(20)
            started.kill()


def read_until(stream, wanted):
    said = ""
    while wanted not in said:
        line = stream.readline()
        assert line, said
        said += line
    return said


def eventually(condition):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def market(folder, **changes):
    Market(**MARKET | changes).write(folder)
    return folder


@dataclass
class Platform:
    """A running `liftworks up`."""

    home: Path
    prefect: str
    mlflow: str
    web: str

    @classmethod
    @contextmanager
    def started(cls, home):
        ports = [f"--{server}-port=0" for server in ("prefect", "mlflow", "web")]
        with process(*LIFTWORKS, "up", *ports, stdout=subprocess.PIPE) as up:
            yield cls(home, *re.findall(r"http\S+", read_until(up.stdout, "Ready")))

    def api(self, method, route, body=None):
        url = f"{self.prefect}/api{route}"
        response = httpx.request(method, url, json=body, timeout=60, trust_env=False, verify=False)  # it has no TLS
        return response.json() if response.raise_for_status().content else None

    def deployment(self, name):
        return self.api("GET", f"/deployments/name/{name}")["id"]

    def launch(self, name, **parameters):
        route = f"/deployments/{self.deployment(name)}/create_flow_run"
        return self.api("POST", route, {"parameters": parameters})["id"]

    def final_state(self, run):
        def final():
            state = self.api("GET", f"/flow_runs/{run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return eventually(final)

    def artifacts(self, run):
        return self.api("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})

    def latest_artifact(self, key):
        return self.api("GET", f"/artifacts/{key}/latest")["data"]
