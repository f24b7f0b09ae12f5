import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import psutil
import pytest
from distributed import Client
from flows.driving import campaigns, command, eventually, process

from liftworks.experiments import tuning
from liftworks.registry import versions
from liftworks.tasks import menus, runners

pytestmark = pytest.mark.usefixtures("platform")

DASK = sys.executable, "-m", "dask"
LOOPBACK = "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"


class Cluster(NamedTuple):
    address: str
    client: Client
    workers: dict  # their processes, by name


@pytest.fixture(scope="module")
def cluster(platform, tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(process(*DASK, "scheduler", *LOOPBACK, "--port=0", "--scheduler-file", file))
        worker = *DASK, "worker", *LOOPBACK, "--nthreads=1", "--no-nanny", "--scheduler-file", file
        workers = {name: stack.enter_context(process(*worker, "--name", name, cwd=file.parent)) for name in "ab"}
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=300)
        yield Cluster(address, client, workers)


@pytest.fixture
def on_dask(cluster, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_DASK", cluster.address)
    monkeypatch.setattr(menus, "SHOPS_A_TASK", 1)  # so that six shops are work for two
    return cluster


@pytest.fixture(scope="module")
def local_menus(platform, data, champion, tmp_path_factory):
    return recommend(data, tmp_path_factory.mktemp("local"))


def recommend(data, out):
    campaigns("recommend", data, "--model", "tiny", "--out", out)
    return (out / "menus.csv").read_text()


def test_two_workers_give_the_menus_of_a_local_run(local_menus, on_dask, data, tmp_path):
    assert recommend(data, tmp_path) == local_menus
    searched = on_dask.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(searched.values()) == 6


@pytest.mark.slow
def test_trials_run_on_the_workers(platform, on_dask, data):
    def executed():
        return sum(on_dask.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = executed()
    campaigns("train", data, "--model", "spread", "--trials", 2)
    assert executed() - before == 2
    (journal,) = (platform.home / "storage" / "studies").glob("spread-*.log")
    assert sorted(tuning.ended_trials(journal)) == [0, 1]
    assert versions.champion("spread").tags["trials"] == "2"


def test_a_killed_worker_changes_no_menu(local_menus, on_dask, data, tmp_path):
    """The last test on this cluster, which it leaves with one worker."""
    names = {address: worker["name"] for address, worker in on_dask.client.scheduler_info()["workers"].items()}

    def kill_a_busy_worker():
        while not (busy := [address for address, tasks in on_dask.client.processing().items() if tasks]):
            time.sleep(0.005)
        on_dask.workers[names[busy[0]]].kill()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_a_busy_worker)
        try:
            assert recommend(data, tmp_path) == local_menus
            killing.result(timeout=0)
        finally:
            on_dask.client.close()  # which ends the watch, if the run failed


def test_a_local_cluster_listens_on_loopback_only(monkeypatch):
    def listeners():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        alive = (member for member in family if member.status() != psutil.STATUS_ZOMBIE)
        return {found.laddr for member in alive for found in member.net_connections() if found.status == "LISTEN"}

    monkeypatch.setenv("LIFTWORKS_DASK", "local")
    before = listeners()
    with runners.dask_runner() as runner:
        runner.client.wait_for_workers(1)
        assert {address.ip for address in listeners() - before} == {"127.0.0.1"}


def test_a_missing_scheduler_is_named(data, champion, closed_port, tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_DASK", f"tcp://127.0.0.1:{closed_port}")
    monkeypatch.setattr(runners, "CONNECT_SECONDS", 1)
    ended = command("campaigns", "recommend", data, "--model", "tiny", "--out", tmp_path)
    assert ended.code == 2
    assert "no scheduler with a worker answers" in ended.err
