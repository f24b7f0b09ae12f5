"""The intersection-sum against a plain join, and what its messages show."""

import math

import numpy as np
import pytest
from conversions.plain_join import as_clicks, as_conversions, cast, joined, made_up
from opendp import domains, measurements, metrics
from phe import generate_paillier_keypair
from privacy.matches import address, altered, payloads, recorded, users

from liftworks.errors import PeerError
from liftworks.privacy.encryption.paillier_powers import FactoredRandomizer
from liftworks.privacy.measurement import (
    contributions,
    intersection,
    intersection_sum,
    noise,
    non_targeting,
    packing,
    windows,
)
from liftworks.privacy.measurement.caps import Caps, choose_caps
from liftworks.privacy.measurement.intersection import Padding
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.psi import ristretto
from liftworks.privacy.psi.exchange import no_progress
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together


@pytest.mark.parametrize("window", [0, 1, 2, 6, 7, 8, 30, 90])
def test_one_key_matches_exactly_where_a_click_came_within_the_window(window):
    for seed in range(25):
        clicks, conversions = made_up(seed, window)
        keys = windows.of_clicks(*as_clicks(clicks)[:2], window).tolist()
        assert len(keys) == len(set(keys))
        asked = windows.of_conversions(*as_conversions(conversions)[:2], window).tolist()
        expected = [joined(clicks, [each], window)[:, 0].sum() for each in conversions]
        assert [len(set(keys) & set(row)) for row in asked] == expected


@pytest.mark.parametrize(("seed", "window", "overlap"), [(1, 7, True), (2, 0, True), (3, 90, True), (4, 7, False)])
def test_without_noise_both_parties_get_the_totals_of_a_plain_join(seed, window, overlap):
    clicks, conversions = made_up(seed, window, overlap=overlap)
    results, expected = (
        play_together(cast(clicks, conversions, Terms(window, None))),
        joined(clicks, conversions, window),
    )
    assert expected.any() == overlap
    for sums in results.values():
        assert (sums.totals[:, ::2] == expected[:, ::2]).all()
        assert (sums.totals[:, 1::2] >= expected[:, 1::2]).all()


def test_the_quick_encryptions_of_zero_are_plain_powers():
    public, secret = generate_paillier_keypair(n_length=256)
    zero, rng = public.raw_encrypt(0), np.random.default_rng(0)
    quick = FactoredRandomizer(zero, secret.p, secret.q)
    for exponent in (rng.bytes(40) for _ in range(60)):  # the last ones come from its tables
        assert quick.power(exponent) == pow(zero, int.from_bytes(exponent, "little"), public.nsquare)


def test_an_advertiser_with_no_conversion_in_those_days_gets_zeros():
    assert not play_together(cast([(0, 100), (1, 100)], [(0, 99, 5)], Terms(7, None)))[PUBLISHER].totals.any()


@pytest.mark.parametrize("seed", range(20))
def test_a_users_records_add_up_to_their_capped_totals_and_squares(seed):
    _, conversions = made_up(seed, 7, people=4)
    caps = Caps(3, 7000)
    for user in {each[0] for each in conversions}:
        own = sorted((each for each in conversions if each[0] == user), key=lambda each: (each[1], -each[2]))[:3]
        records = contributions.records(as_conversions(conversions), caps)
        amounts = np.array(records.amounts)[records.users == users([user])[0]]
        cents = min(sum(each[2] for each in own), 7000)
        assert amounts.sum(axis=0).tolist() == [len(own), len(own) ** 2, cents, cents**2]
        assert amounts.min() >= 0
        assert len(amounts) <= 3


@pytest.fixture
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(noise, "laplace", lambda scale, count: rng.laplace(0, scale, count).round().tolist())
    return rng


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: rng.lognormal(3, 0.8, 1000),
        lambda rng: 1000 * rng.lognormal(3, 0.8, 1000),
        lambda rng: rng.choice([5, 500], 1000, p=[0.9, 0.1]),
        lambda rng: rng.choice([0, 60], 1000, p=[0.9, 0.1]),
    ],
    ids=["orders", "rupiah", "two prices", "mostly free"],
)
def test_caps_keep_nearly_everything_and_ignore_a_giant(values, seeded_noise):
    counts, cents = seeded_noise.geometric(0.6, 1000), 100 * values(seeded_noise)
    chosen = [choose_caps(np.r_[counts, 500], np.r_[cents, 1e13], Terms(7, 2.0)) for _ in range(100)]
    for each, caps, share in zip((counts, cents), np.transpose(chosen), (0.95, 0.9), strict=True):
        assert np.minimum(each, caps.min()).sum() > share * each.sum()
        assert np.median(caps) <= 2 * each.max()


def test_a_few_frequent_buyers_are_spared_in_a_large_trial_and_a_few_values_give_no_cap(seeded_noise):
    counts, cents = np.r_[np.ones(50_000), np.full(80, 4)], np.r_[np.zeros(50_075), np.full(5, 999)]
    for clicks, most in [(300, 2), (10_000, 6)]:
        chosen = [choose_caps(counts, cents, Terms(7, 2.0, clicks=clicks)) for _ in range(50)]
        assert np.median(chosen, axis=0).tolist() == [most, 0]


@pytest.mark.parametrize("given", [{}, {"has_values": False}, {"has_list": True, "max_conversions": 5, "max_cents": 9}])
def test_by_opendps_own_accounting_all_the_releases_spend_the_epsilon(given):
    terms, space = (
        Terms(7, 2.0, **given),
        (domains.vector_domain(domains.atom_domain(T="i64")), metrics.l1_distance("i64")),
    )
    caps = Caps(terms.max_conversions or 3, terms.max_cents or 25_600)
    giant = contributions.records(as_conversions([(0, day, 10**9) for day in range(99)]), caps)
    moves = [*np.sum(giant.amounts, axis=0).tolist(), len(giant.amounts), 1]
    scales = [
        *intersection_sum.scales(terms, caps),
        terms.scale("matches", caps.conversions),
        non_targeting.scale(terms),
    ]
    spent = sum(
        measurements.make_laplace(*space, scale).map(move) for scale, move in zip(scales, moves, strict=True) if scale
    )
    assert spent + sum(share for name, share in terms.shares.items() if name.endswith("cap")) == pytest.approx(2)


def test_the_noise_has_the_variance_that_intervals_allow_for_and_padding_is_seldom_cut():
    assert np.var(noise.laplace(3.0, 20_000)) == pytest.approx(noise.variance(3.0), rel=0.12)
    assert math.exp(-(noise.mean_padding(30.0, 4) - 4) / 30) <= noise.DELTA / 8


def test_each_party_adds_noise_of_its_own_and_no_message_holds_an_id_or_a_value(monkeypatch):
    real, seen = noise.laplace, []

    def marked(scale, count):
        seen.append(drawn := real(scale, count))
        return drawn

    monkeypatch.setattr(noise, "laplace", marked)
    clicks = [(user, 100) for user in range(8)]
    conversions = [(user, 103, 7_654_321 + user) for user in range(4, 12)]
    results, record = recorded(cast(clicks, conversions, Terms(7, 20.0, 1, 10**8)))
    _padding, *sums = seen
    added = np.transpose(sums[:4]) + np.transpose(sums[4:])
    assert (results[PUBLISHER].totals - added)[:, ::2].tolist() == joined(clicks, conversions, 7)[:, ::2].tolist()
    assert np.all(np.array([sums[2], sums[6]]) != 0)

    keys = [
        *windows.of_clicks(*as_clicks(clicks)[:2], 7),
        *windows.of_conversions(*as_conversions(conversions)[:2], 7).flat,
    ]
    one = (1).to_bytes(32, "little")
    secrets = [ristretto.blind(one, key.tobytes()) for key in keys] + users(range(12)).tolist()
    secrets += [address(user).encode() for user in range(12)]
    secrets += [form for _, _, cents in conversions for form in (cents.to_bytes(8), cents.to_bytes(8, "little"))]
    sent = b"".join(part for _, _, message in record for part in payloads(message))
    assert not any(secret in sent for secret in secrets)
    assert {value for _, _, message in record for value in message.fields.values() if type(value) is int} == {
        *(100, 1, 10**8),
        next(message.fields["count"] for _, _, message in record if message.kind == "intersection.records"),
    }


def seen_by_the_publisher(listed, padding):
    keys = windows.keys(users(range(4)), windows.LISTED, 0)
    records = windows.keys(users(listed), windows.LISTED, 0)[:, None]
    roles = {
        PUBLISHER: intersection.publisher([keys], 1, padding, no_progress),
        ADVERTISER: intersection.advertiser(records, 1, padding),
    }
    return play_together(roles)[PUBLISHER]


def test_dropping_a_user_does_not_show_in_the_number_of_matches_or_of_records():
    padding = Padding(scale=1.0, sensitivity=1)
    with_them, without = ([seen_by_the_publisher(listed, padding) for _ in range(30)] for listed in ([0, 1, 9], [1, 9]))
    for count in (len, lambda found: (found == 0).sum()):
        assert min(map(count, with_them)) < max(map(count, without))
    assert [(seen_by_the_publisher(each, Padding(0, 1)) == 0).sum() for each in ([0, 1, 9], [1, 9])] == [2, 1]


def test_the_order_of_the_tags_and_of_the_records_shows_nobody():
    keys = windows.keys(users(range(40)), windows.LISTED, 0)
    roles = {
        PUBLISHER: intersection.publisher([keys], 1, Padding(0, 1), no_progress),
        ADVERTISER: intersection.advertiser(keys[:, None], 1, Padding(0, 1)),
    }
    results, record = recorded(roles)
    (tags,) = (message.fields["tags"][:, 0].tolist() for _, _, message in record if message.kind == "intersection.tags")
    assert tags == sorted(tags)
    assert results[ADVERTISER].ravel().tolist() != sorted(results[ADVERTISER].flat) == list(range(40))


def test_nothing_shows_which_records_are_one_users_or_the_size_of_the_block_that_matched():
    # Each user's three days lie in one block of eight, which the user's click covers.
    keys = windows.of_conversions(users(np.arange(30).repeat(3)), np.tile([104, 105, 107], 30), 7)
    roles = {
        PUBLISHER: intersection.publisher(
            [windows.of_clicks(users(range(30)), np.full(30, 104), 7)], 4, Padding(0, 3), no_progress
        ),
        ADVERTISER: intersection.advertiser(keys, 1, Padding(0, 3)),
    }
    results, record = recorded(roles)
    sent = b"".join(message.fields.get("points", b"") for _, _, message in record)
    assert len(set(ristretto.split(sent))) == 30 + 90 * 4
    _, places = np.nonzero(results[PUBLISHER] == 0)
    assert len(places) == 30
    assert len(set(places)) > 1


def test_the_masked_sums_give_only_the_wanted_slots_and_the_noise_even_at_the_limits():
    most, drawn = (2_000_000, 2_000_000**2, 10**17, 10**34), (-2_000_001, 7, -(10**15), 0)
    rows = [[(1, 2, 3, 4) if slot == wanted else most for slot in range(7)] for wanted in range(6)] + [[most] * 7]
    sums = [packing.pack(row) + mask for row, mask in zip(rows, packing.masks(drawn, 7), strict=True)]
    assert packing.unpack(sums) == [
        each + 6 * small + more for each, small, more in zip(most, (1, 2, 3, 4), drawn, strict=True)
    ]
    assert max(sums).bit_length() < 2047
    slots = [
        mask >> slot * packing.SLOT_BITS & (1 << packing.SLOT_BITS) - 1
        for mask in packing.masks(drawn, 7)
        for slot in range(7)
    ]
    assert min(slots) > 100 * packing.pack([most])


def test_listed_users_are_counted_in_their_cells():
    terms, cells = Terms(7, None, has_list=True), np.arange(30) % 3
    roles = {
        PUBLISHER: non_targeting.publisher(users(range(30)), cells, 4, terms),
        ADVERTISER: non_targeting.advertiser(users([0, 3, 6, 1, 77]), 4, terms),
    }
    assert [each.tolist() for each in play_together(roles).values()] == [[3, 1, 0, 0]] * 2


def test_an_advertiser_cannot_switch_the_publishers_noise_off_by_naming_no_cap():
    roles = cast([(0, 100), (1, 100)], [(0, 100, 5)], Terms(7, 20.0))
    roles[ADVERTISER] = altered(roles[ADVERTISER], "sum.key", conversions=lambda _: 0)
    with pytest.raises(PeerError, match="'conversions' is not a cap that the terms allow"):
        play_together(roles)
