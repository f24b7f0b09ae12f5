"""What a training will cost, said before it starts."""

from liftworks.models.feddnn.config import SharedConfig
from liftworks.privacy.encryption import estimate

NETWORK_SECONDS = 2.5e-4  # a row an epoch, for both parties' networks in the paper's shapes


def describe_cost(terms: SharedConfig, width: int, rows: int, validation_users: int, epochs: float) -> str:
    training, validation = (
        estimate(terms.encryption, count, terms.batch_size, width, width) for count in (rows, validation_users)
    )
    epoch = training.training.seconds + validation.prediction.seconds + NETWORK_SECONDS * rows
    seconds = training.opening.seconds + epochs * epoch
    traffic = training.opening.bytes + epochs * (training.training.bytes + validation.prediction.bytes)
    return (
        f"Expected with --encryption {terms.encryption}, unless training stops early: about {_duration(seconds)} of "
        f"CPU time, both parties counted, and {_size(traffic)} of traffic."
    )


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):,.0f} MB"
