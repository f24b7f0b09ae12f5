"""The errors that users are expected to meet."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the value and the remedy; commands exit 2 on it."""


class PeerError(RuntimeError):
    """Another party is absent, gone, silent, or not following the protocol. Commands exit 1 on it."""


class SharedError(InputError):
    """Why a job between parties cannot run, in words that hold no data, and that the peer is told too."""


class NotBegunError(InputError):
    """The log ends before the trial that it was given for."""
