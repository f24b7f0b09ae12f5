"""A run's scratch folder in shared storage, through which its tasks pass data by path."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liftworks import environment
from liftworks.errors import InputError
from liftworks.scratch import scratch_in


@contextmanager
def workspace() -> Iterator[Path]:
    runs = shared("runs")
    with scratch_in(runs, "run-", mode=0o700) as scratch:
        scratch.path.chmod(runs.stat().st_mode)  # whoever may read the storage, such as a Dask worker, may read this
        yield scratch.path


def shared(part: str) -> Path:
    folder = environment.storage() / part
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Set LIFTWORKS_STORAGE to another folder."
        ) from None
    return folder
