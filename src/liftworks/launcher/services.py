"""The long-running processes of the platform: its servers, and the worker.

The parent opens a server's port and hands it down. So the address is known at once, nobody can take the port in
between, and early requests wait in the socket's queue until the server is ready.
"""

import http.client
import os
import signal
import socket
import time
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from liftworks import environment
from liftworks.processes import ChildProcess, Shutdown

START_SECONDS = 300
STOP_SECONDS = 20


class Service(ChildProcess):
    """Calls a module's `main` with the descriptor of `handed` and `args`. Its log is `logs/NAME.log` in the home."""

    def __init__(self, name: str, module: str, *args: object, env: Mapping[str, str], handed: socket.socket) -> None:
        super().__init__(
            name,
            f"{module}:main",
            [handed.fileno(), *args],
            log=environment.create_home("logs") / f"{name.lower().replace(' ', '-')}.log",
            env={**os.environ, **env},
            sockets=[handed],
            shutdown=Shutdown(signal.SIGTERM, STOP_SECONDS),
            cwd=environment.home(),
        )

    def wait_for(self, url: str) -> None:
        """Block until the child answers at `url`."""
        deadline = time.monotonic() + START_SECONDS
        while not _answers(url):
            self.check()
            if time.monotonic() > deadline:
                raise ChildProcessError(f"The {self.name} was not ready after {START_SECONDS} s. Its log is {self.log}")
            time.sleep(0.1)


def _answers(url: str) -> bool:
    address = urlsplit(url)
    # http.client, unlike urllib, never sends a request for this machine to a proxy.
    with closing(http.client.HTTPConnection(address.netloc, timeout=START_SECONDS)) as connection:
        try:
            connection.request("GET", address.path)
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
