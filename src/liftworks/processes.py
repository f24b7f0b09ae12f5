"""Child processes that cannot outlive their parent: the servers, the worker, and each party's side of a job.

Each child leads a process group of its own, so Ctrl-C reaches only the parent, and whatever a child has started goes
with it. The child watches a socket whose other end only the parent holds. When that closes, by `stop` or by the
parent's death, the child is signalled, and after a grace period its group is killed.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, Self

MAX_LOG_BYTES = 5_000_000
GC_THRESHOLD = 50_000  # at Python's 700, imports spend seconds in finding no garbage


class Shutdown(NamedTuple):
    signal: int
    grace_seconds: float


class ChildProcess:
    """Calls `module:function` with `args`, and appends its output to `log`. The `sockets` become the child's."""

    def __init__(
        self,
        name: str,
        function: str,
        args: Sequence[object],
        *,
        log: Path,
        env: Mapping[str, str],
        sockets: Collection[socket.socket],
        shutdown: Shutdown,
        cwd: Path | None = None,
    ) -> None:
        self.name, self.log, self._shutdown = name, log, shutdown
        log.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            if log.stat().st_size > MAX_LOG_BYTES:
                log.replace(log.with_suffix(".old.log"))
        self._lifeline, theirs = socket.socketpair()
        call = f"main({function!r}, {args!r}, {theirs.fileno()}, {int(shutdown.signal)}, {shutdown.grace_seconds})"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", f"from {__name__} import main; {call}"],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[each.fileno() for each in (theirs, *sockets)],
                start_new_session=True,
            )
        for each in (theirs, *sockets):
            each.close()  # or requests to a dead child would wait for ever

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(self._shutdown.grace_seconds + 1)

    def stop(self, seconds: float) -> None:
        try:
            self._lifeline.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def check(self) -> None:
        """Raise ChildProcessError if the child has ended."""
        if (code := self.process.poll()) is not None:
            how = f"was killed by signal {-code}" if code < 0 else f"stopped with exit code {code}"
            hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
            raise ChildProcessError(f"The {self.name} {how}.{hint} Its log is {self.log}") from None


def main(function: str, args: Sequence[object], lifeline: int, stop_signal: int, grace_seconds: float) -> None:
    """The child's side."""
    gc.set_threshold(GC_THRESHOLD)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it ignored
    os.set_inheritable(lifeline, False)
    stopping = threading.Event()

    def watch_the_parent() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        stopping.set()
        signal.pthread_kill(threading.main_thread().ident or 0, stop_signal)
        time.sleep(grace_seconds)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch_the_parent, daemon=True).start()
    try:
        resolve_name(function)(*args)
    finally:
        if stopping.is_set():
            os.killpg(0, signal.SIGKILL)  # there may be nobody else to clear the group
    os._exit(0)  # the work is stored, and an orderly exit would spend a second unloading modules
