"""Random assignment within stretches of like units."""

import numpy as np

from liftworks.experiments.ab.split import Split


def deal(count: int, split: Split, rng: np.random.Generator) -> np.ndarray:
    """Arms for units that stand in order of likeness, so that every run of them is split about as planned."""
    exact = count * np.array(list(split.values()))
    quotas = np.floor(exact + 1e-9).astype(int)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - quotas.sum()]] += 1
    # Each arm has one ticket at a random place in each of its equal stretches of the line.
    places = np.concatenate([(np.arange(quota) + rng.random(quota)) / max(quota, 1) for quota in quotas])
    line = np.repeat(np.array(list(split), dtype=object), quotas)[np.argsort(places)]
    return np.roll(line, rng.integers(count))  # or the ends, where the giants stand, would favour the largest arm
