"""Private folders that last as long as a job. Those of a killed process go when the next job starts."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liftworks.errors import InputError

_NEW_FOR = 10  # seconds in which a folder's maker may not have locked it yet


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root := home / "scratch").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=root))
    except OSError as error:
        raise InputError(f"Cannot write to {home}: {error.strerror}. Set LIFTWORKS_HOME to another folder.") from None
    with _locked(folder):
        for other in root.iterdir():
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _NEW_FOR:
                    with _locked(other):
                        shutil.rmtree(other)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
