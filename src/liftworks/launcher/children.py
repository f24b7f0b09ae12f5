"""Child processes that cannot outlive their parent.

Each child leads a process group of its own, so Ctrl-C reaches only the parent, which stops its children in
order, and whatever a child has started goes with it. A child whose parent is killed stops itself.

The parent opens a server's port and hands it down. So the address is known at once, nobody can take the port in
between, and early requests wait in the socket's queue until the server is ready.
"""

import gc
import http.client
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Self
from urllib.parse import urlsplit

from liftworks import environment

START_SECONDS = 300
STOP_SECONDS = 20
LOG_BYTES = 5_000_000
OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, imports spend seconds in finding no garbage


class ChildError(RuntimeError):
    """A server or the worker has died, or never became ready. The message names it and its log."""


class Child:
    """Runs a module in the background, with its output in `logs/NAME.log` under the home.

    The socket `handed` becomes the child's, and its descriptor the module's first argument.
    """

    def __init__(self, name: str, module: str, *args: str, env: Mapping[str, str], handed: socket.socket) -> None:
        self.name = name
        self.log = environment.create_home("logs") / f"{name.lower().replace(' ', '-')}.log"
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > LOG_BYTES:
                self.log.replace(self.log.with_suffix(".old.log"))
        start = f"from liftworks.launcher.children import run; run({module!r}, parent={os.getpid()})"
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", start, str(handed.fileno()), *args],
                env={**os.environ, **env},
                cwd=environment.home(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[handed.fileno()],
                start_new_session=True,
            )
        handed.close()  # or requests to a dead child would wait for ever

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def check(self) -> None:
        """Raise ChildError if the child has ended."""
        if (code := self._process.poll()) is not None:
            how = f"was killed by signal {-code}" if code < 0 else f"stopped with exit code {code}"
            raise ChildError(f"The {self.name} {how}. Its log is {self.log}")

    def wait_for(self, url: str) -> None:
        """Block until the child answers at `url`."""
        deadline = time.monotonic() + START_SECONDS
        while not _answers(url):
            self.check()
            if time.monotonic() > deadline:
                raise ChildError(f"The {self.name} was not ready after {START_SECONDS} s. Its log is {self.log}")
            time.sleep(0.1)


def run(module: str, parent: int) -> None:
    """The child's side: run `module` for as long as `parent` lives."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        if os.getppid() != parent:
            os.killpg(0, signal.SIGKILL)  # nobody else is left to clear the group
    os._exit(0)  # the work is stored, and an orderly exit would spend a second unloading modules


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _answers(url: str) -> bool:
    address = urlsplit(url)
    # http.client, unlike urllib, never sends a request for this machine to a proxy.
    with closing(http.client.HTTPConnection(address.netloc, timeout=START_SECONDS)) as connection:
        try:
            connection.request("GET", address.path)
            return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
