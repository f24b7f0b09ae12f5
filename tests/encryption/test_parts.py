"""The packing and the tables, against the arithmetic that they stand for."""

import math
import random

import numpy as np
import pytest
from gmpy2 import mpz
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.privacy.encryption import ENCRYPTIONS
from liftworks.privacy.encryption.paillier_powers import Randomizer, products_of_powers
from liftworks.privacy.encryption.scheme import Product
from liftworks.privacy.encryption.seal_blocks import choose
from liftworks.privacy.encryption.seal_files import DEGREE
from liftworks.privacy.encryption.settings import LayerSettings
from liftworks.privacy.messages import MAX_BYTES

N = (2**61 - 1) * (2**89 - 1)


def polynomial_product(one, other):
    """Modulo X^DEGREE + 1."""
    whole = np.rint(np.fft.irfft(np.fft.rfft(one, 2 * DEGREE) * np.fft.rfft(other, 2 * DEGREE))).astype(np.int64)
    return whole[:DEGREE] - whole[DEGREE:]


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 150), st.integers(1, 70))
def test_products_of_blocks_make_the_matrix_product(rows, inner, columns):
    generator, blocks = np.random.default_rng(0), choose(Product(rows, inner, columns, bits=0))
    x, y = generator.integers(-9, 9, (rows, inner)), generator.integers(-9, 9, (inner, columns))
    encrypted = blocks.pack_encrypted(y).reshape(*blocks.counts[1:], -1).swapaxes(0, 1)
    replies = [sum(map(polynomial_product, row, column)) for row in blocks.pack_plain(x) for column in encrypted]
    np.testing.assert_array_equal(blocks.unpack(np.array(replies)), x @ y)


def test_one_user_takes_one_ciphertext_each_way():
    blocks = choose(LayerSettings("seal", 64, 64).forward(1))
    assert (blocks.ciphertexts, blocks.replies) == (1, 1)


@pytest.mark.parametrize("encryption", ENCRYPTIONS)
@pytest.mark.parametrize("shape", [(1, 1024), (1024, 1), (128, 1024), (1024, 128), (362, 362), (129, 1016), (64, 64)])
def test_the_largest_layers_fit_their_messages(encryption, shape):
    layer = LayerSettings(encryption, *shape)
    for product in (make(rows) for make in (layer.forward, layer.backward, layer.step) for rows in (1, layer.run_rows)):
        assert layer.scheme.encrypting_cost(product).bytes < 0.55 * MAX_BYTES
        assert layer.scheme.multiplying_cost(product).bytes < 0.55 * MAX_BYTES


def test_the_noise_table_gives_true_powers():
    noise, generator = Randomizer(12345, N), random.Random(0)
    for _ in range(80):
        exponent = generator.randbytes(27)
        assert noise.power(exponent) == pow(12345, int.from_bytes(exponent, "little"), N * N)
    assert len({noise.draw() for _ in range(1000)}) == 1000


@pytest.mark.parametrize("rows", [1, 3, 10, 64, 256])
def test_products_of_powers(rows):
    exponents = np.random.default_rng(0).integers(-(2**22), 2**22, (rows, 4))
    exponents[0, :3] = -(2**22), 0, 2**22
    bases = [3, 5, 7, 11]
    expected = [math.prod(map(pow, bases, row, [N] * 4)) % N for row in exponents.tolist()]
    assert products_of_powers(list(map(mpz, bases)), exponents, mpz(N)) == expected
