"""Plaintext packing: one Paillier ciphertext carries the amounts of all of a record's keys, each in its own slot.

The publisher wants only the slot of the key that matched. So it keeps a sum for each slot, and masks those sums so that
the advertiser can read nothing but the total of the wanted slots, with the noise in it.
"""

import secrets
from collections.abc import Sequence
from itertools import accumulate

AMOUNT_BITS = (24, 44, 60, 120)  # of conversions, their squares, cents and their squares, each with a sign
SLOT_BITS = 292  # seven slots fit a key, and a mask is 40 bits longer than what it hides
*_SHIFTS, _BITS = accumulate(AMOUNT_BITS, initial=0)


def pack(rows: Sequence[Sequence[int]]) -> int:
    """A row of amounts for each slot."""
    return _in_slots([_joined(amounts) for amounts in rows])


def masks(noise: Sequence[int], width: int) -> list[int]:
    """What to add to each of an arm's sums. The wanted slots of these add up to the noise."""
    drawn = [[secrets.randbits(SLOT_BITS - 1) for _ in range(width)] for _ in range(width)]
    lacking = _joined(noise) - sum(drawn[slot][slot] for slot in range(width))
    drawn[0][0] = (drawn[0][0] + lacking) % (1 << _BITS) + (drawn[0][0] >> _BITS << _BITS)
    return [_in_slots(slots) for slots in drawn]


def unpack(sums: Sequence[int]) -> list[int]:
    """An arm's amounts, from its masked sums. Noise can be negative, so each is lifted by half its range at first."""
    halves = [1 << bits - 1 for bits in AMOUNT_BITS]
    total = sum(each >> slot * SLOT_BITS for slot, each in enumerate(sums)) + _joined(halves)
    return [(total >> shift) % (2 * half) - half for shift, half in zip(_SHIFTS, halves, strict=True)]


def _joined(amounts: Sequence[int]) -> int:
    return sum(amount << shift for amount, shift in zip(amounts, _SHIFTS, strict=True))


def _in_slots(numbers: Sequence[int]) -> int:
    return sum(number << slot * SLOT_BITS for slot, number in enumerate(numbers))
