"""Runs many calls of one function: here, or on Dask when LIFTWORKS_DASK is set."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor
from prefect import Task
from prefect.task_runners import TaskRunner

from liftworks import environment
from liftworks.errors import InputError
from liftworks.tasks.reporting import say

Result = TypeVar("Result")

CONNECT_SECONDS, WORKER_SECONDS = 10, 120
MAX_PROCESSES, CALLS_PER_PROCESS, IDLE_SECONDS = 3, 8, 20  # each holds the whole log, so beyond this Dask is the way


def run_all(task: Task[..., Result], calls: Sequence[dict[str, Any]]) -> Iterator[Result]:
    """Results in the order of `calls`: from Dask, or else one after another."""
    if not environment.dask_scheduler():
        yield from (task(**call) for call in calls)
    elif calls:
        with dask_runner() as runner:
            _wait_for_workers(runner)
            futures = [runner.submit(task, call) for call in calls]
            yield from (future.result() for future in futures)


def on_all_cores(function: Callable[..., Result], calls: Sequence[dict[str, Any]]) -> Iterator[Result]:
    """Results in the order of `calls`, for work that Python's lock would keep on one core.

    A helper process takes seconds to start, so this process works too, and a short job gets no helpers.
    """
    count = min(cores() - 1, MAX_PROCESSES, len(calls) // CALLS_PER_PROCESS)
    if not count:
        yield from (function(**call) for call in calls)
        return
    # Unlike the standard pool, loky's does not run the user's script again. Idle helpers end, so a kill leaves none.
    helpers, threads = ProcessPoolExecutor(count, timeout=IDLE_SECONDS), ThreadPoolExecutor(1 + count)
    here = threading.Lock()

    def run(call: dict[str, Any]) -> Result:
        if not here.acquire(blocking=False):
            return helpers.submit(function, **call).result()
        try:
            return function(**call)
        finally:
            here.release()

    try:
        yield from threads.map(run, calls)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        helpers.shutdown(kill_workers=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def dask_runner() -> TaskRunner:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError(
            "LIFTWORKS_DASK is set, and Dask is not installed. Install the dask extra, or unset it."
        ) from None
    if (address := environment.dask_scheduler()) != "local":
        return DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS})
    cluster = {"host": "127.0.0.1", "n_workers": cores(), "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    return DaskTaskRunner(
        cluster_kwargs=cluster | {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    )


def _wait_for_workers(runner: Any) -> None:
    """Dask would otherwise wait for ever, and in silence."""
    if address := environment.dask_scheduler():
        try:
            runner.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"LIFTWORKS_DASK is {address!r}, and no scheduler with a worker answers there ({error}). "
                "Start one, or set it to 'local', or unset it."
            ) from None
        say(f"Running on Dask ({address}), with {len(runner.client.nthreads())} workers.")
