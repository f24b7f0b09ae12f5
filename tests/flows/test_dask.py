import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil
import pytest
from distributed import Client, LocalCluster
from flows.driving import campaigns, command, process

from liftworks.experiments.tuning import dmcnet_study
from liftworks.registry import versions
from liftworks.tasks import parallel
from liftworks.tasks.campaigns import menus

pytestmark = pytest.mark.usefixtures("platform")

WORKER = "import gc, dask.cli; gc.set_threshold(50_000); dask.cli.run_cli()"
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


class Cluster(NamedTuple):
    address: str
    client: Client
    other: subprocess.Popen  # the process of the worker named "other"


@pytest.fixture(scope="module")
def cluster(platform, tmp_path_factory):
    """Two workers. One is in this process, which has already imported what the other takes seconds to."""
    options = "--name=other", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--nthreads=1", "--no-nanny"
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK) as here,
        Client(address := here.scheduler_address, set_as_default=False) as client,
        process(
            sys.executable, "-c", WORKER, "worker", address, *options, cwd=tmp_path_factory.mktemp("dask")
        ) as other,
    ):
        client.wait_for_workers(2, timeout=300)
        yield Cluster(address, client, other)


@pytest.fixture
def on_dask(cluster, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_DASK", cluster.address)
    monkeypatch.setattr(menus, "SHOPS_PER_TASK", 1)  # so that six shops are work for two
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
    assert all(searched.values())


@pytest.mark.slow
def test_trials_run_on_the_workers(platform, on_dask, data):
    def executed():
        return sum(on_dask.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = executed()
    campaigns("train", data, "--model", "spread", "--trials", 2)
    assert executed() - before == 2
    (journal,) = (platform.home / "storage" / "studies").glob("spread-*.log")
    assert sorted(dmcnet_study.finished_runs(journal)) == [0, 1]
    assert versions.champion("spread").tags["trials"] == "2"


@pytest.mark.slow
def test_a_killed_worker_changes_no_menu(local_menus, on_dask, data, tmp_path):
    """The last test on this cluster, which it leaves with one worker."""
    workers = on_dask.client.scheduler_info()["workers"]
    (other,) = (address for address, worker in workers.items() if worker["name"] == "other")

    def kill_a_busy_worker():
        while not on_dask.client.processing().get(other):
            time.sleep(0.01)
        on_dask.other.kill()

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
    with parallel.dask_runner() as runner:
        runner.client.wait_for_workers(1)
        assert {address.ip for address in listeners() - before} == {"127.0.0.1"}


def test_a_missing_scheduler_is_named(data, champion, closed_port, tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_DASK", f"tcp://127.0.0.1:{closed_port}")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 1)
    ended = command("campaigns", "recommend", data, "--model", "tiny", "--out", tmp_path)
    assert ended.code == 2
    assert "no scheduler with a worker answers" in ended.err
