"""Cuckoo hashing without a stash: each id may sit in one bin of each third of a table, and no bin holds two."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from liftworks.privacy.psi.parameters import SECURITY_BITS

WAYS = 3
_MIN_BINS_PER_ID = 1.2  # fuller tables save little traffic, and take much longer to fill
_SADDLE = 2.149  # any positive number gives a true bound, and this one nearly the tightest


@lru_cache
def table_size(ids: int, tables: int, step: int) -> int:
    """A multiple of `step` bins, such that `ids` fit into every one of `tables` tables but for a negligible chance."""
    bins = step * math.ceil(_MIN_BINS_PER_ID * ids / step)
    while log2_failure(ids, bins) + math.log2(tables) > -SECURITY_BITS:
        bins += step * math.ceil(bins / step / 50)
    return bins


def log2_failure(ids: int, bins: int) -> float:
    """An upper bound on the chance that no placement exists.

    By Hall's theorem there is then a smallest set of k ids that choose only k - 1 bins, each of them at least twice.
    With m bins in each third, the expected number of such sets is at most

        C(ids, k) C(3m, k - 1) k!**3 (e**x - 1 - x)**(k - 1) / (x m)**(3k)

    for any x > 0, since (e**x - 1 - x)**b generates the ways to choose b bins at least twice each.
    Three ids always fit.
    """
    if ids <= WAYS:
        return -math.inf
    third = bins // WAYS
    log_factorial = np.concatenate([[0.0], np.log(np.arange(1, bins + 1)).cumsum()])
    k = np.arange(WAYS + 1, ids + 1)
    sets = log_factorial[ids] - log_factorial[k] - log_factorial[ids - k]
    places = log_factorial[WAYS * third] - log_factorial[k - 1] - log_factorial[WAYS * third - k + 1]
    choices = WAYS * log_factorial[k] + (k - 1) * math.log(math.expm1(_SADDLE) - _SADDLE)
    return float(np.logaddexp.reduce(sets + places + choices - WAYS * k * math.log(_SADDLE * third))) / math.log(2)


def candidates(randomness: NDArray[np.uint64], bins: int) -> NDArray[np.intp]:
    """Each id's bin in each third, from WAYS random words an id. Both arrays have shape (WAYS, ids)."""
    third = bins // WAYS
    return (randomness % np.uint64(third)).astype(np.intp) + third * np.arange(WAYS)[:, None]


def place(choices: NDArray[np.intp], bins: int) -> NDArray[np.intp]:
    """A bin for each id, from among its choices. A maximum matching finds a placement whenever there is one."""
    edges = choices.T.astype(np.int32).reshape(-1)
    starts = np.arange(0, len(edges) + 1, WAYS, dtype=np.int32)
    graph = csr_array((np.ones(len(edges), np.int8), edges, starts), shape=(choices.shape[1], bins))
    placed = maximum_bipartite_matching(graph, perm_type="column")
    if (placed < 0).any():
        raise RuntimeError("The ids do not fit their cuckoo table, against odds of 2**40. Run the match again.")
    return placed.astype(np.intp)
