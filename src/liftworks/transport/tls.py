"""TLS 1.3 between pinned certificates. There is no other way to connect, and no setting that turns it off."""

import socket
import ssl
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from liftworks.errors import InputError, PeerError
from liftworks.transport import certificates, timeouts
from liftworks.transport.wire import Wire

_RECORD = 16384  # the most plain bytes in one TLS record


class TlsWire(Wire):
    """TLS runs on buffers, under a lock, because one OpenSSL socket cannot be read and written by two threads."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, server: bool) -> None:
        super().__init__(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming, self._outgoing, self._lock = ssl.MemoryBIO(), ssl.MemoryBIO(), threading.Lock()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=server)

    def handshake(self, deadline: float) -> str:
        """Returns the fingerprint of the peer's certificate."""
        while True:
            try:
                self._tls.do_handshake()
                return certificates.fingerprint(self._tls.getpeercert(binary_form=True) or b"")
            except ssl.SSLWantReadError:
                pass
            finally:
                if self._outgoing.pending:  # after a failure, the alert that says why
                    self.socket.sendall(self._outgoing.read())
            if time.monotonic() > deadline:
                raise TimeoutError
            with suppress(TimeoutError):
                if not (received := self.socket.recv(_RECORD)):
                    raise ConnectionResetError
                self._incoming.write(received)

    def seal(self, data: bytes | memoryview) -> bytes:
        with self._lock:
            self._tls.write(data)
            return self._outgoing.read()

    def unseal(self, data: bytes) -> bytes:
        records = []
        with self._lock, suppress(ssl.SSLWantReadError):
            self._incoming.write(data)
            while record := self._tls.read(_RECORD):
                records.append(record)
        return b"".join(records)


def connect(host: str, port: int, identity: Path, pinned: str, peer: str) -> TlsWire:
    """Call the holder of the certificate `pinned`. `identity` holds our key and certificate; `peer` is for messages."""
    context, seconds = _context(ssl.PROTOCOL_TLS_CLIENT, identity, [pinned]), timeouts.connect_timeout()
    deadline, where = time.monotonic() + seconds, f"{peer} at {host}:{port}"
    wire = TlsWire(_open_socket(host, port, seconds, where), context, server=False)
    try:
        if wire.handshake(deadline) != certificates.fingerprint(pinned):
            raise ssl.SSLCertVerificationError
    except OSError as error:
        wire.socket.close()
        raise PeerError(f"Cannot connect to {where}: {_explain(error)}") from None
    return wire


def accept(connection: socket.socket, identity: Path, pinned: Collection[str]) -> tuple[TlsWire, str]:
    """Answer a caller who must hold one of the `pinned` certificates, and return that one's fingerprint too."""
    try:
        wire = TlsWire(connection, _context(ssl.PROTOCOL_TLS_SERVER, identity, pinned), server=True)
        found = wire.handshake(time.monotonic() + timeouts.connect_timeout())
        if found not in map(certificates.fingerprint, pinned):
            raise ssl.SSLCertVerificationError
    except OSError as error:
        _drain_and_close(connection)
        raise PeerError(_explain(error)) from None
    return wire, found


def _context(side: int, identity: Path, pinned: Collection[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # the certificate itself is pinned, wherever its holder lives
    context.verify_mode = ssl.CERT_REQUIRED
    if side == ssl.PROTOCOL_TLS_SERVER:
        context.num_tickets = 0  # every connection proves its identity anew
    try:
        context.load_cert_chain(identity)
    except OSError:
        raise InputError(f"Cannot use the party's key in {identity}. Restore that file from a backup.") from None
    if pinned:
        context.load_verify_locations(cadata="".join(pinned))
    return context


def _open_socket(host: str, port: int, seconds: float, where: str) -> socket.socket:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return socket.create_connection((host, port), timeout=max(deadline - time.monotonic(), 0.1))
        except OSError as error:
            if time.monotonic() > deadline:
                raise PeerError(
                    f"Cannot reach {where} within {seconds:.0f} s: {error.strerror or 'no answer'}. "
                    "Check the address, and that `liftworks party serve` is running there."
                ) from None
            time.sleep(0.2)  # it may be starting


def _drain_and_close(connection: socket.socket) -> None:
    """Closing with bytes unread would reset the connection, and the caller would lose our alert."""
    deadline = time.monotonic() + 1
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        while time.monotonic() < deadline and connection.recv(_RECORD):
            pass


def _explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        if "expired" in (cause := getattr(error, "verify_message", "")) or "not yet valid" in cause:
            return "its certificate has expired or is not yet valid. Check both machines' clocks."
        return "its certificate is not trusted. If it should be, get its card and run `liftworks party trust`."
    if isinstance(error, TimeoutError):
        return f"it did not complete the TLS handshake within {timeouts.connect_timeout():.0f} s."
    if isinstance(error, ssl.SSLError):
        if "UNKNOWN_CA" in (reason := error.reason or "unknown error"):
            return "it does not trust this party's certificate."
        return f"it does not speak mutual TLS 1.3 ({reason.lower().replace('_', ' ')})."
    return "it hung up during the TLS handshake."
