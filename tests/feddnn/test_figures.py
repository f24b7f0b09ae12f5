"""The mathematics, against independent answers."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from liftworks.errors import InputError
from liftworks.models.feddnn import rowfile
from liftworks.models.feddnn.calibration import Calibration, Prior
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.label_attack import LabelAudit, auc
from liftworks.models.feddnn.perturbation import (
    DELTA,
    GradientNoise,
    epsilon,
    perturbed,
    randomised_response,
    secret_normal,
)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), max_size=20))
def test_auc_is_scikit_learns(rows):
    clicked, scores = map(np.array, zip(*rows, (True, 2), (False, 1), strict=True))
    assert auc(clicked, scores) == pytest.approx(roc_auc_score(clicked, scores))


@pytest.mark.parametrize(("strength", "releases"), [(0.5, 1), (2, 9), (10, 1)])
def test_epsilon_meets_its_definition(strength, releases):
    """Delta is the integral of what one user's density has over exp(epsilon) times that of the farthest other."""
    ratio, apart = math.exp(epsilon(strength, releases)), 2 * math.sqrt(releases) / strength
    x = np.linspace(-15, 25, 400_001)
    excess = np.clip(stats.norm.pdf(x, apart) - ratio * stats.norm.pdf(x), 0, None)
    assert integrate.trapezoid(excess, x) == pytest.approx(DELTA, rel=1e-3)


def test_embeddings_are_clipped_and_noise_owes_nothing_to_a_seed():
    rows = torch.tensor([[30.0, 40, 0, 0], [0.3, 0.4, 0, 0]])
    assert perturbed(rows, torch.zeros(2, 4)).norm(dim=1).tolist() == pytest.approx([2, 0.5])
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        draws.append(secret_normal(5000))
    assert not torch.equal(*draws)
    assert stats.kstest(draws[0], "norm").pvalue > 1e-6


def gradients(clicked, rate, rng):
    """Each row's residual times a direction, which varies from row to row as an untrained network's does."""
    directions = np.eye(64)[0] + rng.normal(0, 0.2, (len(clicked), 64))
    return torch.tensor((rate - clicked)[:, None] * directions, dtype=torch.float32)


@pytest.mark.parametrize(("epochs", "repeats", "rate"), [(6, 1, 0.05), (6, 3, 0.25)])
def test_the_audit_finds_what_theory_expects_however_long_the_run(epochs, repeats, rate):
    rng, config = np.random.default_rng(0), Config(epochs=epochs, repeats=repeats, label_epsilon=20)
    rows = np.arange(round(600 / rate))
    clicked = rng.random(len(rows)) < rate
    noise, audit = GradientNoise(config, rate, 64), LabelAudit(clicked, rows, epochs * repeats, 64)
    for epoch in range(epochs * repeats):
        d = gradients(clicked, rate, rng)
        audit.record(epoch, rows, d, noise(d, torch.tensor(clicked)), noise.gap)
    assert audit.leakage().run_average == pytest.approx(stats.norm.cdf(math.sqrt(6 / 2) / 4), abs=0.05)
    assert 0.52 < audit.leakage().per_batch < 0.62


def test_flips_and_the_noise_left_to_add_hide_a_batch_as_the_whole_noise_would():
    rng, rows = np.random.default_rng(0), np.arange(40_000)
    clicked = rng.random(len(rows)) < 0.3
    flipped = randomised_response(clicked, 1, b"secret")
    assert (flipped != clicked).mean() == pytest.approx(1 / (1 + math.e), abs=0.01)
    assert np.array_equal(flipped, randomised_response(clicked, 1, b"secret"))
    d = torch.tensor(0.4 - flipped[:, None], dtype=torch.float32)
    sent = GradientNoise(Config(), 0.4, 1)(d, torch.tensor(flipped))
    assert auc(clicked, -sent[:, 0]) == pytest.approx(stats.norm.cdf(1 / 4 / math.sqrt(2)), abs=0.015)


def test_a_first_batch_without_clicks_gets_noise_of_the_usual_size():
    clicked = np.zeros(4000, bool)
    sent = GradientNoise(Config(label_epsilon=20), 0.001, 64)(
        gradients(clicked, 0.001, np.random.default_rng(0)), torch.tensor(clicked)
    )
    assert sent[:, 0].std() == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("sampling", ["all", "half the clicks are labelled", "a fifth of the others are logged"])
def test_calibration_recovers_the_true_chances(sampling):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=100_000)
    truth = expit(1.6 * logits - 2)
    clicked, kept, rate = rng.random(len(truth)) < truth, np.ones(len(truth), bool), truth.mean()
    if is_hidden := sampling.startswith("half"):
        clicked &= rng.random(len(truth)) < 0.5
    elif sampling != "all":
        kept = clicked | (rng.random(len(truth)) < 0.2)
    prior = Prior.of(None if sampling == "all" else rate, clicked[kept].mean(), is_hidden)
    calibration = Calibration.fit(logits[kept], clicked[kept], prior).centred(logits[kept], clicked[kept].mean(), prior)
    assert np.abs(calibration(logits) - truth).max() < 0.02


@given(st.integers(1, 40), st.integers(1, 5))
def test_a_row_file_gives_back_its_matrix(tmp_path_factory, rows, columns):
    matrix, wanted = np.arange(rows * columns, dtype=np.float32).reshape(rows, -1), np.arange(rows)[::-2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rowfile, "BLOCK_BYTES", 64)
        stored = rowfile.RowFile(iter(matrix.T), tmp_path_factory.getbasetemp())
    assert len(stored) == rows
    assert np.array_equal(stored[wanted], matrix[wanted])


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"prior": 1.5}, "--prior cannot be 1.5: it should be less than 1"),
        ({"gradient_noise": math.nan}, "--gradient-noise cannot be nan"),
        ({"cut": 256}, "--cut cannot be 256"),
        ({"max_leakage": 35}, "--max-leakage cannot be 35: it should be less than or equal to 1"),
        ({"epochs": 0}, "--epochs cannot be 0"),
    ],
)
def test_settings_are_refused_in_the_words_of_the_command(setting, words):
    with pytest.raises(InputError, match=words):
        Config.checked(**setting)
