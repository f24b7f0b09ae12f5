"""Each arm's conversions and their value, by a private intersection-sum with differential privacy.

The advertiser encrypts each record's amounts under its own Paillier key. The publisher learns from `intersection` in
which arm each record falls, adds up the ciphertexts of each arm, and adds noise. The advertiser decrypts the sums, adds
noise of its own, and sends them back. So neither can take the other's noise away.

Who learns what, if both follow the protocol:

- Both learn the noisy sums, and the caps.
- The advertiser learns the first and the last day of clicks, and how many keys each arm has.
- The publisher learns how many records fall in each arm and in none, with noise.

All that depends on the other party's users is (epsilon, `noise.DELTA`)-private for adding or dropping one user's rows,
except that the advertiser gets the publisher's own aggregates exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpz
from phe import PaillierPublicKey, generate_paillier_keypair

from liftworks.privacy.encryption.paillier import CIPHERTEXT_BYTES, KEY_BITS, PublicKey
from liftworks.privacy.encryption.paillier_powers import FactoredRandomizer
from liftworks.privacy.measurement import contributions, intersection, noise, packing, windows
from liftworks.privacy.measurement.caps import CONVERSION_CAPS, VALUE_CAPS, Caps, choose_caps
from liftworks.privacy.measurement.contributions import Conversions
from liftworks.privacy.measurement.intersection import BATCH, Padding
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.measurement.windows import Integers
from liftworks.privacy.messages import Message
from liftworks.privacy.psi.exchange import Progress, no_progress
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import Digests

MAX_DAY = 100_000  # since 1970


class Clicks(NamedTuple):
    """One entry each. Arms are numbered from zero, and a user is in one."""

    users: Digests
    days: Integers
    arms: Integers


class Sums(NamedTuple):
    """`totals` has a row for each arm: conversions, their squares, cents, and their squares in the caps' steps.

    `least_records` is about the fewest that the advertiser can have brought, given the padded count that both see.
    """

    totals: np.ndarray
    caps: Caps
    least_records: int = 0


def scales(terms: Terms, caps: Caps) -> list[float]:
    """Of the noise that each party adds to each of an arm's totals."""
    most, cents = caps.conversions or 0, caps.cents or 0
    return [
        terms.scale("conversions", most),
        terms.scale("conversion squares", most**2),
        terms.scale("value", cents),
        terms.scale("value squares", (-(-cents // caps.step)) ** 2),
    ]


def publisher(clicks: Clicks, arms: int, terms: Terms, progress: Progress = no_progress) -> Role[Sums]:
    days = {"first": int(clicks.days.min()), "last": int(clicks.days.max())}
    yield Send(ADVERTISER, Message("sum.days", days))
    opening = yield Receive(ADVERTISER, "sum.key")
    caps, n = _caps_in(opening, terms), int.from_bytes(opening.blob("n", KEY_BITS // 8))
    if n.bit_length() != KEY_BITS:
        raise opening.malformed("n", f"a key of {KEY_BITS} bits")

    inside = (clicks.arms == arm for arm in range(arms))
    cells = [windows.of_clicks(clicks.users[each], clicks.days[each], terms.window) for each in inside]
    width, padding = windows.levels(terms.window), _padding(terms, caps)
    found = yield from intersection.publisher(cells, width, padding, lambda share: progress(0.8 * share))

    # Records of no arm go to a last sum, which is not sent, so that the time taken shows nothing.
    key, modulus = PaillierPublicKey(n), mpz(n) ** 2
    masks = [mask for draws in _noise(terms, caps, arms) for mask in packing.masks(draws, width)]
    sums = [mpz(key.raw_encrypt(mask)) for mask in [*masks, 0]]
    places = np.where(found < 0, -1, found * width + np.arange(width)).max(axis=1)
    for start in range(0, len(found), BATCH):
        some = places[start : start + BATCH].tolist()
        amounts = _ciphertexts((yield Receive(ADVERTISER, "sum.amounts")), len(some))
        for place, ciphertext in zip(some, amounts, strict=True):
            sums[place] = sums[place] * ciphertext % modulus
        progress(0.8 + 0.2 * (start + len(some)) / len(found))
    yield Send(ADVERTISER, _message("sum.sums", sums[:-1]))
    result = yield Receive(ADVERTISER, "sum.totals")
    if not np.isfinite(totals := result.array("totals", np.float64, arms, len(packing.AMOUNT_BITS))).all():
        raise result.malformed("totals", "finite")
    return Sums(totals, caps, padding.least_before(len(found), arms))


def advertiser(conversions: Conversions, arms: int, terms: Terms) -> Role[Sums]:
    days = yield Receive(PUBLISHER, "sum.days")
    first = days.integer("first", 0, MAX_DAY)
    conversions = conversions.between(first, days.integer("last", first, MAX_DAY) + terms.window)
    caps = choose_caps(*conversions.by_user(), terms)
    public, secret = generate_paillier_keypair(n_length=KEY_BITS)
    chosen = {"conversions": caps.conversions or 0, "cents": caps.cents or 0}
    yield Send(PUBLISHER, Message("sum.key", {"n": public.n.to_bytes(KEY_BITS // 8), **chosen}))

    records = contributions.records(conversions, caps)
    keys = windows.of_conversions(records.users, records.days, terms.window)
    sent = yield from intersection.advertiser(keys, arms, _padding(terms, caps))
    amounts = [*contributions.by_key(keys, records.amounts), [0, 0, 0, 0]]  # the last is for the dummies, at -1
    zero, width = public.raw_encrypt(0), keys.shape[1]
    key = PublicKey(public.n, zero, FactoredRandomizer(zero, secret.p, secret.q))
    for start in range(0, len(sent), BATCH):
        rows = ([amounts[at] for at in row] for row in sent[start : start + BATCH].tolist())
        yield Send(PUBLISHER, _message("sum.amounts", [key.encrypt(packing.pack(row)) for row in rows]))

    sums = [
        secret.raw_decrypt(int(each)) for each in _ciphertexts((yield Receive(PUBLISHER, "sum.sums")), arms * width)
    ]
    theirs = [packing.unpack(sums[arm * width : (arm + 1) * width]) for arm in range(arms)]
    totals = (np.array(theirs, object) + np.array(_noise(terms, caps, arms), object)).astype(float)
    yield Send(PUBLISHER, Message("sum.totals", {"totals": totals}))
    return Sums(totals, caps, _padding(terms, caps).least_before(len(sent), arms))


def _caps_in(opening: Message, terms: Terms) -> Caps:
    """The publisher's noise rests on the caps, so those that the terms leave open must be among the choices."""

    def chosen(name: str, caps: Sequence[int]) -> int:
        if (cap := opening.integer(name, 0, 2**62)) not in caps:
            raise opening.malformed(name, "a cap that the terms allow")
        return cap

    return Caps(
        chosen("conversions", CONVERSION_CAPS) if "conversion cap" in terms.shares else terms.max_conversions,
        chosen("cents", (0, *VALUE_CAPS)) if "value cap" in terms.shares else terms.max_cents,
    )


def _padding(terms: Terms, caps: Caps) -> Padding:
    return Padding(terms.scale("matches", caps.conversions), caps.conversions or 0)


def _noise(terms: Terms, caps: Caps, arms: int) -> list[tuple[int, ...]]:
    return list(zip(*(noise.laplace(scale, arms) for scale in scales(terms, caps)), strict=True))


def _message(kind: str, ciphertexts: Sequence[mpz]) -> Message:
    return Message(kind, {"ciphertexts": b"".join(int(each).to_bytes(CIPHERTEXT_BYTES) for each in ciphertexts)})


def _ciphertexts(message: Message, count: int) -> list[mpz]:
    joined = message.blob("ciphertexts", count * CIPHERTEXT_BYTES)
    starts = range(0, len(joined), CIPHERTEXT_BYTES)
    return [mpz(int.from_bytes(joined[start : start + CIPHERTEXT_BYTES])) for start in starts]
