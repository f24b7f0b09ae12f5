"""Tells a run that is under way from one whose process is gone, so that the latter does not stay Running for ever.

A lease is an empty file, named after the run and locked by its process. It lapses when that process ends without
having recorded the run's ending, and whoever comes next records it instead.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from liftworks.scratch import try_lock


class Lease:
    def __init__(self, folder: Path, run_id: object) -> None:
        self._path, draft = folder / str(run_id), folder / f".{run_id}"
        folder.mkdir(parents=True, exist_ok=True)
        self._file = draft.open("wb")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        draft.replace(self._path)  # only now, or it could be taken for lapsed

    def end(self) -> None:
        """The run's ending is on record."""
        self._path.unlink(missing_ok=True)
        self._file.close()

    def lapse(self) -> None:
        """Leave the run's ending, unless it is on record, to whoever comes next."""
        self._file.close()


def expired_leases(folder: Path) -> Iterator[str]:
    """The ids of runs whose lease has lapsed. Each is forgotten once the caller has dealt with it and asks for more."""
    for path in sorted(folder.glob("[!.]*")):
        with suppress(FileNotFoundError), path.open("rb+") as file:
            if try_lock(file.fileno()) and os.fstat(file.fileno()).st_nlink:
                yield path.name
                path.unlink()
