"""A child process with a private channel to its parent, and no life beyond it.

The child leads a process group, so Ctrl-C reaches only the parent, and whatever the child starts goes with it.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from liftworks.errors import PeerError
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.privacy.messages import Message
from liftworks.transport.channel import Channel
from liftworks.transport.wire import Wire

GRACE = 2  # seconds in which a child that is told to stop may tidy up
LOG_BYTES = 5_000_000


class Child:
    """Calls `module:function` with a channel to us and `orders`. The sockets in `handed` become the child's."""

    def __init__(
        self,
        name: str,
        function: str,
        orders: Mapping[str, Any],
        *,
        home: Path,
        handed: Collection[socket.socket],
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self.name, self._log = name, _log_file(home)
        ours, theirs = socket.socketpair()
        program = f"from liftworks.jobs.runtime.child import main; main({function!r}, {theirs.fileno()})"
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", program],
                env={**environment, "LIFTWORKS_HOME": str(home)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[each.fileno() for each in (theirs, *handed)],
                start_new_session=True,
            )
        for each in (theirs, *handed):
            each.close()
        self._channel = private_channel(ours, name)
        with suppress(PeerError):  # `poll` says how it died
            send_report(self._channel, "orders", **orders)

    def poll(self, seconds: float) -> tuple[str, dict[str, Any]] | None:
        """The child's next news, if any comes in that time. Raises ChildProcessError if it has died."""
        try:
            message = self._channel.poll(seconds)
        except PeerError:
            self._kill()
            code = self.process.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"stopped with exit code {code}"
            hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
            raise ChildProcessError(f"The process of {self.name} {how}.{hint} Its log is {self._log}") from None
        return None if message is None else (message.kind, json.loads(message.text("json")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._channel.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE + 1)
        finally:
            self._kill()

    def _kill(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.2)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def private_channel(end: socket.socket, peer: str) -> Channel:
    """Between a parent and its child. It has no heartbeats: a library may hold the child's interpreter for long."""
    end.set_inheritable(False)
    return Channel(Wire(end), peer, heartbeats=False)


def send_report(channel: Channel, news: str, /, **fields: Any) -> None:
    channel.send(Message(news, {"json": json.dumps(fields, default=_plain)}))


def main(function: str, descriptor: int) -> None:
    """The child's side. It lives until the parent closes their channel or dies, and is then interrupted."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it ignored
    try:
        parent = private_channel(socket.socket(fileno=descriptor), "the parent process")
        orders = json.loads(parent.receive().text("json"))
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
        work: Callable[[Channel, dict[str, Any]], None] = resolve_name(function)
        work(parent, orders)
    except Exception as error:
        print(cause_of(error), file=sys.stderr)
        os._exit(1)
    finally:
        os.killpg(0, signal.SIGKILL)


def _follow(parent: Channel) -> None:
    with suppress(PeerError):
        parent.receive()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(GRACE)
    os.killpg(0, signal.SIGKILL)


def _log_file(home: Path) -> Path:
    log = home / "logs" / "jobs.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if log.stat().st_size > LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
    return log


def _plain(value: Any) -> Any:
    """Paths, and numpy's numbers and arrays."""
    return os.fspath(value) if isinstance(value, Path) else value.tolist()
