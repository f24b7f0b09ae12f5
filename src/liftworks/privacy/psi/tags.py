"""Tags: the short keyed hashes that the advertiser offers, and among which the publisher looks for its own."""

import numpy as np
from numpy.typing import NDArray

from liftworks.tables.digest import DIGEST, Digests, order


def to_wire(tags: Digests, length: int) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """Tags cut to length and sorted, so that their order tells nothing; and where each came from."""
    positions = order(cut(tags, length))
    return np.ascontiguousarray(as_bytes(tags[positions])[:, :length]), positions


def from_wire(rows: NDArray[np.uint8]) -> Digests:
    """Tags that compare with those from `cut`."""
    full = np.zeros((len(rows), DIGEST.itemsize), np.uint8)
    full[:, : rows.shape[1]] = rows
    return from_bytes(full)


def cut(tags: Digests, length: int) -> Digests:
    """Tags with all but their first bytes zeroed."""
    return from_wire(as_bytes(tags)[:, :length])


def as_bytes(tags: Digests) -> NDArray[np.uint8]:
    return np.ascontiguousarray(tags).view(np.uint8).reshape(len(tags), DIGEST.itemsize)


def from_bytes(rows: NDArray[np.uint8]) -> Digests:
    return np.ascontiguousarray(rows).reshape(-1).view(DIGEST)
