"""Every encryption against plain numpy."""

import numpy as np
import pytest
from encryption.two_halves import Layer, shares_of
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.privacy.encryption import ENCRYPTIONS, estimate
from liftworks.privacy.encryption.scheme import Scheme
from liftworks.privacy.encryption.settings import LayerSettings
from liftworks.privacy.roles import ADVERTISER

UNIT = 2.0**-28  # of W


@pytest.fixture(scope="module", params=ENCRYPTIONS)
def encryption(request):
    return request.param


@pytest.fixture(scope="module")
def layer(encryption):
    """Wider than one Paillier plaintext."""
    return Layer(encryption, 3, 19)


def assert_step_is_numpys(layer, a, d, rate):
    before = layer.weights
    longest_a, longest_d = (np.linalg.norm(rows, axis=1).max(initial=1e-30) for rows in (a, d))
    np.testing.assert_allclose(layer.forward(a), a @ before, rtol=0, atol=2e-6 * longest_a)
    np.testing.assert_allclose(layer.backward(d, rate), d @ before.T, rtol=0, atol=2e-6 * longest_d)
    rounding = 1e-6 * rate * longest_a * longest_d * np.sqrt(len(a))
    np.testing.assert_allclose(before - layer.weights, rate * a.T @ d, rtol=0, atol=rounding + 3 * UNIT)


def normal(rows, *widths):
    generator = np.random.default_rng(rows)
    return [generator.normal(size=(rows, width)) for width in widths]


@pytest.mark.parametrize("rows", [0, 1, 7])
def test_outputs_and_gradients_are_numpys(layer, rows):
    assert_step_is_numpys(layer, *normal(rows, 3, 19), rate=0.01)


@pytest.mark.parametrize(("a_scale", "d_scale", "rate"), [(1, 1e-9, 1e7), (1e12, 1e-20, 1e6), (0, 1, 1), (1, 0, 1)])
def test_any_scale_keeps_its_digits(layer, a_scale, d_scale, rate):
    a, d = normal(2, 3, 19)
    assert_step_is_numpys(layer, a * a_scale, d * d_scale, rate)


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (18, 2)])
def test_odd_shapes(encryption, inputs, outputs):
    assert_step_is_numpys(Layer(encryption, inputs, outputs), *normal(3, inputs, outputs), rate=0.01)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(300, 64, 64), (5, 100, 90)])
@pytest.mark.parametrize("fast", ["seal", "none"])
def test_layers_of_many_blocks(fast, rows, inputs, outputs):
    a, d = normal(rows, inputs, outputs)
    a[:, : inputs // 2] = 0  # as after a ReLU, so that whole plaintexts are zero
    assert_step_is_numpys(Layer(fast, inputs, outputs), a, d / rows, rate=0.1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("fast", ["seal", "none"])
def test_the_largest_sum_fits(fast, sign):
    a = np.full((4096, 1), 1 - 1e-12)
    assert_step_is_numpys(Layer(fast, 1, 1), a, sign * a, rate=1e-4)


def test_a_batch_of_several_runs_uses_the_old_weights_throughout(layer, encryption, monkeypatch):
    monkeypatch.setattr(LayerSettings(encryption, 1, 1).scheme, "max_rows", 2)
    a, d = normal(5, 3, 19)
    a[2:] *= 8
    assert_step_is_numpys(layer, a, d, rate=0.005)
    assert [message.kind for _, message in layer.heard].count("layer.step") == 3


def test_a_long_prediction_never_runs_far_ahead(monkeypatch):
    monkeypatch.setattr(Scheme, "max_rows", 2)
    layer = Layer("none", 2, 2)
    layer.forward(np.ones((20, 2)))
    senders = "".join(sender[0] for sender, _ in layer.heard)
    assert "aa" not in senders


def test_a_second_prediction_needs_no_answer_from_the_publisher(layer):
    a = np.array([[1.0, -2, 3]])
    layer.forward(a)
    np.testing.assert_allclose(layer.forward(-a), -a @ layer.weights, atol=1e-5)
    assert {sender for sender, _ in layer.heard} == {ADVERTISER}


def test_stored_shares_work_under_any_encryption(encryption):
    stored = np.array([[123456789012345678, 5]]), np.array([[453003963425295538, 576460752236314619]])
    np.testing.assert_allclose(Layer(encryption, 1, 2, stored).forward([[2.0]]), [[1.0, -0.5]], atol=1e-6)


def test_the_estimate_counts_the_bytes(layer, encryption):
    a, d = normal(2, 3, 19)
    expected = estimate(encryption, rows=2, inputs=3, outputs=19)
    layer.forward(a), layer.backward(d, 0)
    layer.forward(a)
    forward = layer.traffic
    layer.backward(d, 0)
    assert forward == pytest.approx(expected.prediction.bytes, rel=0.001)
    assert forward + layer.traffic == pytest.approx(expected.training.bytes, rel=0.001)


def test_seal_stays_within_16_kb_a_row():
    assert estimate("seal", rows=26_000, batch_size=4096).training.bytes / 26_000 < 16_000


@settings(max_examples=40)
@given(st.integers(0, 40), st.integers(1, 70), st.integers(1, 70), st.integers(-60, 60))
def test_any_shape_and_scale(rows, inputs, outputs, power):
    a, d = normal(rows, inputs, outputs)
    assert_step_is_numpys(Layer("none", inputs, outputs), a * 2.0**power, d, rate=2.0 ** (-power - 9))


def test_thousands_of_steps_stay_with_an_unsplit_twin():
    layer, generator = Layer("none", 4, 3), np.random.default_rng(0)
    twin, truth = layer.weights, generator.normal(size=(4, 3))
    for _ in range(2000):
        a = generator.normal(size=(8, 4))
        layer.backward((layer.forward(a) - a @ truth) / 8, 0.001)
        twin -= 0.001 * a.T @ (a @ twin - a @ truth) / 8
    np.testing.assert_allclose(layer.weights, twin, rtol=0, atol=1e-6)


@pytest.mark.parametrize("fast", ["seal", "none"])
def test_steps_smaller_than_a_unit_are_right_on_average(fast):
    layer = Layer(fast, 64, 64, shares_of(np.zeros((64, 64))))
    for _ in range(4):
        layer.forward(np.ones((1, 64)))
        layer.backward(np.full((1, 64), -0.1 * UNIT), 1)
    assert layer.weights.mean() / UNIT == pytest.approx(0.4, abs=0.07)  # seven standard errors
