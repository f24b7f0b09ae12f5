"""Digests that may be too many for memory."""

import io
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from liftworks.tables.digest import DIGEST, Digests


class Spool:
    """A growing list of digests, in a `scratch_file`. A slice of it is an array, so `spool[:]` is the whole."""

    def __init__(self, scratch: Path | None = None, batches: Iterable[Digests] = ()) -> None:
        self._file = scratch_file(scratch)
        weakref.finalize(self, self._file.close)
        for batch in batches:
            self.append(batch)

    def __len__(self) -> int:
        return self._file.seek(0, io.SEEK_END) // DIGEST.itemsize

    def __getitem__(self, part: slice) -> Digests:
        start, stop, _ = part.indices(len(self))
        self._file.seek(start * DIGEST.itemsize)
        return np.frombuffer(self._file.read(max(0, stop - start) * DIGEST.itemsize), DIGEST)

    def append(self, digests: Digests) -> None:
        self._file.seek(0, io.SEEK_END)
        self._file.write(digests.tobytes())


def in_batches(digests: Digests | Spool, size: int = 1 << 20) -> Iterator[Digests]:
    return (digests[start : start + size] for start in range(0, len(digests), size))


def scratch_file(scratch: Path | None) -> IO[bytes]:
    """It has no name, so that even a killed process leaves nothing behind. Without a folder, it is in memory."""
    if scratch is None:
        return io.BytesIO()
    scratch.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=scratch)
