"""A party's ids: distinct, sorted and on disk, so that any bucket of them is one read."""

import io
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from liftworks.privacy.spool import scratch_file
from liftworks.tables.digest import DIGEST, Digests, distinct, words

PREFIX_BITS = 16
MAX_BUCKETS = 1 << PREFIX_BITS
RUN_IDS = 1 << 20  # sorted in memory at a time


class _Run(NamedTuple):
    """Sorted digests in a file. Those with prefix p are at starts[p] and up to starts[p + 1]."""

    file: IO[bytes]
    starts: NDArray[np.int64]

    def bucket(self, index: int, buckets: int) -> Digests:
        step = MAX_BUCKETS // buckets
        start, stop = (int(place) * DIGEST.itemsize for place in self.starts[[index * step, (index + 1) * step]])
        self.file.seek(start)
        return np.frombuffer(self.file.read(stop - start), DIGEST)


class IdSet:
    """Distinct digests, ready for any number of matches. `duplicates` counts the repeats that were dropped.

    `batches` is what `read_ids` returns, or any arrays of digests. They go to a file in `scratch` that has no name, so
    that even a killed process leaves nothing behind; without `scratch` they stay in memory. Close the set, or use
    `with`, to free the space early.
    """

    def __init__(self, batches: Iterable[Digests], scratch: Path | None = None) -> None:
        self.scratch = scratch
        self._lock = threading.Lock()
        runs, given = [], 0
        with scratch_file(scratch) as spill:
            for digests in _regrouped(batches):
                given += len(digests)
                runs.append(_write([distinct(digests)], spill))
            self._hold(_merged(runs, given))
        self.duplicates = given - len(self)

    @classmethod
    def of(cls, digests: Digests) -> Self:
        """A set in memory, from one array."""
        return cls([digests])

    @classmethod
    def restored(cls, batches: Iterable[Digests], scratch: Path | None = None) -> Self:
        """From the batches that iterating over a set gave, which need no sorting."""
        ids = cls([], scratch)
        ids.close()
        ids._hold(batches)
        return ids

    def __len__(self) -> int:
        return int(self._run.starts[-1])

    def __iter__(self) -> Iterator[Digests]:
        """All the digests, in batches."""
        buckets = bucket_count(len(self), RUN_IDS)
        return (self.bucket(index, buckets) for index in range(buckets))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def bucket(self, index: int, buckets: int) -> Digests:
        """One of a power of two of parts, by the digests' leading bits."""
        with self._lock:
            return self._run.bucket(index, buckets)

    def _hold(self, ordered: Iterable[Digests]) -> None:
        file = scratch_file(self.scratch)
        self.close = weakref.finalize(self, file.close)
        self._run = _write(ordered, file)


def bucket_count(ids: int, most_each: int) -> int:
    """The smallest power of two of buckets that hold at most so many ids on average."""
    return min(MAX_BUCKETS, 1 << (max(0, ids - 1) // most_each).bit_length())


def _regrouped(batches: Iterable[Digests]) -> Iterator[Digests]:
    held: list[Digests] = []
    count = 0
    for batch in batches:
        if batch.dtype != DIGEST or batch.ndim != 1:
            raise TypeError(f"An IdSet holds digests, as `read_ids` gives them, and not an array of {batch.dtype}.")
        held.append(batch)
        if (count := count + len(batch)) >= RUN_IDS:
            yield np.concatenate(held)
            held, count = [], 0
    if held:
        yield np.concatenate(held)


def _merged(runs: list[_Run], ids: int) -> Iterator[Digests]:
    if len(runs) == 1:
        yield runs[0].bucket(0, 1)
    elif runs:
        buckets = bucket_count(ids, RUN_IDS // 8)  # small enough to sort in the cache
        for index in range(buckets):
            yield distinct(np.concatenate([run.bucket(index, buckets) for run in runs]))


def _write(ordered: Iterable[Digests], file: IO[bytes]) -> _Run:
    """Append sorted digests to a file."""
    counts = np.zeros(MAX_BUCKETS + 1, np.int64)
    counts[0] = file.seek(0, io.SEEK_END) // DIGEST.itemsize
    for digests in ordered:
        file.write(digests.tobytes())
        counts[1:] += np.bincount((words(digests)[:, 0] >> (64 - PREFIX_BITS)).astype(np.intp), minlength=MAX_BUCKETS)
    return _Run(file, counts.cumsum())
