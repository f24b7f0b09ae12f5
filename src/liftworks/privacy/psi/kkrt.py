"""PSI by extended oblivious transfer (Kolesnikov, Kumaresan, Rosulek and Trieu, 2016): AES does nearly all the work.

In each bucket the publisher places its ids in a cuckoo table. For each bin it knows two random rows, t and t', and
sends u = t ^ t' ^ code(id). The advertiser knows each bit of one of those rows, by its secret choices s, and so
q = t ^ (code(id) & s). The hash of q ^ (code(y) & s) is then the publisher's own hash of t if y is the bin's id, and
otherwise hangs on at least 128 bits of s. The advertiser sends that tag for each of its ids in each of its three bins.

The code is linear, so that the advertiser can check, before it answers, that the rows are code words. Rows that are not
would reveal s, and with s a publisher could test any number of guesses.

Who learns what, if the advertiser follows the protocol, Diffie-Hellman is hard and AES acts as a random permutation:

- The publisher learns which of its ids the advertiser has, and how many ids the advertiser has.
- The advertiser learns how many ids the publisher has, and nothing about the overlap.

Nothing stops a publisher from bringing ids that it has merely guessed. One that alters its code can put a guess in
every bin, and no more.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftworks.privacy.aes import KEY_BYTES, Aes, random_digests
from liftworks.privacy.messages import Message, Value
from liftworks.privacy.psi import bch, consistency, cuckoo, ot, tags
from liftworks.privacy.psi.exchange import (
    Progress,
    agree_on_parameters,
    answer,
    ask,
    no_progress,
    prefetched,
    workers,
)
from liftworks.privacy.psi.idset import IdSet
from liftworks.privacy.psi.parameters import PsiParameters, padded_bucket
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.privacy.spool import Spool
from liftworks.tables.digest import DIGEST, Digests, from_words, locate, words

_KEYS = 4  # one for the code's messages, two for the bins, and one for the hash

Keep = Callable[[str, bytes], object]  # is given, by name, the parts that `rematch` needs; from any thread


class _Table(NamedTuple):
    """What the publisher keeps of a bucket until the answer comes."""

    bucket: int
    ids: Digests
    ways: NDArray[np.intp]
    tags: Digests
    pads: Digests


@dataclass(frozen=True)
class Hashes:
    """The public functions of one run, drawn afresh so that no list can be unlucky twice."""

    keys: bytes
    bins: int

    @property
    def height(self) -> int:
        return self.bins + consistency.MASK_ROWS

    def messages(self, digests: Digests) -> NDArray[np.uint64]:
        """What is encoded for each id."""
        return self._aes(0).encrypt(words(digests))

    def choices(self, digests: Digests) -> NDArray[np.intp]:
        first, second = (self._aes(1 + key).encrypt(words(digests)) for key in range(2))
        return cuckoo.candidates(np.stack([first[:, 0], first[:, 1], second[:, 0]]), self.bins)

    def outputs(self, bucket: int, bins: NDArray[np.intp], rows: ot.Matrix) -> tuple[Digests, Digests]:
        """Two independent hashes of each row in its bin, as a tag and a pad.

        The blocks are chained through x -> AES(x) ^ x. Hashing them apart would let each one's share of s be guessed
        apart.
        """
        aes = self._aes(_KEYS - 1)

        def mixed(blocks: NDArray[np.uint64]) -> NDArray[np.uint64]:
            result = aes.encrypt(blocks)
            result ^= blocks
            return result

        state = mixed(np.stack([bins, np.full_like(bins, bucket)], axis=1).astype("<u8"))
        for block in rows:
            state ^= block
            state = mixed(state)
        return from_words(mixed(state)), from_words(mixed(~state))

    def evaluated(
        self, bucket: int, digests: Digests, rows: ot.Matrix, choices: NDArray[np.uint64]
    ) -> Iterator[tuple[Digests, Digests]]:
        """The advertiser's `outputs` for each id, a way at a time, from its rows of a bucket."""
        masked = bch.encode_rows(self.messages(digests), choices.reshape(-1))
        codes = np.stack([words(block) for block in masked.view(DIGEST).T])
        for bins in self.choices(digests):
            own_rows = rows.take(bins, axis=1)
            own_rows ^= codes
            yield self.outputs(bucket, bins, own_rows)

    def _aes(self, key: int) -> Aes:
        return Aes(self.keys[key * KEY_BYTES : (key + 1) * KEY_BYTES])


def publisher(
    ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None, keep: Keep | None = None
) -> Role[Spool]:
    matched, _ = yield from find(ids, progress, peer_size, labelled=False, keep=keep)
    return matched


def advertiser(
    ids: IdSet, progress: Progress = no_progress, peer_size: int | None = None, keep: Keep | None = None
) -> Role[None]:
    yield from offer(ids, progress, peer_size, label=None, keep=keep)


def table_bins(plan: PsiParameters) -> int:
    return cuckoo.table_size(plan.publisher_bucket, plan.buckets, ot.ROW_STEP) if plan.buckets else 0


def find(
    ids: IdSet, progress: Progress, peer_size: int | None, labelled: bool, keep: Keep | None = None
) -> Role[tuple[Spool, Spool]]:
    """The publisher's role. Returns the matched ids and, if the advertiser attaches labels, theirs."""
    plan = yield from agree_on_parameters("kkrt", PUBLISHER, len(ids), peer_size)
    matched, labels = Spool(ids.scratch), Spool(ids.scratch)
    if not plan.buckets:
        progress(1.0)
        return matched, labels
    hashes = Hashes(secrets.token_bytes(_KEYS * KEY_BYTES), table_bins(plan))
    yield Send(ADVERTISER, Message("kkrt.hashes", {"keys": hashes.keys}))
    zeros, ones = yield from ot.offer_seeds(ADVERTISER)

    def question(bucket: int, first: NDArray[np.uint64], second: NDArray[np.uint64]) -> tuple[Message, _Table]:
        own, real = padded_bucket(ids, bucket, plan.buckets, plan.publisher_bucket)
        bins = cuckoo.place(hashes.choices(own), hashes.bins)
        table = random_digests(hashes.height).copy()  # the rows past the bins mask the proof
        table[bins] = own
        messages = ot.to_columns(hashes.messages(table))
        corrections = first ^ second ^ bch.encode_columns(messages)
        proof = consistency.prove(corrections, first, messages)
        rows = ot.to_rows(first)
        own_tags, pads = hashes.outputs(bucket, bins, rows.take(bins, axis=1))
        if keep:
            keep(str(bucket), pads.tobytes())
        ways = bins[:real] // (hashes.bins // cuckoo.WAYS)
        kept = _Table(bucket, own[:real], ways, tags.cut(own_tags, plan.tag_bytes), pads)
        return Message("kkrt.corrections", {"columns": corrections, "proof": proof}), kept

    def on_reply(table: _Table, reply: Message) -> None:
        shape = cuckoo.WAYS, plan.advertiser_bucket
        offered = reply.array("tags", np.uint8, *shape, plan.tag_bytes)
        sealed = reply.array("labels", np.uint64, *shape, 2) if labelled else None
        for way in range(cuckoo.WAYS):
            here = np.flatnonzero(table.ways == way)
            at = locate(table.tags[here], tags.from_wire(offered[way]))
            here, at = here[at >= 0], at[at >= 0]
            matched.append(table.ids[here])
            if sealed is not None:
                labels.append(from_words(sealed[way, at] ^ words(table.pads[here])))
        progress((table.bucket + 1) / plan.buckets)

    with workers() as pool:
        draws = ((bucket, zeros.draw(hashes.height), ones.draw(hashes.height)) for bucket in range(plan.buckets))
        yield from ask(ADVERTISER, prefetched(pool.submit(question, *drawn) for drawn in draws), "kkrt.tags", on_reply)
    return matched, labels


def offer(
    ids: IdSet,
    progress: Progress,
    peer_size: int | None,
    label: Callable[[Digests], Digests] | None,
    keep: Keep | None = None,
) -> Role[PsiParameters]:
    """The advertiser's role. Each id's `label`, if any, goes along under a pad that only a match can remove."""
    plan = yield from agree_on_parameters("kkrt", ADVERTISER, len(ids), peer_size)
    if not plan.buckets:
        progress(1.0)
        return plan
    hashes = Hashes((yield Receive(PUBLISHER, "kkrt.hashes")).blob("keys", _KEYS * KEY_BYTES), table_bins(plan))
    choices, chosen = yield from ot.choose_seeds(PUBLISHER)
    is_chosen = np.unpackbits(choices.reshape(-1).view(np.uint8), bitorder="little").astype(bool)
    if keep:
        keep("keys", hashes.keys)
        keep("choices", choices.tobytes())

    def reply(bucket: int, columns: NDArray[np.uint64], question: Message) -> Message:
        corrections = question.array("columns", np.uint64, *columns.shape)
        columns[is_chosen] ^= corrections[is_chosen]
        consistency.verify(
            corrections, columns, is_chosen, question.array("proof", np.uint64, consistency.PROOF_ROWS, 2)
        )
        own, _ = padded_bucket(ids, bucket, plan.buckets, plan.advertiser_bucket)
        rows = ot.to_rows(columns)
        if keep:
            keep(str(bucket), rows.tobytes())
        offered, sealed = [], []
        for own_tags, pads in hashes.evaluated(bucket, own, rows, choices):
            wire, positions = tags.to_wire(own_tags, plan.tag_bytes)
            offered.append(wire)
            if label:
                sealed.append((words(label(own)) ^ words(pads))[positions])
        fields: dict[str, Value] = {"tags": np.stack(offered)}
        return Message("kkrt.tags", fields | {"labels": np.stack(sealed)} if label else fields)

    def start(bucket: int, question: Message) -> Future[Message]:
        return pool.submit(reply, bucket, chosen.draw(hashes.height), question)

    with workers() as pool:
        yield from answer(plan.buckets, "kkrt.corrections", start, progress)
    return plan
