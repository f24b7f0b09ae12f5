"""Finds a Prefect server for a command, or starts one for as long as the command runs."""

import logging
import os
import socket
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from liftworks import environment
from liftworks.errors import InputError
from liftworks.launcher.ports import url_of
from liftworks.launcher.services import Service


@dataclass(frozen=True)
class PrefectServer:
    """The server that flows report to. It may still be starting."""

    api_url: str
    _embedded: Service | None = None

    @property
    def embedded(self) -> bool:
        """Whether the server lives only as long as the block, and so has no UI to link to."""
        return self._embedded is not None

    def wait(self) -> None:
        """Block until flows can run. Raises InputError if a server that is not ours to start cannot be used."""
        if self._embedded:
            self._embedded.wait_for(f"{self.api_url}/health")
        else:
            _check_reachable(self.api_url)


@contextmanager
def prefect_server() -> Iterator[PrefectServer]:
    """Point Prefect at PREFECT_API_URL if set, else at a running `liftworks up`, else at an embedded server.

    Entering takes milliseconds. Do slow imports inside the block, while the server starts, and then `wait()`:

        with prefect_server() as server:
            from liftworks.flows import ...
            server.wait()

    The choice holds for the whole process and its subprocesses, so threads should share one block.
    """
    environment.create_home("prefect")
    with ExitStack() as stack:
        if url := os.environ.get("PREFECT_API_URL"):
            server, env = PrefectServer(url), {}
        elif up := environment.running_up():
            server, env = PrefectServer(up.prefect_api), client_environment(up.prefect_api, environment.credentials())
        else:
            listener = socket.create_server(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            child = stack.enter_context(start_prefect(listener, embedded=True))
            server, env = PrefectServer(url, child), client_environment(url, credentials="")
        if not os.environ.get("MLFLOW_TRACKING_URI") and (mlflow := environment.mlflow_to_follow()):
            env["MLFLOW_TRACKING_URI"] = mlflow  # for the whole run, even if `up` stops
        stack.enter_context(_environment(env))
        stack.callback(_flush)
        yield server


def start_prefect(listener: socket.socket, *, embedded: bool) -> Service:
    """Start a Prefect server on the home's database. An embedded one only records: no UI, no schedules."""
    folder = environment.home() / "prefect"
    env = {"PREFECT_HOME": str(folder), "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false"}
    if embedded:
        env |= {
            "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
            "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
            "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
            # Task runs arrive as events. Taken one at a time they fall behind, and the backlog is lost on exit;
            # a batch is written in full as the server stops.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "10000",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "10000",
        }
    else:
        env |= {
            "PREFECT_UI_URL": url_of(listener),  # for the links in notifications
            "PREFECT_UI_API_URL": "/api",  # right under whichever name the browser knows this machine
            "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),  # not site-packages, which may be read-only
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5",  # an edited schedule shows now, not in a minute
        }
        if credentials := environment.credentials():
            env["PREFECT_SERVER_API_AUTH_STRING"] = credentials
    name = "embedded Prefect server" if embedded else "Prefect server"
    return Service(name, "liftworks.launcher.serve_prefect", embedded, env=env, handed=listener)


def client_environment(api_url: str, credentials: str) -> dict[str, str]:
    """The variables that lead a Prefect client to one of our own servers, past any proxy."""
    direct = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), urlsplit(api_url).hostname]
    env = {"PREFECT_API_URL": api_url, "no_proxy": ",".join(filter(None, direct))}
    return env | ({"PREFECT_API_AUTH_STRING": credentials} if credentials else {})


@contextmanager
def _environment(env: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in env}
    try:
        _set(env)
        yield
    finally:
        _set(before)


def _set(env: Mapping[str, str | None]) -> None:
    for name, value in env.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if context := sys.modules.get("prefect.context"):  # Prefect read the environment when it was imported
        context.refresh_global_settings_context()


def _flush() -> None:
    """Send the logs and events that Prefect's client still holds, while there is a server to take them."""
    if "prefect.context" not in sys.modules:
        return
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for name in ("APILogWorker", "EventsWorker"):
        logging.getLogger(name).addFilter(_is_news)
    # From another thread, because under an event loop, as in a notebook, `drain_all` would not block.
    with ThreadPoolExecutor() as pool:
        for worker in (APILogWorker, EventsWorker):
            pool.submit(worker.drain_all, timeout=30)


def _is_news(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("Still processing items")


def _check_reachable(url: str) -> None:
    import httpx
    from prefect.client.orchestration import get_client

    shown = environment.without_password(url)
    try:
        with get_client(sync_client=True) as client:
            client.hello().json()
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            up = environment.running_up()
            remedy = "PREFECT_API_AUTH_STRING to user:password or, for Prefect Cloud, PREFECT_API_KEY"
            if up and up.prefect_api == url:
                remedy = "LIFTWORKS_AUTH to user:password"
            raise InputError(f"The Prefect server at {shown} refused us. Set {remedy}.") from None
        raise InputError(
            f"No Prefect API answers at {shown}. Start that server, correct PREFECT_API_URL (it usually ends in "
            "/api), or unset it to use an embedded server."
        ) from None
