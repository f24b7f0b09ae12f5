"""Numbers out of range, calls out of turn, and malformed messages."""

import numpy as np
import pytest
from encryption.two_halves import Layer, shares_of, spoiled

from liftworks.errors import InputError, PeerError
from liftworks.privacy.encryption import AdvertiserLayer, OutOfRangeError, PublisherLayer, estimate

ROW = np.ones((1, 2))


def stored(encryption):
    return Layer(encryption, 2, 2, shares_of(np.eye(2)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e31])
def test_numbers_that_cannot_be_encoded(bad):
    layer = stored("none")
    with pytest.raises(OutOfRangeError, match=r"embeddings .* NaN, infinity"):
        layer.forward([[1, bad]])
    layer.forward(ROW)
    with pytest.raises(OutOfRangeError, match=r"gradients .* NaN, infinity"):
        layer.backward([[1, bad]], 0.1)


@pytest.mark.parametrize("rate", [1024, 1e9, -1e300])
def test_a_huge_step_is_refused(rate):
    layer = stored("none")
    layer.forward(ROW)
    with pytest.raises(OutOfRangeError, match="one row could move"):
        layer.backward(ROW, rate)


@pytest.mark.parametrize("rate", [0.1, 1, 3.7])
def test_diverged_weights_are_an_error_and_not_garbage(rate):
    layer, a = Layer("none", 16, 16), np.random.default_rng(0).normal(size=(4000, 16))
    layer.forward(a)
    layer.backward(a, rate)
    with pytest.raises(OutOfRangeError, match="longer than 32"):
        layer.forward(a[:1])


def test_weights_up_to_the_limit_work():
    layer = Layer("none", 1, 2, shares_of([[31.9, 0]]))
    np.testing.assert_allclose(layer.forward([[-0.999]]), [[-0.999 * 31.9, 0]], atol=1e-4)


def test_shares_of_different_runs_are_noticed():
    one, other = Layer("none", 16, 16), Layer("none", 16, 16)
    with pytest.raises(OutOfRangeError, match="same run"):
        Layer("none", 16, 16, (one.publisher.share, other.advertiser.share)).forward(np.ones((1, 16)))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("rot13", 2, 2), "Choose from seal, paillier, none"),
        (("none", 0, 2), "cannot be 0 by 2"),
        (("none", 2, 1025), "1 to 1,024"),
        (("none", 1024, 1024), "at most 131,072 weights"),
        (("none", 2, 2, np.zeros((2, 2))), "is float64"),
        (("none", 2, 2, np.zeros((2, 3), np.int64)), r"shape \(2, 3\)"),
    ],
)
def test_bad_settings(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        next(PublisherLayer.open(*arguments))


def test_an_estimate_needs_a_batch_size():
    with pytest.raises(InputError, match="batches of 0"):
        estimate("none", 10, batch_size=0)


def test_settings_that_differ_are_all_named():
    roles = PublisherLayer.open("seal", 2, 3), AdvertiserLayer.open("none", 2, 2, np.zeros((2, 2), np.int64))
    with pytest.raises(PeerError, match=r"encryption is .*; outputs is .*; share is"):
        stored("none").play(*roles)


def test_calls_that_do_not_fit():
    layer = stored("none")
    with pytest.raises(ValueError, match="rows of 2 numbers"):
        layer.forward([1, 2])
    layer.forward(ROW)
    with pytest.raises(ValueError, match="3 rows of gradients for a forward pass of 1"):
        layer.backward(np.ones((3, 2)), 0.1)
    with pytest.raises(ValueError, match="must be finite"):
        layer.backward(ROW, np.nan)
    layer.backward(ROW, 0.1)
    for role in (layer.publisher.backward(ROW, 0.1), layer.advertiser.backward()):
        with pytest.raises(RuntimeError, match="needs a forward pass"):
            next(role)


def shorter(value):
    return value[:-1]


def all_ones(value):
    return b"\xff" * len(value) if isinstance(value, bytes) else np.full_like(value, 2**62)


def all_zeros(value):
    return bytes(len(value)) if isinstance(value, bytes) else np.zeros_like(value)


@pytest.mark.parametrize(
    ("encryption", "kind", "name", "change"),
    [
        ("none", "forward", "rows", lambda rows: -1),
        ("none", "weights", "matrix", shorter),
        ("none", "product", "exponent", lambda exponent: 5000),
        ("none", "product", "released", shorter),
        ("none", "backward", "rate", lambda rate: float("nan")),
        ("seal", "keys", "matrices", all_zeros),
        ("seal", "keys", "bits", all_ones),
        ("seal", "weights", "ciphertexts", all_ones),
        ("seal", "weights", "seeds", shorter),
        ("seal", "product", "replies", np.negative),
        ("seal", "wraps", "replies", lambda replies: replies.tobytes()),
        ("paillier", "keys", "n", all_zeros),
        ("paillier", "keys", "zero", lambda zero: (1).to_bytes(len(zero))),
        ("paillier", "weights", "ciphertexts", all_zeros),
        ("paillier", "product", "replies", all_ones),
        ("paillier", "step", "replies", shorter),
    ],
)
def test_a_malformed_message_is_the_peers_fault(encryption, kind, name, change):
    def train(half, share, forward, backward):
        layer = yield from half.open(encryption, 2, 2, share)
        yield from layer.forward(*forward)
        yield from layer.backward(*backward)

    ours, theirs = shares_of(np.eye(2))
    roles = train(PublisherLayer, ours, (), (ROW, 0.1)), train(AdvertiserLayer, theirs, (ROW,), ())
    with pytest.raises(PeerError, match=f"malformed 'layer.{kind}' message: its '{name}'"):
        stored("none").play(*(spoiled(role, f"layer.{kind}", name, change) for role in roles))
