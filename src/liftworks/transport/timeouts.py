"""How long a party waits for another."""

import os

from liftworks.errors import InputError

VARIABLE = "LIFTWORKS_PEER_TIMEOUT"


def idle_timeout() -> float:
    """Seconds without even a heartbeat, after which a peer counts as gone."""
    given = os.environ.get(VARIABLE, "").strip() or "30"
    try:
        if 1 <= (seconds := float(given)) <= 3600:
            return seconds
    except ValueError:
        pass
    raise InputError(f"{VARIABLE} is {given!r}. Set it to a number of seconds from 1 to 3600, or unset it.")


def connect_timeout() -> float:
    """Seconds in which a peer must be reached, and must have proved who it is."""
    return min(idle_timeout(), 10)
