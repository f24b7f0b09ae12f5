"""Where a tuning study is kept, and who may add to it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from liftworks import saved_results
from liftworks.errors import InputError
from liftworks.tasks.workspace import shared


@contextmanager
def claimed_journal(name: str, fingerprint: str, defaults: object) -> Iterator[Path]:
    """The journal of this model, data and settings, which no other run may tune until the block ends."""
    key = hashlib.sha256(f"{fingerprint}{defaults}".encode()).hexdigest()[:16]
    journal = shared("studies") / f"{name}-{key}.log"
    try:
        lock = FileLock(journal.with_suffix(".running")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is tuning {name} on this data. Wait for it, or choose another --model."
        ) from None
    saved_results.note(journal, "the tuning runs that have ended, from which the same command resumes")
    with lock:
        yield journal
