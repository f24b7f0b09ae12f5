"""The process that applies the deployments and runs their flows."""

import asyncio
import os
import shlex
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from liftworks import environment
from liftworks.launcher.deployments import POOL, apply, read_deployments
from liftworks.launcher.lost_runs import close_lost_runs, lease_on
from liftworks.launcher.services import STOP_SECONDS

RUNS_AT_ONCE = 2


class WorkerJobConfiguration(ProcessJobConfiguration):
    """This machine's paths, added here so that the work pool stays fit for ordinary workers elsewhere."""

    def prepare_for_flow_run(self, *args: Any, **kwargs: Any) -> None:
        self.working_dir = self.working_dir or environment.create_home("results")
        # Given a command, Prefect runs just that, inside our process group and without preparing a workspace.
        self.command = self.command or shlex.join([sys.executable, "-P", "-m", "liftworks.launcher.engine"])
        super().prepare_for_flow_run(*args, **kwargs)


class Worker(ProcessWorker):
    """A process worker whose runs never stay Running in the UI once they have stopped."""

    job_configuration = WorkerJobConfiguration
    stopping = False

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "liftworks"  # under `process`, this class would take the place of Prefect's own

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        if self.stopping:
            return []
        with suppress(OSError, httpx.HTTPError):  # the next round tries again
            await asyncio.to_thread(close_lost_runs)  # those of commands too
        return await super().get_and_submit_flow_runs()

    async def run(self, flow_run: FlowRun, *args: Any, **kwargs: Any) -> ProcessWorkerResult:
        lease = lease_on(flow_run)
        try:
            result = await super().run(flow_run, *args, **kwargs)
            if not self.stopping:
                lease.end()
            return result
        finally:
            lease.lapse()

    async def interrupt_runs(self) -> None:
        """Take no more runs, and give those under way a moment to record how they ended."""
        self.stopping = True
        os.killpg(0, signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS / 2
        while self._limiter and self._limiter.borrowed_tokens and time.monotonic() < deadline:
            await asyncio.sleep(0.1)


def main(descriptor: int, file: str) -> None:
    """Once ready, it writes a line for each deployment of the `prefect.yaml` to the socket of that descriptor."""
    asyncio.run(_work(socket.socket(fileno=descriptor), Path(file)))


async def _work(report: socket.socket, file: Path) -> None:
    async with get_client() as client:
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            await client.create_work_pool(WorkPoolCreate(name=POOL, type="process", base_job_template=template))
        close_lost_runs()
        lines = [await apply(client, deployment) for deployment in read_deployments(file)]

    def announce(_: str) -> None:
        with report, suppress(OSError):  # the worker speaks again as it stops
            report.sendall("".join(f"{line}\n" for line in lines).encode())

    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    worker = Worker(POOL, name=f"liftworks on {socket.gethostname()}", limit=RUNS_AT_ONCE)
    async with asyncio.TaskGroup() as tasks:
        working = tasks.create_task(worker.start(printer=announce))
        await terminated.wait()
        await worker.interrupt_runs()
        working.cancel()
