"""What each protocol would cost, and which of them `auto` picks."""

from collections.abc import Mapping
from typing import NamedTuple

from liftworks.errors import InputError
from liftworks.privacy.psi import consistency, cuckoo, ecdh, kkrt, ot, ristretto
from liftworks.privacy.psi.exchange import WINDOW
from liftworks.privacy.psi.exchange import cores as own_cores
from liftworks.privacy.psi.parameters import PsiParameters
from liftworks.tables.digest import DIGEST

TWO_PARTY = ("ecdh", "kkrt")
DEFAULT_MEGABITS = 1000.0

# CPU seconds on a server core, with TLS, as `benchmarks/audiences.py` shows them.
_HASH_TO_POINT, _MULTIPLY = 40e-6, 95e-6
_BASE_TRANSFERS = 0.25
_KKRT_BIN, _KKRT_ID = 1.5e-6, 1.2e-6
_MATCHER_ID = 0.5e-6
_FILTER_BYTES = 4  # for each matched id
_PROCESS_BYTES = 280e6  # Python, its libraries, and the piece of a list that is being read


class ProtocolCost(NamedTuple):
    """Of matching two lists that have been read. `memory_bytes` is the peak of the party that needs most."""

    seconds: float
    traffic_bytes: int
    memory_bytes: int


def estimate(
    publisher_ids: int, advertiser_ids: int, cores: int | None = None, megabits: float = DEFAULT_MEGABITS
) -> dict[str, ProtocolCost]:
    """Every protocol's cost, with `cores` for both parties together and a link of `megabits` a second."""
    cores = own_cores() if cores is None else cores
    if cores < 1 or not megabits > 0:
        raise InputError(f"An estimate needs cores and bandwidth above 0, and has {cores} and {megabits}.")
    plan = PsiParameters(publisher_ids, advertiser_ids)
    asked, offered = plan.buckets * plan.publisher_bucket, plan.buckets * plan.advertiser_bucket
    bins = plan.buckets * (kkrt.table_bins(plan) + consistency.MASK_ROWS)
    proofs = plan.buckets * consistency.PROOF_ROWS * DIGEST.itemsize
    tags = offered * plan.tag_bytes
    both = publisher_ids + advertiser_ids if plan.buckets else 0
    result = _FILTER_BYTES * min(publisher_ids, advertiser_ids)

    def cost(serial: float, parallel: float, most_cores: int, traffic: int, working: int) -> ProtocolCost:
        computing = serial + parallel / min(cores, most_cores)
        # Messages travel while the next are computed.
        return ProtocolCost(
            max(computing, traffic * 8 / (megabits * 1e6)), traffic, int(_PROCESS_BYTES + working + result)
        )

    return {
        "ecdh": cost(
            0.01,
            asked * (_HASH_TO_POINT + 3 * _MULTIPLY) + offered * (_HASH_TO_POINT + _MULTIPLY),
            min(2 * WINDOW, 1 + max(asked, offered) // ecdh.ROUND_IDS),
            2 * ristretto.POINT_BYTES * asked + tags,
            0,
        ),
        "kkrt": cost(
            _BASE_TRANSFERS if bins else 0.01,
            bins * _KKRT_BIN + offered * _KKRT_ID,
            min(WINDOW, max(1, plan.buckets)),
            (bins * ot.WIDTH // 8 + proofs + cuckoo.WAYS * tags + ot.WIDTH * ristretto.POINT_BYTES) if bins else 0,
            3 * WINDOW * max(kkrt.table_bins(plan), plan.advertiser_bucket) * ot.WIDTH // 8,
        ),
        "matcher": cost(0.01, both * _MATCHER_ID, 2, both * DIGEST.itemsize + publisher_ids // 8, 0),
    }


def choose(estimates: Mapping[str, ProtocolCost]) -> str:
    """The faster two-party protocol. `matcher` is never chosen, since only people can decide to trust one."""
    return min(TWO_PARTY, key=lambda name: estimates[name].seconds)
