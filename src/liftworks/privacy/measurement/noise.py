"""Differential privacy's noise, from OpenDP's Laplace mechanism. No seed reaches it."""

import math

from opendp import domains, measurements, metrics, mod

DELTA = 1e-6  # of a whole measurement: the chance that some padding is cut off, where epsilon would not hold
_PADDED_COUNTS = 8  # at most, that one user can move

mod.enable_features("contrib")  # where OpenDP keeps its constructors


def laplace(scale: float, count: int) -> list[int]:
    """Draws of the discrete Laplace distribution. They are added elsewhere, often under encryption."""
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l1_distance(T="i64")
    return measurements.make_laplace(*space, scale)([0] * count) if scale else [0] * count


def variance(scale: float) -> float:
    return 2 * math.exp(-1 / scale) / math.expm1(-1 / scale) ** 2 if scale else 0.0


def mean_padding(scale: float, sensitivity: int) -> int:
    """Padding cannot be negative, so its noise is centred this far above zero."""
    return sensitivity + math.ceil(scale * math.log(_PADDED_COUNTS / DELTA)) if scale else 0


def padding(scale: float, mean: int, count: int) -> list[int]:
    """How many dummies to add to each of some counts: from none to twice the mean."""
    return [min(max(mean + draw, 0), 2 * mean) for draw in laplace(scale, count)]
