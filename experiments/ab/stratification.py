"""Random assignment within stretches of like units."""

import numpy as np

from liftworks.experiments.ab.split import ArmShares


def assign_stratified(count: int, split: ArmShares, rng: np.random.Generator) -> np.ndarray:
    """Arms for units that stand in order of likeness, so that every run of them is split about as planned."""
    sizes = quotas(count, split)
    # Each arm has one ticket at a random place in each of its equal stretches of the line.
    places = np.concatenate([(np.arange(quota) + rng.random(quota)) / max(quota, 1) for quota in sizes])
    line = np.repeat(np.array(list(split), dtype=object), sizes)[np.argsort(places)]
    return np.roll(line, rng.integers(count))  # or the ends, where the giants stand, would favour the largest arm


def quotas(count: int, split: ArmShares) -> np.ndarray:
    exact = count * np.array(list(split.values()))
    whole = np.floor(exact + 1e-9).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: count - whole.sum()]] += 1
    return whole
