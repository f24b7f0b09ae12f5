"""A matrix in scratch space, read a few rows at a time, so that memory does not grow with the table."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from liftworks.models.feddnn.features import Floats

BLOCK_BYTES = 1 << 23
_FLOAT = 4


class RowFile:
    """Made from columns. The file has no name, so even a killed process leaves nothing behind.

    It is read rather than mapped, since mapped pages would count towards a job's memory.
    """

    def __init__(self, columns: Iterable[Floats], scratch: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        with tempfile.TemporaryFile(dir=scratch) as by_column:
            lengths = [by_column.write(column.tobytes()) for column in columns]
            by_column.flush()
            self.width, length = len(lengths), lengths[0]
            self._rows = length // _FLOAT
            step = _FLOAT * max(1, BLOCK_BYTES // (_FLOAT * self.width))
            for start in range(0, length, step):
                size = min(step, length - start)
                block = [os.pread(by_column.fileno(), size, place * length + start) for place in range(self.width)]
                self._file.write(np.frombuffer(b"".join(block), np.float32).reshape(self.width, -1).T.tobytes())
        self._file.flush()

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: NDArray[np.integer]) -> Floats:
        size, descriptor = _FLOAT * self.width, self._file.fileno()
        data = bytearray().join([os.pread(descriptor, size, row * size) for row in rows.tolist()])
        return np.frombuffer(data, np.float32).reshape(-1, self.width)
