"""A party's identity: an Ed25519 key and a self-signed certificate, which its peers pin."""

import hashlib
import secrets
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.x509.oid import NameOID

LIFETIME = timedelta(days=3650)


def create(name: str) -> tuple[str, str]:
    """A new private key and its certificate, both as PEM."""
    key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
    # OpenSSL looks trusted certificates up by subject, so no two may share one.
    subject = x509.Name(
        [x509.NameAttribute(NameOID.COMMON_NAME, name), x509.NameAttribute(NameOID.SERIAL_NUMBER, secrets.token_hex(8))]
    )
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # a peer's clock may be behind
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, algorithm=None)
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()


def checked(certificate: str) -> str:
    """One certificate of our kind, written afresh so that nothing else comes with it. Raises ValueError otherwise."""
    parsed = x509.load_pem_x509_certificate(certificate.encode())
    if not isinstance(parsed.public_key(), Ed25519PublicKey):
        raise ValueError("its key is not Ed25519")
    return parsed.public_bytes(serialization.Encoding.PEM).decode()


def fingerprint(certificate: str | bytes) -> str:
    """The SHA-256 of a certificate given as PEM text or DER bytes."""
    der = ssl.PEM_cert_to_DER_cert(certificate) if isinstance(certificate, str) else certificate
    return hashlib.sha256(der).hexdigest()
