"""Runs many calls of one task: here, or on Dask when LIFTWORKS_DASK is set."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from prefect import Task
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from liftworks import settings
from liftworks.errors import InputError
from liftworks.tasks.telling import say

Result = TypeVar("Result")

CONNECT_SECONDS, WORKER_SECONDS = 10, 120


def run_all(task: Task[..., Result], calls: Sequence[dict[str, Any]], threads: int = 1) -> Iterator[Result]:
    """Results in the order of `calls`. Without Dask, up to `threads` calls run at once."""
    if not settings.dask_scheduler() and threads == 1:
        yield from (task(**call) for call in calls)
    elif calls:
        with dask_runner() if settings.dask_scheduler() else ThreadPoolTaskRunner(threads) as runner:
            _wait_for_workers(runner)
            futures = [runner.submit(task, call) for call in calls]
            yield from (future.result() for future in futures)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def dask_runner() -> TaskRunner:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError(
            "LIFTWORKS_DASK is set, and Dask is not installed. Install the dask extra, or unset it."
        ) from None
    if (address := settings.dask_scheduler()) != "local":
        return DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS})
    cluster = {"host": "127.0.0.1", "n_workers": cores(), "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    return DaskTaskRunner(
        cluster_kwargs=cluster | {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    )


def _wait_for_workers(runner: Any) -> None:
    """Dask would otherwise wait for ever, and in silence."""
    if address := settings.dask_scheduler():
        try:
            runner.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"LIFTWORKS_DASK is {address!r}, and no scheduler with a worker answers there ({error}). "
                "Start one, or set it to 'local', or unset it."
            ) from None
        say(f"Running on Dask ({address}), with {len(runner.client.nthreads())} workers.")
