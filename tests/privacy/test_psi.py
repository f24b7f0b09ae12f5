"""One suite for every protocol."""

from collections import Counter
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from privacy.matches import address, altered, payloads, recorded, roles, users

from liftworks.errors import InputError, PeerError
from liftworks.privacy.psi import PROTOCOLS, IdSet, bch, choose, ecdh, estimate, exchange, kkrt, matcher, parameters
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER, play_together

every_protocol = pytest.mark.parametrize("protocol", [*PROTOCOLS, "align"])


@pytest.fixture
def small_buckets(monkeypatch):
    monkeypatch.setattr(parameters, "BUCKET_IDS", 64)
    monkeypatch.setattr(ecdh, "ROUND_IDS", 40)


def check_exact(protocol, own, other):
    results = play_together(roles(protocol, own, other))
    shared = set(own) & set(other)
    assert sorted(results[PUBLISHER].tolist()) == sorted(users(shared).tolist())
    if protocol == "align":
        assert results[ADVERTISER].tolist() == results[PUBLISHER].tolist()
    else:
        assert results[ADVERTISER] is None
    assert results.get(MATCHER, len(shared)) == len(shared)


@every_protocol
@settings(max_examples=4)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), st.lists(st.integers(0, 40), min_size=1, max_size=60))
def test_the_result_is_the_plain_intersection(protocol, own, other):
    check_exact(protocol, own, other)


@every_protocol
@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize(
    ("own", "other"),
    [
        pytest.param([], [], id="both empty"),
        pytest.param([], range(5), id="publisher empty"),
        pytest.param(range(5), [], id="advertiser empty"),
        pytest.param(range(100), range(100, 200), id="disjoint"),
        pytest.param(range(130), range(130), id="identical"),
        pytest.param(range(300), [7, 299, 300], id="large publisher"),
        pytest.param([7], range(300), id="large advertiser"),
    ],
)
def test_sets_of_every_shape(protocol, own, other):
    check_exact(protocol, own, other)


@pytest.mark.parametrize("protocol", ["kkrt", "matcher"])
def test_buckets_of_full_size(protocol):
    check_exact(protocol, range(50_000), range(20_000, 65_000))


@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize(("protocol", "cores"), [("kkrt", 1), ("kkrt", 64), ("ecdh", 64)])
def test_more_rounds_than_the_window_on_any_number_of_cores(protocol, cores, monkeypatch):
    monkeypatch.setattr(exchange, "cores", lambda: cores)
    check_exact(protocol, range(590, 610), range(600))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_one_set_on_disk_serves_two_matches_that_tell_their_progress(protocol, tmp_path):
    with IdSet([users(range(20))], tmp_path) as own:
        for other in (range(15, 30), range(3)):
            shares = []
            cast = roles(protocol, [], other) | {PUBLISHER: PROTOCOLS[protocol].publisher(own, shares.append)}
            assert sorted(play_together(cast)[PUBLISHER].tolist()) == sorted(users({*other} & {*range(20)}).tolist())
            assert shares == sorted(shares)
            assert shares[-1] == 1


@every_protocol
def test_no_id_or_unkeyed_hash_is_sent_and_nothing_repeats_between_runs(protocol):
    own, other = range(40), range(20, 60)
    first, second = (
        b"".join(part for *_, message in recorded(roles(protocol, own, other))[1] for part in payloads(message))
        for _ in range(2)
    )
    assert len(first) > 40 * 16
    for number in range(60):
        plain = address(number).encode()
        for secret in (plain, sha256(plain).digest(), sha256(plain).hexdigest().encode(), users([number]).tobytes()):
            assert secret[:6] not in first
            assert secret[-6:] not in first
    assert not {first[at : at + 8] for at in range(len(first) - 7)} & {second[at : at + 8] for at in range(len(second))}


@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize("protocol", ["ecdh", "kkrt"])
def test_the_lengths_of_messages_follow_from_the_set_sizes_alone(protocol):
    def lengths(own, other):
        _, record = recorded(roles(protocol, own, other))
        return Counter((sender, message.kind, *map(len, payloads(message))) for sender, _, message in record)

    assert lengths(range(140), range(100)) == lengths(range(500, 640), range(900, 1000))


@pytest.mark.parametrize("protocol", ["ecdh", "kkrt"])
def test_the_order_of_tags_is_that_of_their_values(protocol):
    _, record = recorded(roles(protocol, range(5), range(50)))
    offered = next(message.fields["tags"] for *_, message in record if "tags" in message.fields)
    for tags in offered.reshape(-1, 50, offered.shape[-1]):
        values = [int.from_bytes(tag[:8], "little") for tag in map(bytes, tags)]
        assert values == sorted(set(values))


def test_the_advertiser_tags_an_id_differently_in_each_of_its_bins():
    _, record = recorded(roles("kkrt", [1], range(200)))  # so few bins that many ids share each
    offered = record[-1][2].fields["tags"]
    assert len(set(map(bytes, offered.reshape(3 * 200, -1)))) == 3 * 200


@pytest.mark.parametrize(
    ("protocol", "party", "kind", "changes", "complaint"),
    [
        ("ecdh", ADVERTISER, "ecdh.size", {"ids": lambda _: 10**12}, "from 0 to 2,000,000,000"),
        ("kkrt", PUBLISHER, "kkrt.size", {"ids": lambda _: -1}, "from 0 to"),
        ("ecdh", PUBLISHER, "ecdh.blinded", {"points": lambda points: points * 2}, "320 bytes"),
        ("ecdh", PUBLISHER, "ecdh.blinded", {"points": lambda points: bytes(len(points))}, "invalid ristretto255"),
        ("ecdh", ADVERTISER, "ecdh.evaluated", {"points": lambda points: b"\xff" * len(points)}, "invalid ristretto"),
        ("ecdh", ADVERTISER, "ecdh.evaluated", {"tags": lambda tags: tags[1:]}, "'tags'"),
        ("kkrt", PUBLISHER, "ot.offer", {"point": lambda _: bytes(32)}, "invalid ristretto255"),
        ("kkrt", ADVERTISER, "ot.choices", {"points": lambda points: points[32:]}, "'points'"),
        ("kkrt", PUBLISHER, "kkrt.corrections", {"columns": lambda columns: columns[:, 1:]}, "'columns'"),
        ("kkrt", PUBLISHER, "kkrt.corrections", {"proof": lambda proof: proof[::-1]}, "consistency check"),
        ("kkrt", ADVERTISER, "kkrt.tags", {"tags": lambda tags: tags.astype(float)}, "'tags'"),
        ("matcher", PUBLISHER, "matcher.sizes", {PUBLISHER: lambda _: 3}, "different set sizes"),
        ("matcher", PUBLISHER, "matcher.tags", {"tags": lambda tags: np.tile(tags, (2, 1))}, "stated set size"),
        ("matcher", ADVERTISER, "matcher.tags", {"tags": lambda tags: tags[1:]}, "stated set size"),
        ("matcher", MATCHER, "matcher.found", {"found": lambda found: found[1:]}, "'found'"),
        ("align", PUBLISHER, "align.count", {"ids": lambda _: 11}, "from 0 to 10"),
        ("align", PUBLISHER, "align.tokens", {"tokens": lambda tokens: tokens + 1}, "claims ids that did not match"),
        ("align", PUBLISHER, "align.tokens", {"tokens": lambda tokens: tokens[[0] * 5]}, "claims ids"),
    ],
)
def test_a_malformed_message_is_the_peers_fault(protocol, party, kind, changes, complaint):
    cast = roles(protocol, range(10), range(5, 15))
    cast[party] = altered(cast[party], kind, **changes)
    with pytest.raises(PeerError, match=complaint):
        play_together(cast)


def test_a_sealed_token_of_an_unmatched_id_proves_nothing():
    cast, sealed = roles("align", range(10), range(9, 20)), []
    cast[ADVERTISER] = altered(cast[ADVERTISER], "kkrt.tags", labels=lambda labels: sealed.append(labels) or labels)
    cast[PUBLISHER] = altered(cast[PUBLISHER], "align.tokens", tokens=lambda _: sealed[0][0, :1])
    with pytest.raises(PeerError, match="claims ids"):
        play_together(cast)
    assert len(set(map(bytes, sealed[0].reshape(-1, 2)))) == 3 * 11  # an id's three seals cannot be linked


def test_a_peer_is_held_to_the_size_that_it_declared():
    cast = roles("kkrt", range(10), []) | {ADVERTISER: kkrt.advertiser(IdSet.of(users([1])), peer_size=500)}
    with pytest.raises(PeerError, match="declared 500 ids, and now brings 10"):
        play_together(cast)


def test_parties_that_run_different_protocols_say_so():
    cast = roles("kkrt", [1], [1]) | {ADVERTISER: matcher.advertiser(IdSet.of(users([1])))}
    with pytest.raises(PeerError, match=r"'matcher\.size' message where 'kkrt\.size' was due"):
        play_together(cast)


@pytest.mark.usefixtures("small_buckets")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_estimate_of_traffic_is_what_is_sent(protocol):
    _, record = recorded(roles(protocol, range(200), range(150)))
    sent = sum(len(part) for *_, message in record for part in payloads(message))
    assert estimate(200, 150)[protocol].traffic_bytes == pytest.approx(sent, rel=0.02)


def test_auto_weighs_size_and_bandwidth_and_never_trusts_a_third_party():
    assert choose(estimate(100, 100, cores=2)) == "ecdh"
    assert choose(estimate(10**6, 10**6, cores=2)) == choose(estimate(10**7, 10**5, cores=2)) == "kkrt"
    assert choose(estimate(10**6, 10**6, cores=16, megabits=1)) == "ecdh"
    with pytest.raises(InputError, match="above 0"):
        estimate(1, 1, megabits=0)


@pytest.mark.parametrize("protocol", ["kkrt", "align"])
@pytest.mark.parametrize("cheat", ["one bit in each of 64 rows", "one row of noise"])
def test_a_publisher_whose_rows_are_no_code_words_is_caught_before_it_gets_a_tag(protocol, cheat, monkeypatch):
    """With a bit of a known member's row flipped, whether its tag still comes would tell that bit of the secret."""
    honest = bch.encode_columns

    def crooked(messages):
        columns = honest(messages)
        if messages.shape[1] > 2:  # the publisher's rows, and not the advertiser's hashes of them
            if cheat == "one row of noise":
                columns[:, 0] ^= np.random.default_rng(0).integers(0, 2, len(columns), np.uint64)
            else:
                columns[np.arange(64), 0] ^= np.uint64(1) << np.arange(64, dtype=np.uint64)
        return columns

    monkeypatch.setattr(bch, "encode_columns", crooked)
    heard = []
    with pytest.raises(PeerError, match="failed the consistency check"):
        play_together(roles(protocol, range(300), range(300)), lambda sender, sent: heard.append(sent.message.kind))
    assert "kkrt.corrections" in heard
    assert "kkrt.tags" not in heard


def test_the_proof_is_new_noise_in_every_run_whatever_the_ids():
    proofs = [
        message.fields["proof"]
        for _ in range(2)
        for *_, message in recorded(roles("kkrt", [1], [1]))[1]
        if message.kind == "kkrt.corrections"
    ]
    assert (proofs[0] != proofs[1]).all()
    assert np.unpackbits(proofs[0][512:].view(np.uint8)).mean() == pytest.approx(0.5, abs=0.03)
