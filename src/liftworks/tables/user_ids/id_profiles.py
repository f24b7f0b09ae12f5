"""How each ad platform writes an id before hashing it, and which kind of id a list holds."""

import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Literal, get_args

from liftworks.errors import InputError
from liftworks.id_options import Profile
from liftworks.tables.digest import decode_hash
from liftworks.tables.sheets.sheet import NULL_WORDS
from liftworks.tables.user_ids import phones

PROFILES: tuple[Profile, ...] = get_args(Profile)

# The last two are for lists whose header does not tell: `digits` are numeric ids or phone numbers without a plus,
# and a list of hashes, a mixed list or an empty one is `unknown`.
Kind = Literal["id", "email", "phone", "digits", "unknown"]
KINDS: tuple[Kind, ...] = get_args(Kind)

GMAIL = {"auto": (), "google": ("gmail.com", "googlemail.com"), "uid2": ("gmail.com",), "meta": ()}
_ADDRESS = re.compile(r"[^@\s<>,;:]+@[^@\s<>,;.]+(?:\.[^@\s<>,;.]+)+")
_WRAPPED = re.compile(r"mailto:(.*)|[^<>]*<(.*)>")
_MIN_HASH = 44  # characters, in Base64
_STRAY = 0.1  # a smaller share of a list is taken for slips

# What stands where there is no id, as written or as hashed by someone who did not drop it first. The zeros are the
# advertising id of every phone whose owner has opted out.
_PLACEHOLDERS = {"", "NaN", "NaT", "undefined", "00000000-0000-0000-0000-000000000000", *NULL_WORDS - {"na"}}
BLANK_HASHES = frozenset(
    sha256(spelling.encode()).digest() for word in _PLACEHOLDERS for spelling in (word, word.upper(), word.title())
)
INVALID_HASH = sha256(b"liftworks: not an id").digest()


def check_profile(profile: str, region: str = "") -> None:
    if profile not in PROFILES:
        raise InputError(f"{profile!r} is not an id profile. Choose from {', '.join(PROFILES)}.")
    phones.check_region(region)


def hasher(profile: Profile, kind: Kind, region: str = "") -> Callable[[str], bytes]:
    """A function from a trimmed cell to the SHA-256 of its normal form, or to INVALID_HASH.

    A cell that is a hash already is only decoded, so a list and its hashed twin agree.
    """
    normalise = normaliser(profile, kind, region)

    def hashed(text: str) -> bytes:
        if len(text) >= _MIN_HASH and (given := decode_hash(text)):
            return given
        if (normal := normalise(text)) is not None:
            return sha256(normal.encode()).digest()
        as_written = sha256(text.encode()).digest()
        # Base64 without its padding looks like any other token, so it counts as a hash only where it is no id.
        return as_written if as_written in BLANK_HASHES else decode_hash(f"{text}=") or INVALID_HASH

    return hashed


def normaliser(profile: Profile, kind: Kind, region: str = "") -> Callable[[str], str | None]:
    """A function from a trimmed cell to the text that the platform hashes, or to None if it is invalid."""
    if profile == "raw":
        return str
    gmail = GMAIL[profile]

    def email(text: str) -> str | None:
        address = text.lower()
        if not _ADDRESS.fullmatch(address):
            wrapped = _WRAPPED.fullmatch(address)
            return email((wrapped[1] or wrapped[2] or "").strip()) if wrapped and len(text) < 400 else None
        if not address.endswith(gmail):
            return address
        name, _, domain = address.partition("@")
        if domain in gmail:
            name = name.partition("+")[0].replace(".", "")
        return f"{name}@{domain}" if name else None

    def phone(text: str) -> str | None:
        number = phones.e164(text, region)
        return number[1:] if number and profile == "meta" else number

    # An address or an international number speaks for itself, so it reads alike in a list of any kind.
    def normalise(text: str) -> str | None:
        as_written = text if profile == "auto" and kind not in ("email", "phone") else None  # ids hold any sign
        if "@" in text:
            return email(text) or as_written
        if kind == "phone" or (text.startswith("+") and phones.is_number(text)):
            return phone(text) or as_written
        return None if kind == "email" else text

    return normalise


def kind_of(sample: Sequence[str], profile: Profile, region: str = "") -> Kind:
    """The kind that most of these trimmed cells have."""
    plain = [text for text in sample if not decode_hash(text) and sha256(text.encode()).digest() not in BLANK_HASHES]
    if not plain or len(plain) < _STRAY * len(sample):
        return "unknown"

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(text)) for text in plain) / len(plain)

    addresses = share(lambda text: "@" in text)
    marked = share(lambda text: text.startswith(("+", "(")) and phones.is_number(text))
    if addresses >= 0.5:
        return "email"
    if marked >= 0.5:
        return "phone"
    if share(phones.is_number) < 0.5:
        return "unknown" if addresses + marked >= _STRAY else "id"
    if profile in ("auto", "raw"):
        return "digits"
    if share(lambda text: phones.is_assigned(phones.e164(text, region))) >= 0.5:
        return "phone"
    # Under the other profiles a phone number gains a plus, so these could never equal one.
    return "digits" if profile == "meta" and share(str.isdigit) >= 0.5 else "id"


def shared_kind(one: str, other: str) -> Kind | None:
    """The kind of the ids that lists of these two kinds can have in common, or None if they can have none."""
    for vague, exact in ((one, other), (other, one)):
        if vague in (exact, "unknown") or (vague == "digits" and exact in ("id", "phone")):
            return next((kind for kind in KINDS if kind == exact), None)
    return None
