"""A child process of a party, with a private channel over which it reports to its parent."""

import json
import os
import signal
import socket
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from liftworks.errors import PeerError
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.privacy.messages import Message
from liftworks.processes import ChildProcess, Shutdown
from liftworks.transport.channel import Channel
from liftworks.transport.wire import Wire

SHUTDOWN = Shutdown(signal.SIGINT, grace_seconds=2)


class ReportingChild(ChildProcess):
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
        ours, theirs = socket.socketpair()
        super().__init__(
            f"process of {name}",
            f"{__name__}:main",
            [function, theirs.fileno()],
            log=home / "logs" / "jobs.log",
            env={**environment, "LIFTWORKS_HOME": str(home)},
            sockets=[theirs, *handed],
            shutdown=SHUTDOWN,
        )
        self._channel = private_channel(ours, name)
        with suppress(PeerError):  # `poll` says how it died
            send_report(self._channel, "orders", **orders)

    def poll(self, seconds: float) -> tuple[str, dict[str, Any]] | None:
        """The child's next report, if any comes in that time. Raises ChildProcessError if it has died."""
        try:
            message = self._channel.poll(seconds)
        except PeerError:
            self.stop(0.2)
            self.check()
            raise
        return None if message is None else (message.kind, json.loads(message.text("json")))

    def tell(self, kind: str) -> None:
        send_report(self._channel, kind)

    def __exit__(self, *_: object) -> None:
        self._channel.close()
        super().__exit__()


def private_channel(end: socket.socket, peer: str) -> Channel:
    """Between a parent and its child. It has no heartbeats: a library may hold the child's interpreter for long."""
    end.set_inheritable(False)
    return Channel(Wire(end), peer, heartbeats=False)


def send_report(channel: Channel, kind: str, /, **fields: Any) -> None:
    channel.send(Message(kind, {"json": json.dumps(fields, default=_plain)}))


def main(function: str, descriptor: int) -> None:
    """The child's side."""
    try:
        parent = private_channel(socket.socket(fileno=descriptor), "the parent process")
        work: Callable[[Channel, dict[str, Any]], None] = resolve_name(function)
        work(parent, json.loads(parent.receive().text("json")))
    except Exception as error:
        print(cause_of(error), file=sys.stderr)  # and no traceback, whose text may quote data
        os._exit(1)


def _plain(value: Any) -> Any:
    """Paths, and numpy's numbers and arrays."""
    return os.fspath(value) if isinstance(value, Path) else value.tolist()
