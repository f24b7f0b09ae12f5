"""The linear path beside each network, as in wide and deep models.

On a short, sparse log, a regression on one-hot columns beats a network, so the networks learn only what it leaves.
"""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from liftworks.models.feddnn.calibration import log_losses
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.models.feddnn.rowfile import RowFile
from liftworks.models.feddnn.split import Rows

MAX_CELLS, MIN_ROWS = 2_000_000, 2000  # of the rows that the regression is fitted to. The networks learn from all
VARIANCES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the weights' prior, which is scikit-learn's C
FOLDS = 4
MIN_GAIN = 2e-4  # in log loss, for a looser prior to be tried
LASTING = 0.5  # of the variance that suits the log's own days, the share that is trusted to hold on later ones


class WideModel(nn.Module):
    """(rows, features) to (rows, outputs). Each category has a weight, and so has each common value of a number."""

    def __init__(self, encoder: Encoder, outputs: int = 1) -> None:
        super().__init__()
        self.numbers = len(encoder.numbers)
        self.gaps = [position for position, number in enumerate(encoder.numbers) if number.has_gaps]
        self.levels = {
            position: torch.tensor(np.interp(number.levels, number.knots, number.ranks), dtype=torch.float32)
            for position, number in enumerate(encoder.numbers)
            if number.levels
        }
        sizes = [len(each) + 1 for each in self.levels.values()] + [len(each.words) + 1 for each in encoder.categories]
        self.starts = torch.tensor(np.cumsum([0, *sizes])[:-1], dtype=torch.long)
        self.slopes = nn.Parameter(torch.zeros(self.numbers + len(self.gaps), outputs))
        self.table = nn.Parameter(torch.zeros(sum(sizes), outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        quantities, slots = self._inputs(rows)
        return quantities @ self.slopes + self.table[slots].sum(1) + self.bias

    def design(self, rows: Floats) -> sparse.csr_array:
        """The matrix whose product with `assign`'s weights is the output."""
        quantities, slots = (each.numpy() for each in self._inputs(torch.from_numpy(rows)))
        ends = np.arange(len(rows) + 1) * slots.shape[1]
        ones = sparse.csr_array((np.ones(slots.size), slots.ravel(), ends), shape=(len(rows), len(self.table)))
        return sparse.hstack([sparse.csr_array(quantities), ones], format="csr", dtype=np.float64)

    @torch.no_grad()
    def assign(self, weights: NDArray[np.float64], bias: NDArray[np.float64]) -> None:
        for parameter, values in zip(self.parameters(), (*np.split(weights, [len(self.slopes)]), bias), strict=True):
            parameter.copy_(torch.from_numpy(values))

    def _inputs(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        numbers, slots = rows[:, : self.numbers], []
        for position, levels in self.levels.items():
            values = numbers[:, position].contiguous()
            at = torch.searchsorted(levels, values).clamp(max=len(levels) - 1)
            slots.append(torch.where(levels[at] == values, at + 1, 0)[:, None])
        quantities = torch.cat([numbers.nan_to_num(), numbers[:, self.gaps].isnan()], dim=1)
        return quantities, torch.cat([*slots, rows[:, self.numbers :].long()], dim=1) + self.starts


def regress(
    wide: WideModel, matrix: RowFile, clicked: NDArray[np.bool_], rows: Rows, seed: int
) -> tuple[float, Tensor]:
    """Make `wide` a logistic regression on `rows`, under the prior that cross-validation prefers.

    Returns the prior's variance and, for each of the matrix's rows, what takes its logit to that of a regression which
    had not seen it. A network that learns on top of the fitted logits would take their overfit for skill.
    """
    rows, corrections = _sample(matrix, rows, seed), torch.zeros(len(matrix))
    # Logs run in time, so a fold is a stretch of each class's rows. Shuffled folds would flatter what soon goes stale.
    classes = [np.sort(rows[clicked[rows] == value]) for value in (False, True)]
    rows, fold = (
        np.concatenate(classes),
        np.concatenate([np.arange(len(each)) * FOLDS // max(1, len(each)) for each in classes]),
    )
    design, labels = wide.design(matrix[rows]), clicked[rows]
    parts = [(design[fold != number], labels[fold != number], fold == number) for number in range(FOLDS)]
    model = _Regression()

    def unseen(variance: float) -> np.ndarray:
        logits = np.empty(len(rows))
        for inputs, targets, left_out in parts:
            weights, bias = model.fit(inputs, targets, variance)
            logits[left_out] = (design[left_out] @ weights + bias)[:, 0]
        return logits

    best, least = VARIANCES[0], np.inf
    for variance in VARIANCES:
        if (loss := log_losses(labels, expit(unseen(variance))).mean()) > least:
            break
        best, least = variance, loss - MIN_GAIN
    logits, (weights, bias) = unseen(LASTING * best), model.fit(design, labels, LASTING * best)
    wide.assign(weights, bias)
    corrections[rows] = torch.from_numpy(logits - (design @ weights + bias)[:, 0]).float()
    return LASTING * best, corrections


def refit(wide: WideModel, matrix: RowFile, clicked: NDArray[np.bool_], variance: float, seed: int) -> None:
    """On all rows, once those held out have done their work. A short log cannot spare them."""
    rows = _sample(matrix, np.arange(len(matrix)), seed)
    wide.assign(*_Regression().fit(wide.design(matrix[rows]), clicked[rows], variance))


def _sample(matrix: RowFile, rows: Rows, seed: int) -> Rows:
    """Of a long log, the same rows but for those that are added, so that a refit moves little."""
    order = np.random.default_rng(seed).permutation(len(matrix))
    return order[np.isin(order, rows)][: max(MAX_CELLS // matrix.width, MIN_ROWS)]


class _Regression:
    """scikit-learn's, each fit starting from the last."""

    def __init__(self) -> None:
        self._model = LogisticRegression(solver="newton-cg", warm_start=True)

    def fit(
        self, design: sparse.csr_array, labels: NDArray[np.bool_], variance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if labels.all() or not labels.any():
            return np.zeros((design.shape[1], 1)), logit([(labels.sum() + 0.5) / (len(labels) + 1)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._model.set_params(C=variance).fit(design, labels)
        return self._model.coef_.T, self._model.intercept_


def components_for(encoder: Encoder, sample: Floats, share: float, most: int) -> int:
    """How many principal components fit within a share of the sample's variance. One at least."""
    shares = _principal(WideModel(encoder).design(sample), most)[1]
    return max(1, int((shares.cumsum() <= share).sum()))


def summarise(wide: WideModel, sample: Floats, spread: float) -> None:
    """Make the outputs the sample's principal components, the first with a standard deviation of `spread`.

    Noisy gradients teach slowly, and a narrow cut has no room for a random start to carry the features.
    """
    design, outputs = wide.design(sample), len(wide.bias)
    directions = _principal(design, outputs)[0]
    weights = np.pad(directions.T, [(0, 0), (0, outputs - len(directions))])
    scores = design @ weights
    scale = spread / max(scores[:, 0].std(), 1e-3)
    wide.assign(scale * weights, -scale * scores.mean(0))


def _principal(design: sparse.csr_array, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The components, and each one's share of the variance."""
    if min(design.shape) == 1 or not (design.max(0) - design.min(0)).count_nonzero():
        return np.ones((1, design.shape[1])), np.ones(1)
    fitted = PCA(min(most, min(design.shape) - 1), svd_solver="arpack", random_state=0).fit(design)
    return fitted.components_, fitted.explained_variance_ratio_
