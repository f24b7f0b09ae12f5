"""Decides whether a challenger has earned the champion's place."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

PROMOTION_CONFIDENCE = 0.9  # for DMCNet and FedDNN alike


class GateResult(NamedTuple):
    """The outcome of a comparison. Figures that the data cannot give are NaN.

    Attributes:
        difference: The challenger's mean loss less the champion's. Negative is better.
        low: A one-sided lower bound on the difference, at the confidence asked for.
        high: The upper bound likewise. The challenger is promoted when it is below zero.
    """

    promote: bool
    champion_loss: float
    challenger_loss: float
    difference: float
    low: float
    high: float
    reason: str


def compare(
    champion_losses: ArrayLike,
    challenger_losses: ArrayLike,
    groups: ArrayLike,
    *,
    confidence: float = PROMOTION_CONFIDENCE,
) -> GateResult:
    """Compare two models' losses on the same held-out rows, one pair a row.

    Rows of one group (a shop, a day) may rise and fall together, so the error is a jackknife over groups, read
    against Student's t with one degree of freedom fewer than there are groups. One group gives no measure of
    chance, and so no promotion. Rows without a group form one together.

    A loss that is NaN or infinite means that the model failed on that row. A challenger that fails where the
    champion does not is refused. Rows on which the champion fails are left out, unless that is all of them.
    """
    if not 0.5 <= confidence < 1:
        raise ValueError(f"confidence must be at least 0.5 and below 1, got {confidence}.")
    old, new = np.asarray(champion_losses, dtype=float), np.asarray(challenger_losses, dtype=float)
    labels = np.asarray(groups, dtype=object)
    if not (old.ndim == 1 and old.shape == new.shape == labels.shape):
        raise ValueError(
            f"Losses and groups need one value a row, got shapes {old.shape}, {new.shape}, {labels.shape}."
        )

    scored = np.isfinite(old)
    if not old.size:
        return _unmeasured(False, "There are no held-out rows to compare the models on.")
    if failures := int((scored & ~np.isfinite(new)).sum()):
        return _unmeasured(False, f"The challenger fails on {failures:,} of the rows that the champion can score.")
    if not scored.any():
        if np.isfinite(new).all():
            return _unmeasured(True, "The champion can score none of the held-out rows, and the challenger all.")
        return _unmeasured(False, "Neither model can score the held-out rows.")

    old, new = old[scored], new[scored]
    difference = float(np.mean(new - old))
    margin = _margin(new - old, pd.factorize(labels[scored], use_na_sentinel=False)[0], confidence)
    low, high = difference - margin, difference + margin
    losses = f"loss ({new.mean():.4g} against the champion's {old.mean():.4g})"
    if difference >= 0:
        reason = f"The challenger's {losses} is no lower."
    elif math.isnan(margin):
        reason = f"The challenger's {losses} is lower, but one group of rows cannot tell that from chance."
    elif high < 0:
        reason = f"The challenger's {losses} is lower, with {confidence * 100:g}% confidence."
    else:
        reason = f"The challenger's {losses} is lower, but by too little for {confidence * 100:g}% confidence."
    return GateResult(high < 0, float(old.mean()), float(new.mean()), difference, low, high, reason)


def _margin(differences: NDArray[np.float64], codes: NDArray[np.intp], confidence: float) -> float:
    sums, sizes = np.bincount(codes, differences), np.bincount(codes)
    if (count := len(sizes)) < 2:
        return math.nan
    left_out = (sums.sum() - sums) / (sizes.sum() - sizes)
    error = math.sqrt((count - 1) * np.mean((left_out - differences.mean()) ** 2))
    return float(stdtrit(count - 1, confidence)) * error


def _unmeasured(promote: bool, reason: str) -> GateResult:
    return GateResult(promote, math.nan, math.nan, math.nan, math.nan, math.nan, reason)
