"""`liftworks up`: Prefect, MLflow and a worker for the deployments, until it is told to stop."""

import errno
import fcntl
import ipaddress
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

from liftworks import settings
from liftworks.errors import InputError
from liftworks.launcher.children import START_SECONDS, Child, ChildError
from liftworks.launcher.connection import PrefectServer, client_environment, start_prefect


def up(
    host: str = "127.0.0.1", prefect_port: int = 4200, mlflow_port: int = 5000, deployments: Path | None = None
) -> None:
    """Run the platform until Ctrl-C or SIGTERM. If one of its processes dies, name it and exit 1.

    A server given by PREFECT_API_URL or MLFLOW_TRACKING_URI is used instead of one of our own. Port 0 takes any
    free port. `deployments` is a `prefect.yaml`, by default the package's.
    """
    file = (deployments or Path(str(files("liftworks") / "prefect.yaml"))).resolve()
    if not file.is_file():
        raise InputError(f"There is no file of deployments at {file}.")
    try:
        with _interruptible(), _claim_home() as record, ExitStack() as stack:
            children = _start(stack, record, host, prefect_port, mlflow_port, file)
            while True:
                time.sleep(0.5)
                for child in children:
                    child.check()
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
    except ChildError as error:
        raise SystemExit(str(error)) from None


def _start(stack: ExitStack, record: TextIO, host: str, prefect_port: int, mlflow_port: int, file: Path) -> list[Child]:
    """Start everything at once, and print the addresses when all is ready. `stack` stops the worker first."""
    api, tracking = os.environ.get("PREFECT_API_URL", ""), os.environ.get("MLFLOW_TRACKING_URI", "")
    prefect = None if api else stack.enter_context(_listen(host, prefect_port, "Prefect"))
    mlflow = None if tracking else stack.enter_context(_listen(host, mlflow_port, "MLflow"))
    _check_given_servers(api, tracking)
    print("Starting...", file=sys.stderr)

    servers: dict[Child, str] = {}
    env = {"PREFECT_WORKER_QUERY_SECONDS": os.environ.get("PREFECT_WORKER_QUERY_SECONDS", "2")}
    if prefect:
        api = f"{_url(prefect)}/api"
        env |= client_environment(api, settings.credentials())
        servers[stack.enter_context(start_prefect(prefect, embedded=False))] = f"{api}/health"
    if mlflow:
        tracking = _url(mlflow)
        server = Child("MLflow server", "liftworks.launcher.serve_mlflow", env={}, handed=mlflow)
        servers[stack.enter_context(server)] = f"{tracking}/health"
    tracking = settings.without_password(tracking)
    record.write(json.dumps({"format": settings.UP_FORMAT, "prefect_api": api, "mlflow": tracking}))
    record.flush()

    report, theirs = map(stack.enter_context, socket.socketpair())
    worker = stack.enter_context(Child("worker", "liftworks.launcher.worker", str(file), env=env, handed=theirs))
    stack.callback(print, "Stopping...", file=sys.stderr)
    for server, health in servers.items():
        server.wait_for(health)
    deployed = _read_report(report, worker)

    print(f"Prefect  {settings.without_password(api).removesuffix('/api')}")
    print(f"MLflow   {tracking}")
    print(f"Results  {settings.create_home('results')}")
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
    settings.create_home("prefect")
    settings.up_file().touch(mode=0o600)
    with settings.up_file().open("r+") as record:
        for _ in range(10):  # a command that is looking for us holds the lock for an instant
            with suppress(BlockingIOError):
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.05)
        else:
            other = settings.running_up()
            where = f", with Prefect at {settings.without_password(other.prefect_api)}" if other else ""
            raise InputError(
                f"`liftworks up` is already running on {settings.home()}{where}. Use that one, or stop it first."
            )
        record.truncate()
        yield record


def _listen(host: str, port: int, server: str) -> socket.socket:
    option = f"--{server.lower()}-port"
    if not 0 <= port <= 65535:
        raise InputError(f"{option} must be between 0 and 65535, got {port}.")
    user, _, password = settings.credentials().partition(":")
    if settings.credentials() and not (user and password):
        raise InputError("LIFTWORKS_AUTH must have the form user:password.")
    try:
        # The lowest family is IPv4, which is what most clients take `localhost` to mean.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not (password or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"On {host}, anyone who can reach this machine could run code on it. "
                "Set LIFTWORKS_AUTH=user:password, or leave --host at 127.0.0.1."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port}, meant for {server}, is in use. Stop what holds it, or choose another with {option}."
            ) from None
        raise InputError(
            f"Cannot serve {server} on {host!r}, port {port}: {error}. Check --host and {option}."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _check_given_servers(api: str, tracking: str) -> None:
    if api:
        PrefectServer(api).wait()
    if tracking:
        from liftworks.registry.tracking import client

        client()


def _read_report(report: socket.socket, worker: Child) -> list[str]:
    report.settimeout(START_SECONDS)
    with suppress(TimeoutError), report.makefile(encoding="utf-8") as stream:
        if lines := stream.read().splitlines():
            return lines
    raise ChildError(f"The worker could not apply the deployments. Its log is {worker.log}")
