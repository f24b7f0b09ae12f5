"""Knows a full disk, which each library reports in an error of its own."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from liftworks import environment
from liftworks.errors import InputError

NEARLY_FULL = 1_000_000  # bytes

# Words, because errors reach us through Rust, SQLite, HTTP and other processes, and lose their numbers on the way.
_FULL = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "database or disk is full")
_FULL_OR_FAILING = "disk I/O error"  # SQLite's, for a quota, a limit on a file's size, or no room for its index


def find_disk_error(error: BaseException) -> str:
    """The words in which `error`, or one that led to it, says that a write found no room. Else empty."""
    texts = [str(each) for each in _chain(error)]
    return next((words for words in (*_FULL, _FULL_OR_FAILING) if any(words in text for text in texts)), "")


def explain(error: BaseException) -> str:
    """A line for the user if a full disk is behind `error`, and else empty."""
    full = [place for place in _places() if _free(place) < NEARLY_FULL]
    # A server that dies for want of room cannot even log why. But bad input is bad on any disk.
    if not (fault := find_disk_error(error)) and (isinstance(error, InputError) or not full):
        return ""
    named = [each.filename for each in _chain(error) if isinstance(each, OSError) and isinstance(each.filename, str)]
    if place := next(iter(named or full), None):
        where = f"The disk that holds {place}"
    else:
        where = f"The disk of the output, of {environment.home()} or of {_places()[-1]}"
    state = "full or failing" if fault == _FULL_OR_FAILING and not full else "full"
    cause = f" ({fault})" if fault else ""
    return f"{where} is {state}{cause}. No result is half written. Make room, and run the command again."


def _places() -> list[Path]:
    """Where a run writes, besides its output. `gettempdir` would pass over a full folder."""
    return [environment.home(), environment.storage(), Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")]


def _free(place: Path) -> float:
    for folder in (place, *place.parents):
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            return usage.free if usage.total else float("inf")  # some mounts state no size
    return float("inf")


def _chain(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            yield each
            waiting += filter(None, [each.__cause__, each.__context__, *getattr(each, "exceptions", ())])
