"""Ed25519 signatures by a party's key. Each says what it is for, so none can pass for another, or for one of TLS."""

import hashlib
import json
from typing import Any, Literal, cast

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from liftworks.jobs.entries import PartyCard
from liftworks.jobs.party import Party

Purpose = Literal["contract", "record"]


def digest(content: Any) -> str:
    """The SHA-256 of JSON, in one spelling."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def signed(party: Party, purpose: Purpose, digest: str) -> str:
    key = cast(Ed25519PrivateKey, load_pem_private_key(party.identity.read_bytes(), password=None))
    return key.sign(_statement(purpose, digest)).hex()


def is_signed(card: PartyCard, purpose: Purpose, digest: str, signature: str) -> bool:
    key = cast(Ed25519PublicKey, x509.load_pem_x509_certificate(card.certificate.encode()).public_key())
    try:
        key.verify(bytes.fromhex(signature), _statement(purpose, digest))
    except (InvalidSignature, ValueError):
        return False
    return True


def _statement(purpose: Purpose, digest: str) -> bytes:
    return f"liftworks {purpose} {digest}".encode()
