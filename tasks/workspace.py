"""A run's scratch folder in shared storage, through which its tasks pass data by path."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liftworks import settings
from liftworks.errors import InputError

ABANDONED_AFTER = 7 * 24 * 3600  # seconds; only a killed run leaves its folder behind


@contextmanager
def workspace() -> Iterator[Path]:
    runs = shared("runs")
    for left in runs.iterdir():
        with suppress(FileNotFoundError):  # another run may be ending
            if time.time() - left.stat().st_mtime > ABANDONED_AFTER:
                shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=runs, prefix="run-", ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(runs.stat().st_mode)  # whoever may read the storage, such as a Dask worker, may read this
        yield Path(folder)


def shared(part: str) -> Path:
    folder = settings.storage() / part
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Set LIFTWORKS_STORAGE to another folder."
        ) from None
    return folder
