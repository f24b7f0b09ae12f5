"""Length-prefixed frames on a socket, which one thread may read while another writes."""

import socket
import struct
from collections.abc import Callable

from liftworks.errors import PeerError
from liftworks.privacy.messages import MAX_BYTES

POLL_SECONDS = 0.25  # seconds that a socket call blocks before its caller may give up

_LENGTH = struct.Struct("<I")
_CHUNK = 1 << 18

Waiting = Callable[[float], None]  # is told the seconds without progress, and raises to give up


class Wire:
    """In the clear, for the socket pair between a party and its own child. `tls.TlsWire` goes between parties."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(POLL_SECONDS)
        self.socket = connection
        self.sent = self.received = 0
        self._unread = memoryview(b"")
        self._torn = False

    def seal(self, data: bytes | memoryview) -> bytes | memoryview:
        return data

    def unseal(self, data: bytes) -> bytes:
        return data

    def write(self, frame: bytes | bytearray, waiting: Waiting) -> None:
        if self._torn:  # whatever followed half a frame would be read as its other half
            raise BrokenPipeError
        self._torn, body = True, memoryview(frame)
        self._send(_LENGTH.pack(len(body)) + body[:_CHUNK], waiting)
        for start in range(_CHUNK, len(body), _CHUNK):
            self._send(body[start : start + _CHUNK], waiting)
        self._torn = False

    def read(self, waiting: Waiting) -> bytearray:
        """Raises EOFError once the peer has hung up."""
        (length,) = _LENGTH.unpack(self._exactly(_LENGTH.size, waiting))
        if length > MAX_BYTES:
            raise PeerError(f"The peer sent an oversized message: {length:,} bytes, where the limit is {MAX_BYTES:,}.")
        return self._exactly(length, waiting)

    def _send(self, data: bytes | memoryview, waiting: Waiting) -> None:
        unsent, waited = memoryview(self.seal(data)), 0.0
        while unsent:
            try:
                count = self.socket.send(unsent)
            except TimeoutError:
                waiting(waited := waited + POLL_SECONDS)
            else:
                unsent, waited = unsent[count:], 0.0
                self.sent += count

    def _exactly(self, length: int, waiting: Waiting) -> bytearray:
        data, filled = bytearray(length), 0
        while filled < length:
            if not self._unread:
                self._unread = memoryview(self._more(waiting))
            piece, self._unread = self._unread[: length - filled], self._unread[length - filled :]
            memoryview(data)[filled : filled + len(piece)] = piece
            filled += len(piece)
        return data

    def _more(self, waiting: Waiting) -> bytes:
        # Ticks are counted, and the clock is not read, so that our own suspension is never taken for their silence.
        plain, waited = self.unseal(b""), 0.0
        while not plain:
            try:
                if not (data := self.socket.recv(_CHUNK)):
                    raise EOFError
            except TimeoutError as error:
                if error.errno:  # the system has given the connection up
                    raise
                waiting(waited := waited + POLL_SECONDS)
            else:
                self.received += len(data)
                plain = self.unseal(data)
        return plain
