"""The shape of a match. It follows from the two set sizes alone, and so does the length of every message."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liftworks.errors import InputError
from liftworks.privacy.aes import random_digests
from liftworks.privacy.psi.idset import IdSet, bucket_count
from liftworks.tables.digest import Digests

SECURITY_BITS = 40  # each way in which a run can go wrong by chance has a probability under 2**-40
BUCKET_IDS = 40_000  # larger buckets need less padding, and smaller ones stay in the cache


@dataclass(frozen=True)
class PsiParameters:
    """Both sides split their ids into the same buckets, and pad each of theirs to one size with random digests."""

    publisher_ids: int
    advertiser_ids: int

    @cached_property
    def buckets(self) -> int:
        """None are needed if a set is empty."""
        sizes = self.publisher_ids, self.advertiser_ids
        return bucket_count(max(sizes), BUCKET_IDS) if min(sizes) else 0

    @cached_property
    def publisher_bucket(self) -> int:
        return padded_size(self.publisher_ids, self.buckets)

    @cached_property
    def advertiser_bucket(self) -> int:
        return padded_size(self.advertiser_ids, self.buckets)

    @cached_property
    def tag_bytes(self) -> int:
        """Enough that no two different ids are likely to share a tag, among all the pairs that are compared."""
        pairs = self.buckets * self.publisher_bucket * self.advertiser_bucket
        return max(8, math.ceil((SECURITY_BITS + pairs.bit_length()) / 8))


def padded_size(ids: int, buckets: int) -> int:
    """A size that no bucket exceeds, by Chernoff's bound on the binomial tail and a union bound over the buckets."""
    if buckets <= 1 or not ids:
        return ids
    chance = 1 / buckets
    needed = SECURITY_BITS * math.log(2) + math.log(buckets)
    for size in range(math.ceil(ids * chance), ids):
        share = size / ids
        divergence = share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
        if ids * divergence >= needed:
            return size
    return ids


def padded_bucket(ids: IdSet, index: int, buckets: int, size: int) -> tuple[Digests, int]:
    """A bucket's ids followed by padding, and how many are ids. Padding costs the same work, so time tells nothing."""
    own = ids.bucket(index, buckets)
    if len(own) > size:
        raise InputError("The ids are spread far less evenly than hashes can be. Check how the list was hashed.")
    return np.concatenate([own, random_digests(size - len(own))]), len(own)
