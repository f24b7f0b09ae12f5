"""The pieces of the protocols, each against something independent."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from liftworks.privacy.psi import IdSet, bch, cuckoo, idset, ot, ristretto
from liftworks.privacy.psi.parameters import PsiParameters, padded_size
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together
from liftworks.tables.digest import distinct, from_words, locate
from liftworks.tables.ids import MAX_IDS


@pytest.mark.parametrize(
    ("data", "blinded", "evaluated", "output"),
    [
        (
            "00",
            "609a0ae68c15a3cf6903766461307e5c8bb2f95e7e6550e1ffa2dc99e412803c",
            "7ec6578ae5120958eb2db1745758ff379e77cb64fe77b0b2d8cc917ea0869c7e",
            "527759c3d9366f277d8c6020418d96bb393ba2afb20ff90df23fb7708264e2f3"
            "ab9135e3bd69955851de4b1f9fe8a0973396719b7912ba9ee8aa7d0b5e24bcf6",
        ),
        (
            "5a" * 17,
            "da27ef466870f5f15296299850aa088629945a17d1f5b7f5ff043f76b3c06418",
            "b4cbf5a4f1eeda5a63ce7b77c7d23f461db3fcab0dd28e4e17cecb5c90d02c25",
            "f4a74c9c592497375e796aa837e907b1a045d34306a749db9f34221f7e750cb4"
            "f2a6413a6bf6fa5e19ba6348eb673934a722a7ede2e7621306d18951e7cf2c73",
        ),
    ],
)
def test_the_vectors_of_rfc_9497(data, blinded, evaluated, output):
    key = bytes.fromhex("5ebcea5ee37023ccb9fc2d2019f9d7737be85591ae8652ffa9ef0f4d37063b0e")
    blind = bytes.fromhex("64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706")
    data = bytes.fromhex(data)
    assert ristretto.blind(blind, data).hex() == blinded
    assert ristretto.times(key, bytes.fromhex(blinded)).hex() == evaluated
    assert ristretto.finalize(data, ristretto.times(ristretto.invert(blind), bytes.fromhex(evaluated))).hex() == output
    assert ristretto.finalize(data, ristretto.blind(key, data)).hex() == output


def bits(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def test_the_chooser_gets_the_chosen_seed_of_each_pair_and_not_the_other():
    results = play_together({PUBLISHER: ot.offer_seeds(ADVERTISER), ADVERTISER: ot.choose_seeds(PUBLISHER)})
    (zeros, ones), (choices, chosen) = results[PUBLISHER], results[ADVERTISER]
    choices, columns = bits(choices).reshape(-1) == 1, chosen.draw(128)
    assert ((columns == ones.draw(128)).all(axis=1) == choices).all()
    assert ((columns == zeros.draw(128)).all(axis=1) == ~choices).all()
    assert 180 < choices.sum() < 332
    assert (chosen.draw(128) != columns).all()  # no bucket reuses another's bits


def test_rows_are_the_transpose_of_columns():
    columns = np.random.default_rng(0).integers(0, 2**64, (ot.WIDTH, 6), np.uint64)
    assert (np.hstack(bits(ot.to_rows(columns.copy()))) == bits(columns).T).all()


def test_columns_are_the_transpose_of_a_block():
    block = np.random.default_rng(0).integers(0, 2**64, (384, 2), np.uint64)
    assert (bits(ot.to_columns(block)) == bits(block).T).all()


def test_the_code_has_the_roots_and_the_parity_that_prove_its_distance():
    powers = [1]
    while len(powers) < 511:
        powers.append(min(powers[-1] << 1, powers[-1] << 1 ^ 529))
    assert len(set(powers)) == 511
    words, values = bch.generator(), np.array(powers)[np.outer(np.arange(1, 127), np.arange(511)) % 511]
    for word in words:
        assert not np.bitwise_xor.reduce(values * word[:511], axis=1).any()
    assert not (words.sum(1) % 2).any()
    # Each starts a place later, so none is a sum of others. The published BCH(511, 85) has a generator of degree 426.
    assert words.argmax(1).tolist() == list(range(80))
    assert np.flatnonzero(words[0, :511])[-1] == 426
    assert cuckoo.WAYS * 2 * MAX_IDS / 2**bch.MESSAGE_BITS < 2**-40


def test_both_ways_to_encode_are_the_product_with_the_generator():
    messages = np.random.default_rng(0).integers(0, 2**64, (256, 2), np.uint64)
    expected = bits(messages)[:, :80].astype(int) @ bch.generator() % 2
    assert (bits(bch.encode_rows(messages, ~np.zeros(8, np.uint64))) == expected).all()
    assert (bits(bch.encode_columns(ot.to_columns(messages))) == expected.T).all()


@pytest.mark.parametrize(("ids", "buckets"), [(1, 512), (5, 2), (100, 512), (10**5, 256), (10**6, 32), (10**9, 2**15)])
def test_padding_is_enough_and_not_much_more(ids, buckets):
    size = padded_size(ids, buckets)
    assert buckets * stats.binom.sf(size, ids, 1 / buckets) < 2**-40
    assert size <= 1.1 * stats.binom.isf(2**-40 / buckets, ids, 1 / buckets) + 3


@pytest.mark.parametrize("sizes", [(1, 1), (10**6, 10**6), (10**5, 10**7), (MAX_IDS, MAX_IDS)])
def test_tags_are_long_enough_and_messages_short_enough(sizes):
    plan = PsiParameters(*sizes)
    assert plan.buckets * plan.publisher_bucket * plan.advertiser_bucket / 256**plan.tag_bytes < 2**-40
    assert plan.tag_bytes <= 16
    assert cuckoo.table_size(plan.publisher_bucket, plan.buckets, ot.ROW_STEP) * ot.WIDTH // 8 < 4e6


def test_small_sets_get_more_bins_an_id():
    shares = [cuckoo.table_size(ids, 1, ot.ROW_STEP) / ids for ids in (10, 100, 1000, 30_000)]
    assert shares == sorted(shares, reverse=True)
    assert 1.2 <= shares[-1] < 1.35


def test_placing_fails_only_when_no_placement_exists():
    ids, bins, trials, failures = 5, 6, 150, 0
    rng = np.random.default_rng(0)
    for _ in range(trials):
        choices = cuckoo.candidates(rng.integers(0, 2**64, (3, ids), np.uint64), bins)
        if any(len(set(placed)) == ids for placed in itertools.product(*choices.T.tolist())):
            placed = cuckoo.place(choices, bins)
            assert len(set(placed)) == ids
            assert (placed == choices).any(axis=0).all()
        else:
            failures += 1
            with pytest.raises(RuntimeError, match="Run the match again"):
                cuckoo.place(choices, bins)
    assert 0 < failures < trials


@pytest.mark.parametrize("ids", [4, 20])
def test_the_cuckoo_bound_is_a_little_above_the_likeliest_failure(ids):
    four_choose_the_same_three_bins = math.comb(ids, 4) * 1000.0**-9
    assert 0 < cuckoo.log2_failure(ids, 3000) - math.log2(four_choose_the_same_three_bins) < 12


# Few first words, so that digests often differ in the second alone.
pairs = st.lists(st.tuples(st.sampled_from([0, 1, 2**47, 2**48, 2**63, 2**64 - 1]), st.integers(0, 5)), max_size=30)


def as_digests(rows):
    return from_words(np.array(rows, np.uint64).reshape(-1, 2))


@settings(max_examples=50)
@given(pairs, pairs)
def test_locate_and_distinct_agree_with_python(wanted, among):
    assert distinct(as_digests(among)).tolist() == as_digests(sorted(set(among))).tolist()
    found = locate(as_digests(wanted), as_digests(among))
    assert [among[at] if at >= 0 else None for at in found] == [each if each in among else None for each in wanted]


@settings(max_examples=20)
@given(batches=st.lists(pairs, max_size=5))
def test_a_set_drops_repeats_across_runs_and_leaves_no_file(batches, tmp_path_factory):
    scratch, given_ = tmp_path_factory.mktemp("scratch"), list(itertools.chain(*batches))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(idset, "RUN_IDS", 24)
        with IdSet(map(as_digests, batches), scratch) as ids:
            assert (len(ids), ids.duplicates) == (len(set(given_)), len(given_) - len(set(given_)))
            assert [digest for batch in ids for digest in batch.tolist()] == as_digests(sorted(set(given_))).tolist()
            assert ids.bucket(1, 2).tolist() == as_digests(sorted({row for row in given_ if row[0] >> 63})).tolist()
            assert not list(scratch.iterdir())


def test_a_set_takes_only_digests():
    with pytest.raises(TypeError, match="holds digests"):
        IdSet.of(np.array(["jo@example.com"]))
