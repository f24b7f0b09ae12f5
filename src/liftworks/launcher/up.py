"""`liftworks up`: Prefect, MLflow, the web app and a worker for the deployments, until it is told to stop."""

import fcntl
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import TextIO

from liftworks import environment
from liftworks.errors import InputError
from liftworks.launcher.connection import PrefectServer, client_environment, start_prefect
from liftworks.launcher.ports import listen, url_of
from liftworks.launcher.services import START_SECONDS, Service
from liftworks.launcher.web import start_web
from liftworks.online.address import PORT


def up(
    host: str = "127.0.0.1",
    prefect_port: int = environment.PREFECT_PORT,
    mlflow_port: int = environment.MLFLOW_PORT,
    deployments: Path | None = None,
    *,
    web_port: int = PORT,
) -> None:
    """Run the platform until Ctrl-C or SIGTERM. If one of its processes dies, name it and exit 1.

    A server given by PREFECT_API_URL or MLFLOW_TRACKING_URI is used instead of one of our own, and a database given
    by the latter instead of the home's. Port 0 takes any free port. `deployments` is a `prefect.yaml`, by default
    the package's.
    """
    file = (deployments or Path(str(files("liftworks") / "prefect.yaml"))).resolve()
    if not file.is_file():
        raise InputError(f"There is no file of deployments at {file}.")
    try:
        with _interruptible(), _claim_home() as record, ExitStack() as stack:
            children = _start(stack, record, host, prefect_port, mlflow_port, web_port, file)
            while True:
                time.sleep(0.5)
                for child in children:
                    child.check()
    except KeyboardInterrupt:
        kept = (
            f"Finished runs, models, results and schedules are kept, under {environment.home()} or on your own servers"
        )
        print(f"Stopped. {kept}. Runs that were under way count as crashed.", file=sys.stderr)
    except ChildProcessError as error:
        raise SystemExit(str(error)) from None


def _start(
    stack: ExitStack, record: TextIO, host: str, prefect_port: int, mlflow_port: int, web_port: int, file: Path
) -> list[Service]:
    """Start everything at once, and print the addresses when all is ready. `stack` stops the worker first."""
    api, tracking = os.environ.get("PREFECT_API_URL", ""), os.environ.get("MLFLOW_TRACKING_URI", "")
    prefect = None if api else stack.enter_context(listen(host, prefect_port, "Prefect", "--prefect-port"))
    store, is_server = environment.without_password(tracking), tracking.startswith(("http://", "https://"))
    mlflow = None if is_server else stack.enter_context(listen(host, mlflow_port, "MLflow", "--mlflow-port"))
    web = stack.enter_context(listen(host, web_port, "the web app", "--web-port", needs_password=False))
    _check_given_servers(api, tracking)
    print("Starting...", file=sys.stderr)

    servers: dict[Service, str] = {}
    env = {"PREFECT_WORKER_QUERY_SECONDS": os.environ.get("PREFECT_WORKER_QUERY_SECONDS", "2")}
    if prefect:
        api = f"{url_of(prefect)}/api"
        env |= client_environment(api, environment.credentials())
        servers[stack.enter_context(start_prefect(prefect, embedded=False))] = f"{api}/health"
    if mlflow:
        tracking = url_of(mlflow)
        server = Service("MLflow server", "liftworks.launcher.serve_mlflow", env={}, handed=mlflow)
        servers[stack.enter_context(server)] = f"{tracking}/health"
    tracking = environment.without_password(tracking)
    record.write(json.dumps({"format": environment.UP_FORMAT, "prefect_api": api, "mlflow": tracking, "store": store}))
    record.flush()
    app, web_url = start_web(web)
    servers[stack.enter_context(app)] = f"{web_url}/health"

    report, theirs = map(stack.enter_context, socket.socketpair())
    worker = stack.enter_context(Service("worker", "liftworks.launcher.worker", str(file), env=env, handed=theirs))
    stack.callback(print, "Stopping...", file=sys.stderr)
    for server, health in servers.items():
        server.wait_for(health)
    deployed = _read_report(report, worker)

    print(f"Prefect  {environment.without_password(api).removesuffix('/api')}")
    print(f"MLflow   {tracking}")
    print(f"Web      {web_url}")
    print(f"Results  {environment.create_home('results')}")
    print(f"Logs     {worker.log.parent}")
    print("Deployments", *deployed, sep="\n  ")
    print("Ready. Ctrl-C stops it.", flush=True)
    return [*servers, worker]


@contextmanager
def _interruptible() -> Iterator[None]:
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _claim_home() -> Iterator[TextIO]:
    """Lock the home against a second `up`, and yield the empty file that tells commands our addresses."""
    environment.create_home("prefect")
    environment.up_file().touch(mode=0o600)
    with environment.up_file().open("r+") as record:
        for _ in range(10):  # a command that is looking for us holds the lock for an instant
            with suppress(BlockingIOError):
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.05)
        else:
            other = environment.running_up()
            where = f", with Prefect at {environment.without_password(other.prefect_api)}" if other else ""
            raise InputError(
                f"`liftworks up` is already running on {environment.home()}{where}. Use that one, or stop it first."
            )
        record.truncate()
        yield record


def _check_given_servers(api: str, tracking: str) -> None:
    if api:
        PrefectServer(api).wait()
    if tracking:
        from liftworks.registry import dmcnet
        from liftworks.registry.store import writable_experiment

        writable_experiment(dmcnet.EXPERIMENT)


def _read_report(report: socket.socket, worker: Service) -> list[str]:
    report.settimeout(START_SECONDS)
    with suppress(TimeoutError), report.makefile(encoding="utf-8") as stream:
        if lines := stream.read().splitlines():
            return lines
    raise ChildProcessError(f"The worker could not apply the deployments. Its log is {worker.log}")
