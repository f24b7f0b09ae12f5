"""What each party sees looks like noise."""

import os
import random
import tempfile

import numpy as np
import psutil
import pytest
import tenseal.sealapi as seal
from encryption.two_halves import Layer, shares_of
from scipy import stats

from liftworks.privacy.encryption import add_shares, randomness
from liftworks.privacy.encryption.paillier import Paillier
from liftworks.privacy.encryption.seal import Seal
from liftworks.privacy.encryption.seal_files import DEGREE, scratch
from liftworks.privacy.encryption.settings import LayerSettings
from liftworks.privacy.messages import Message

UNLUCKY = 1e-9  # secrets have no seed, so this is how often a test of their distribution may fail


def assert_uniform(values, bound):
    assert stats.kstest(np.ravel(values).astype(float) / bound, "uniform").pvalue > UNLUCKY


def met(scheme):
    holder, peer = scheme(), scheme()
    holder.meet(Message("keys", peer.public_keys()))
    peer.meet(Message("keys", holder.public_keys()))
    return holder, peer


def test_the_start_is_orthogonal_and_ignores_seeds():
    starts = []
    for _ in range(2):
        random.seed(0), np.random.seed(0)  # noqa: NPY002
        starts.append(Layer("none", 6, 20).weights)
        np.testing.assert_allclose(starts[-1] @ starts[-1].T, np.eye(6), atol=1e-5)
    assert np.abs(starts[0] - starts[1]).max() > 0.1


def test_secret_numbers_are_uniform():
    assert_uniform(randomness.below(5 << 40, 10_000), 5 << 40)
    # On a sphere in three dimensions, each coordinate is uniform.
    assert_uniform([randomness.orthonormal(3, 2)[0, 0] + 1 for _ in range(500)], 2)


@pytest.mark.parametrize(("encryption", "width"), [("seal", 64), ("paillier", 12)])
def test_a_share_and_its_steps_are_uniform(encryption, width):
    layer = Layer(encryption, width, width, shares_of(np.eye(width)))
    before = layer.shares
    layer.forward(np.ones((1, width)))
    layer.backward(np.ones((1, width)), 0.1)
    for old, new in zip(before, layer.shares, strict=True):
        assert_uniform((new - old) % 2**59, 2**59)
    np.testing.assert_allclose(add_shares(*before) - layer.weights, 0.1, atol=1e-6)


def test_seal_replies_are_fresh_masked_and_flooded():
    holder, peer = met(Seal)
    product, keys = LayerSettings("seal", 2, 2).forward(1), holder._matrices
    encrypted = peer.load(Message("weights", holder.encrypt(np.eye(2, dtype=np.int64), product)), product)
    replies = [peer.multiply(np.array([row]), encrypted, product)[0]["replies"][0] for row in ([0, 0], [1, 2], [1, 2])]
    assert (replies[1] != replies[2]).all()
    with scratch(keys.context) as file:
        for reply in replies:
            assert_uniform(reply[1], 2**60)
            [plaintext] = keys.decrypt(file, Message("product", {"replies": reply[None]}), 1)
            assert_uniform(file.coefficients(plaintext), 2**59)
    # One prime leaves no room to see noise, so we look at the kind of reply that keeps two.
    keys = holder._bits
    with scratch(keys.context) as file:
        reply, _ = peer._bits.reply(file, seal.Ciphertext())
        assert keys._decryptor.invariant_noise_budget(file.ciphertext(keys._reply_level, reply)) == 0


def test_the_noise_under_the_flood_is_as_small_as_the_margin_assumes():
    """The worst case: one plaintext with a whole run of rows, each of the greatest length."""
    holder, peer = (scheme._matrices for scheme in met(Seal))
    with scratch(holder.context) as file:
        fresh = holder.encrypt(file, [file.plaintext(randomness.below(2**59, DEGREE))])
        encrypted = peer.load(file, Message("weights", fresh), 1)
        [total] = peer.products([file.plaintext(np.full(4096, 2**22))], [encrypted])
    seal.Evaluator(holder.context).transform_from_ntt_inplace(total)
    largest_noise_bits = 120 - 59 - 1 - holder._decryptor.invariant_noise_budget(total)
    assert 28 <= largest_noise_bits <= 33  # a deviation of 2^29.7, and the largest of 8,192


def test_paillier_replies_are_fresh_and_masked():
    holder, peer = met(Paillier)
    product = LayerSettings("paillier", 1, 16).forward(8)
    encrypted = peer.load(Message("weights", holder.encrypt(np.ones((1, 16), np.int64), product)), product)
    reply, _ = peer.multiply(np.zeros((8, 1), np.int64), encrypted, product)
    assert_uniform(holder.decrypt(Message("product", reply), product), 2 ** (product.bits + 41))
    # Modulo n, a ciphertext is its noise alone.
    ciphertexts = [int.from_bytes(reply["replies"][start : start + 512]) for start in range(0, 8 * 512, 512)]
    assert len({ciphertext % holder._ours.n for ciphertext in ciphertexts}) == 8


@pytest.mark.parametrize("has_memfd", [True, False])
def test_seal_leaves_no_file_behind(has_memfd, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
        with scratch(None):
            [folder] = tmp_path.iterdir()
            assert folder.stat().st_mode & 0o077 == 0
    descriptors = psutil.Process().num_fds()
    layer = Layer("seal", 2, 2, shares_of(np.eye(2)))
    np.testing.assert_allclose(layer.forward([[1, 2]]), [[1, 2]], atol=1e-5)
    assert not list(tmp_path.iterdir())
    assert psutil.Process().num_fds() <= descriptors
