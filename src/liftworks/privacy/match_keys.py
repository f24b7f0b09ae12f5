"""Match keys: users' digests, sealed so that a log without ids can still be matched by the home that wrote it.

Without the home's secret a key shows only which rows are of one user. With it, one can test guesses of the id.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from numpy.typing import NDArray

from liftworks.errors import InputError
from liftworks.privacy import home_secrets
from liftworks.tables.ids import DIGEST, KINDS, PROFILES, Digests, Kind, Profile, shared_kind

KEY_FILE = "match.key"
PREFIX = "mk1_"  # the format's version. It also keeps a spreadsheet from taking a key for a number or a formula

# Sealed after the digest, as initials, so that all keys have one length.
_PROFILES = {profile[0]: profile for profile in PROFILES}
_KINDS = {kind[0]: kind for kind in KINDS}


class Opened(NamedTuple):
    """A digest for each key, and how the ids were read. The digests of keys that are not `valid` mean nothing."""

    digests: Digests
    valid: NDArray[np.bool_]
    profile: Profile
    region: str
    kind: Kind


class MatchKeys:
    """The home's secret is made by the first `seal`, and never by `open`."""

    def __init__(self, home: Path) -> None:
        self._file = home / KEY_FILE

    def seal(self, digest: bytes, profile: Profile, region: str, kind: Kind) -> str:
        return PREFIX + self._sealer.encrypt(digest + f"{profile[0]}{kind[0]}{region:2}".encode(), None).hex()

    def open(self, keys: Sequence[str | None]) -> Opened:
        """A missing key is not `valid`. Where all are, the ids count as of unknown kind, read by the defaults."""
        plain = self._unsealed([key for key in dict.fromkeys(keys) if key])
        size = DIGEST.itemsize
        digests = np.frombuffer(bytearray().join(plain[key][:size] if key else bytes(size) for key in keys), DIGEST)
        readings = {each[size:].decode() for each in plain.values()}
        profile, region = _one_setting({(_PROFILES[each[0]], each[2:].strip()) for each in readings})
        kind = _common_kind({_KINDS[each[1]] for each in readings})
        return Opened(digests, np.fromiter(map(bool, keys), np.bool_, len(keys)), profile, region, kind)

    @cached_property
    def _sealer(self) -> AESSIV:
        return AESSIV(home_secrets.read_or_make(self._file))

    def _unsealed(self, keys: Sequence[str]) -> dict[str, bytes]:
        if not keys:
            return {}
        remedy = f"Run this with the LIFTWORKS_HOME of the app that served the ads, or copy its {KEY_FILE} here."
        if not self._file.exists():
            raise InputError(f"The match keys are from another home, since there is no {self._file}. {remedy}")
        cipher = AESSIV(home_secrets.read(self._file))
        plain = {key: opened for key in keys if (opened := _decrypted(cipher, key))}
        if not plain:
            raise InputError(
                f"No match key opens with {self._file}: they are from another home, or damaged. "
                "Export the log again, and run this with the LIFTWORKS_HOME of the app that served the ads."
            )
        if len(plain) < len(keys):
            raise InputError(
                f"Of {len(keys):,} match keys, {len(keys) - len(plain):,} cannot be opened: they are damaged, or from "
                "another home. Export the log again, and leave its column match_key as it is."
            )
        return plain


def _decrypted(cipher: AESSIV, key: str) -> bytes | None:
    spelt = key.strip().lower()
    try:
        return cipher.decrypt(bytes.fromhex(spelt.removeprefix(PREFIX)), None) if spelt.startswith(PREFIX) else None
    except (InvalidTag, ValueError):
        return None


def _one_setting(settings: set[tuple[Profile, str]]) -> tuple[Profile, str]:
    if len(settings) > 1:
        named = "; ".join(f"--ids {ids}" + f" --region {region}" * bool(region) for ids, region in sorted(settings))
        raise InputError(
            f"The ads were served with ids read in several ways ({named}), and a match takes one. "
            "Measure one advertiser's clicks, from days on which that setting did not change."
        )
    return next(iter(settings), ("auto", ""))


def _common_kind(kinds: set[Kind]) -> Kind:
    """Ids of kinds that exclude each other make a mixed list, which is `unknown`."""
    common: Kind | None = "unknown"
    for kind in kinds:
        common = common and shared_kind(common, kind)
    return common or "unknown"
