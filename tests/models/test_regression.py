"""The regression of orders won, on showings whose true slopes are planted."""

import numpy as np
import pytest
import torch

from liftworks.models.dmcnet.intent.regression import Prior, Residuals, next_slopes

PRIORS = [Prior(0.5, 2.0, 1), Prior(0.2, 1.0, 1), Prior(0.2, 1.0, 0)]


def showings(slopes, shops=60, weeks=20, noise=0.1):
    """Slow weeks and weak shops offer more of the first lure, so its raw correlation with orders is negative."""
    rng = np.random.default_rng(0)
    shop, week = np.divmod(np.arange(shops * weeks), weeks)
    level = rng.normal(0, 0.4, shops)[shop] + rng.normal(0, 0.4, weeks)[week]
    lures = rng.normal(0, 0.1, (len(shop), 3)) - np.outer(level, [0.3, 0, 0])
    excess = level + lures @ slopes + rng.normal(0, noise, len(shop))
    columns = shop, week, 0 * shop + 1, lures, excess, np.full(len(shop), noise**-2)
    return Residuals(*map(torch.tensor, columns))


def solve(residuals, draw=False):
    """Two steps, as in training: the second sees the residuals that the first leaves."""
    slopes = next_slopes(torch.zeros(2, 3, dtype=torch.double), residuals, PRIORS, draw=False)
    left = residuals._replace(excess=residuals.excess - residuals.lures @ slopes[1])
    return next_slopes(slopes, left, PRIORS, draw)[1].numpy()


def least_squares(residuals):
    """The first lure's slope and standard error, with a dummy column for every shop and week."""
    dummies = [torch.nn.functional.one_hot(groups) for groups in (residuals.shop, residuals.week)]
    design = torch.column_stack([residuals.lures[:, 0], *dummies]).numpy()
    inverse = np.linalg.pinv(design.T @ design)
    return (inverse @ design.T @ residuals.excess.numpy())[0], 0.1 * np.sqrt(inverse[0, 0])


def test_it_agrees_with_fixed_effects_least_squares_despite_confounding():
    residuals = showings([1.0, 0, 0])
    assert np.corrcoef(residuals.lures[:, 0], residuals.excess)[0, 1] < -0.5
    first, *others = solve(residuals)
    assert first == pytest.approx(least_squares(residuals)[0], abs=0.01)
    assert first == pytest.approx(1, abs=0.1)
    assert np.abs(others).max() < 0.05


def test_draws_spread_like_the_standard_error():
    residuals = showings([1.0, 0, 0])
    torch.manual_seed(0)
    draws = [solve(residuals, draw=True)[0] for _ in range(150)]
    assert np.std(draws) == pytest.approx(least_squares(residuals)[1], rel=0.2)


def test_one_shop_cannot_tell_its_campaigns_from_its_weeks():
    assert solve(showings([1.0, 0, 0], shops=1)) == pytest.approx([0, 0, 0], abs=1e-9)
