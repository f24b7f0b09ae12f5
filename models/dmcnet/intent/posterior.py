"""The posterior of the effects: its mode by Fisher scoring, and a normal approximation around it (Laplace's).

How much shops, categories and weeks differ is learned along the way, by MacKay's evidence updates.
"""

import copy
from collections.abc import Iterator
from math import ceil

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from liftworks.models.dmcnet.intent.effects import WEEKLY, Effects
from liftworks.models.dmcnet.intent.likelihood import Chunk, Dispersion, Prediction, dispersion_of
from liftworks.models.dmcnet.intent.priors import TERMS

PROBES_PER_SHOP, MIN_PROBES, MAX_PROBES_PER_EXPOSURE = 60, 2000, 40  # random projections that measure the information
SIMULATIONS = 48  # behind each update of the priors' scales
PRIOR_WEIGHT, SPARSE_WEIGHT = 4.0, 1.5  # a stated scale counts as this many effects seen
MAX_STEP = 1.0  # in any term; beyond it the quadratic model is no guide
SETTLED = 0.3  # a gain in log posterior that is not worth another step, with 0.005 more for each shop
STEADY = 0.04  # and the change in the log of any scale
MAX_REFITS = 6  # steps from the mode to that of another prior


class Posterior:
    def __init__(self, effects: Effects, chunks: list[Chunk], mode: Tensor, scales: Tensor, seed: int) -> None:
        self.effects, self.chunks, self.seed = effects, chunks, seed
        self.mode, self.scales = mode.double().numpy().copy(), scales.double().numpy().copy()
        self.dispersion, self.settled = Dispersion(), False
        self._negligible = SETTLED + 0.005 * effects.rows["shop"]
        categories = np.zeros(effects.rows["shop"], int)
        for chunk in chunks:
            categories[chunk.exposures.shop] = chunk.exposures.category
        self.design = effects.design(categories)
        # Shops share nothing with each other, so eliminating them first keeps the Hessian's factors sparse.
        members, groups = effects.groups
        self._order = np.argsort(np.array([level != "shop" for level, _ in groups])[members], kind="stable")
        exposures = sum(len(chunk.rows) for chunk in chunks)
        wanted = max(PROBES_PER_SHOP * effects.rows["shop"], MIN_PROBES)
        self.probes = min(ceil(wanted / exposures), MAX_PROBES_PER_EXPOSURE)

    def step(self) -> float:
        """Move towards the mode. Returns the negative log likelihood of an order."""
        with torch.no_grad():
            predictions = self._predictions(self.mode)
            self.dispersion = dispersion_of(self.chunks, predictions)
            self._weights = [
                1 / (1 + self.dispersion.orders * chunk.moments(link)[1])
                for chunk, (_, link) in zip(self.chunks, predictions, strict=True)
            ]
        loss, gain = self._descend(self._loss(predictions), np.zeros_like(self.mode), self._precision())
        scales = self.scales
        self._update_scales()
        steady = abs(np.log(self.scales / scales)).max() < STEADY
        self.settled = bool(steady and gain < self._negligible)
        return loss / sum(float(chunk.orders.sum()) for chunk in self.chunks)

    def believing(self, places: list[int], means: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The mode, if the effects at these places had this prior in place of their own."""
        other, centre, precision = copy.copy(self), np.zeros_like(self.mode), self._precision()
        centre[places], precision[places] = means, scales**-2.0
        with torch.no_grad():
            loss = self._loss(self._predictions(self.mode))
        for _ in range(MAX_REFITS):
            loss, gain = other._descend(loss, centre, precision)
            if gain < self._negligible:
                break
        return other.mode

    def deviations(self, count: int) -> np.ndarray:
        """(count, effects): draws from the posterior, less its mode."""
        truths, estimates = self._simulate(count)
        return (truths - estimates).T

    def _descend(self, loss: float, centre: np.ndarray, precision: np.ndarray) -> tuple[float, float]:
        """A step under this prior, from a mode with this loss. Returns the new loss, and the gain in log posterior."""
        gradient = self._linearise(precision)
        direction = -self._solve(gradient + precision * (self.mode - centre))
        direction *= min(1, MAX_STEP / max(abs(self.design @ direction).max(), 1e-9))
        before = loss + precision @ (self.mode - centre) ** 2 / 2
        for length in (1, 0.4, 0.15, 0.04):
            tried = self.mode + length * direction
            with torch.no_grad():
                tried_loss = self._loss(self._predictions(tried))
            if (after := tried_loss + precision @ (tried - centre) ** 2 / 2) < before:
                self.mode = tried
                return tried_loss, before - after
        return loss, 0.0

    def _values(self, effects: np.ndarray) -> Iterator[Tensor]:
        vector = torch.from_numpy(effects).float()
        weeks = self.effects.of_weeks(vector)
        for chunk in self.chunks:
            exposures = chunk.exposures
            yield self.effects.of_shops(vector, exposures.category, exposures.shop) + weeks[exposures.week]

    def _predictions(self, effects: np.ndarray) -> list[Prediction]:
        return [chunk.predict(values) for chunk, values in zip(self.chunks, self._values(effects), strict=True)]

    def _loss(self, predictions: list[Prediction]) -> float:
        parts = zip(self.chunks, predictions, self._weights, strict=True)
        return sum(float(chunk.loss(each, 1 / self.dispersion.baskets, weights)) for chunk, each, weights in parts)

    def _precision(self) -> np.ndarray:
        return self.scales[self.effects.groups[0]] ** -2.0

    def _linearise(self, precision: np.ndarray) -> np.ndarray:
        """The gradient of the loss. It leaves a root of the Fisher information, and the factors of the Hessian.

        An exposure's information is the Gram matrix of the gradients of twice the roots of its expected counts. A few
        sums of those with random signs have the same expected Gram matrix. They share one backward pass, since a thin
        log takes many, and its time goes to the calls and not to the arithmetic.
        """
        signs, gradients, roots = torch.Generator().manual_seed(self.seed), [], []
        for chunk, values, weights in zip(self.chunks, self._values(self.mode), self._weights, strict=True):
            shares, link = prediction = chunk.predict(values.requires_grad_())
            expected = 2 * (shares * (chunk.counts.sum(1, keepdim=True) + 1e-9) / self.dispersion.baskets).sqrt()
            sums = [
                chunk.loss(prediction, 1 / self.dispersion.baskets, weights),
                link @ (weights * chunk.moments(link.detach())[1]).sqrt(),
            ]
            gradient, of_orders = (torch.autograd.grad(each, values, retain_graph=True)[0] for each in sums)
            probes = torch.zeros(self.probes, *expected.shape)
            for start, probe in enumerate(probes):
                some = probe[:, start :: self.probes]
                some += 2 * torch.randint(2, some.shape, generator=signs) - 1
            (of_baskets,) = torch.autograd.grad(expected, values, probes, is_grads_batched=True)
            gradients.append(self._spread(chunk, gradient[None]).sum(0))
            roots.append(self._spread(chunk, torch.cat([of_orders[None], of_baskets])))

        self._root = sparse.vstack(roots, "csr")
        self._information = self.design.T @ (self._root.T @ self._root) @ self.design
        hessian = (self._information + sparse.diags_array(precision)).tocsc()
        self._factors = splu(hessian[self._order][:, self._order], "NATURAL", 0, options={"SymmetricMode": True})
        return self.design.T @ sum(gradients)

    def _spread(self, chunk: Chunk, gradients: Tensor) -> sparse.csr_array:
        """Each of (count, exposures) gradients, as one by the rows of the design: its shop's, and its week's."""
        width, shop, week = self.effects.width, chunk.exposures.shop[:, None], chunk.exposures.week[:, None]
        weekly = self.effects.rows["shop"] * width + week * len(WEEKLY) + torch.arange(len(WEEKLY))
        columns = torch.cat([shop * width + torch.arange(width), weekly], 1).repeat(len(gradients), 1)
        values = torch.cat([gradients[..., :width], gradients[..., WEEKLY]], -1).flatten(0, 1).double()
        starts = np.arange(len(values) + 1) * values.shape[1]
        rows = sparse.csr_array(
            (values.flatten().numpy(), columns.flatten().numpy(), starts), (len(values), self.design.shape[0])
        )
        rows.eliminate_zeros()
        return rows

    def _solve(self, right: np.ndarray) -> np.ndarray:
        solution = np.empty_like(right)
        solution[self._order] = self._factors.solve(right[self._order])
        return solution

    def _simulate(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(effects, count) twice: effects drawn from the prior, and the modes that logs like this one would give."""
        rng = np.random.default_rng(self.seed)
        truths = rng.standard_normal((len(self.mode), count)) * self._factored_scales[:, None]
        noise = self.design.T @ (self._root.T @ rng.standard_normal((self._root.shape[0], count)))
        return truths, self._solve(self._information @ truths + noise)

    def _update_scales(self) -> None:
        """A group's scale grows if its effects came out larger than that prior would make them, and else shrinks."""
        members, groups = self.effects.groups
        self._factored_scales = self.scales[members]
        expected = np.bincount(members, np.square(self._simulate(SIMULATIONS)[1]).mean(1)) / self.scales**2
        stated = stated_scales(self.effects).numpy()
        weight = np.array([SPARSE_WEIGHT if level == "market" else PRIOR_WEIGHT for level, _ in groups])
        learned = np.sqrt((np.bincount(members, self.mode**2) + weight * stated**2) / (expected + weight))
        fixed = [
            (level == "market" and not TERMS[name].sparse) or (level == "shop" and TERMS[name].free)
            for level, name in groups
        ]
        self.scales = np.where(fixed, stated, learned)


def stated_scales(effects: Effects) -> Tensor:
    return torch.tensor([getattr(TERMS[name], level) for level, name in effects.groups[1]], dtype=torch.float)
