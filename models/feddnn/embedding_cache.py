"""What the advertiser has said of each user under one model. It never says anything else of them.

A second, different embedding would show that the user's features had changed, and fresh noise for everyone could be
averaged away. So changes in the advertiser's table count from the next training on.
"""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from liftworks.errors import InputError
from liftworks.files import check_format, staged
from liftworks.models.feddnn import reconstruction_attack
from liftworks.models.feddnn.features import Floats
from liftworks.models.feddnn.halves import AdvertiserHalf
from liftworks.models.feddnn.leakage_guard import within_limit
from liftworks.models.feddnn.networks import ROWS_PER_BATCH
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows
from liftworks.tables.digest import Digests, from_words, locate, words

FORMAT = 1


@dataclass(frozen=True)
class EmbeddingCache:
    """Without a `folder`, nothing is remembered."""

    half: AdvertiserHalf
    folder: Path | None = None
    max_leakage: float = 1.0

    def within_limit(self, matrix: RowFile, rows: Rows) -> Self:
        """For a table of which `rows` are the usable ones. Raises if the half gives away more than `max_leakage`."""
        if not len(rows):
            return self
        sample = matrix[np.random.default_rng(0).permutation(rows)[: reconstruction_attack.SAMPLE]]
        return replace(self, half=within_limit(self.half, sample, self.max_leakage))

    def to(self, users: Digests, matrix: RowFile, rows: Rows) -> tuple[Floats, int]:
        """Each user's embedding, and for how many it is of earlier features than those in their row."""
        embeddings, marks = np.empty((len(users), len(self.half.share)), np.float32), np.empty(len(users), np.uint32)
        for start in range(0, len(users), ROWS_PER_BATCH):
            part = slice(start, start + ROWS_PER_BATCH)
            features = matrix[rows[part]]
            embeddings[part] = self.half.embed(features, users[part])
            marks[part] = [zlib.crc32(row) for row in np.nan_to_num(features, nan=1e30)]
        if self.folder is None or not self.half.noise[-1]:  # without noise, an embedding hides nothing anyway
            return embeddings, 0
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = self.folder / f"{self.half.pair}.safetensors"
        now: dict[str, np.ndarray] = {"users": words(users), "embeddings": embeddings, "marks": marks}
        with FileLock(file.with_suffix(".lock")):
            said = _read(file) if file.exists() else {name: values[:0] for name, values in now.items()}
            found = locate(users, from_words(said["users"]))
            known = found >= 0
            embeddings[known] = said["embeddings"][found[known]]
            if not known.all():
                stored = {name: np.concatenate([said[name], values[~known]]) for name, values in now.items()}
                with staged(self.folder) as scratch:
                    save_file(stored, scratch / file.name, {"format": str(FORMAT)})
        return embeddings, int((marks[known] != said["marks"][found[known]]).sum())


def _read(file: Path) -> dict[str, np.ndarray]:
    try:
        with safe_open(file, "numpy") as stored:
            check_format(file, int(stored.metadata()["format"]), FORMAT)
            return {name: stored.get_tensor(name) for name in ("users", "embeddings", "marks")}
    except (SafetensorError, KeyError, TypeError):
        raise InputError(f"{file} is damaged. Restore it, or train the model again.") from None
