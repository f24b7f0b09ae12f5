"""Messages to one peer and back, with every way of losing that peer turned into a PeerError.

One thread always reads, so two parties can send at once. Another sends heartbeats, so a peer may compute for as long
as it likes, while one that has frozen or been cut off is noticed.
"""

import socket
import ssl
import threading
from collections import deque
from contextlib import suppress
from typing import Self

from liftworks.errors import PeerError
from liftworks.privacy.messages import Message
from liftworks.transport import timeouts
from liftworks.transport.encoding import decode, encode
from liftworks.transport.wire import Wire

BUFFER_BYTES = 128 << 20  # of unread messages
LINGER = 2  # seconds for last words

_HEARTBEAT, _END, _STOP = "channel.beat", "channel.end", "channel.stop"
_OVERHEAD = 256  # bytes that Python spends on a message, and on each field
_REASON_LENGTH = 1500


class EndedError(PeerError):
    """The peer has finished in good order, and will send nothing more."""


class StoppedError(PeerError):
    """The peer gave up and said why. `refused` means that the cause lies in what it was asked to do."""

    def __init__(self, text: str, refused: bool) -> None:
        super().__init__(text)
        self.refused = refused


class Channel:
    """A `privacy.roles.Link`. `peer` names the other end in errors, such as "the advertiser acme"."""

    def __init__(self, wire: Wire, peer: str, *, heartbeats: bool = True) -> None:
        self.peer, self._wire = peer, wire
        self._heartbeats, self._patience = heartbeats, timeouts.idle_timeout()
        self._inbox: deque[tuple[Message, int]] = deque()
        self._buffered = 0
        self._failure: PeerError | None = None
        self._changed, self._writing, self._closed = threading.Condition(), threading.Lock(), threading.Event()
        self.peer_ended = False
        self._reader = threading.Thread(target=self._listen, daemon=True)
        self._reader.start()
        if heartbeats:
            threading.Thread(target=self._heartbeat, daemon=True).start()

    @property
    def traffic(self) -> int:
        """Bytes on the wire so far, both ways."""
        return self._wire.sent + self._wire.received

    def send(self, message: Message) -> None:
        frame = encode(message)
        with self._writing:
            self.check()
            try:
                self._wire.write(frame, self._while_blocked)
                return
            except OSError:
                pass
        with self._changed:  # the peer's last words may say why
            self._changed.wait_for(lambda: self._failure or self.peer_ended, LINGER)
        if not self.peer_ended:
            self._fail(self._lost())
        raise self._failure or self._ended()

    def receive(self, seconds: float | None = None) -> Message:
        """The next message. With `seconds`, even a living peer must send it in that time."""
        if (message := self.poll(seconds)) is None:
            raise PeerError(f"{self._subject} did not answer within {seconds:g} s.")
        return message

    def poll(self, seconds: float | None) -> Message | None:
        """The next message, or None if there is none in that time."""
        with self._changed:
            self._changed.wait_for(lambda: self._inbox or self._failure or self.peer_ended, seconds)
            self.check()
            if self._inbox:
                message, size = self._inbox.popleft()
                self._buffered -= size
                self._changed.notify_all()
                return message
            if self.peer_ended:
                raise self._ended()
            return None

    def check(self) -> None:
        """Raise PeerError if the peer is lost."""
        if self._failure:
            raise self._failure

    def end(self) -> None:
        """Tell the peer that we have finished. Its messages still arrive."""
        self.send(Message(_END))

    def stop(self, reason: str, refused: bool = False) -> None:
        """Give up and hang up. The peer reads `reason`."""
        self._disconnect(Message(_STOP, {"reason": reason[:_REASON_LENGTH], "refused": refused}))

    def close(self) -> None:
        self._disconnect(Message(_END))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.stop("It met an error of its own.")
        self.close()

    def _disconnect(self, last: Message) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        if self._writing.acquire(timeout=LINGER):
            with suppress(OSError):
                self._wire.write(encode(last), _linger)
            self._writing.release()
        self._fail(PeerError(f"The connection to {self.peer} is closed."))
        self._shut(socket.SHUT_WR)
        self._reader.join(LINGER)  # closing with bytes unread would reset the connection, and lose our last words
        self._shut(socket.SHUT_RDWR)
        self._wire.socket.close()

    def _listen(self) -> None:
        try:
            while True:
                frame = self._wire.read(self._while_silent)
                self._take(decode(frame), len(frame))
        except PeerError as error:
            self._fail(error)
        except ssl.SSLError as error:
            self._fail(self._tls_failure(error))
        except (OSError, EOFError):
            if not self.peer_ended:
                self._fail(self._lost())
        self._discard_the_rest()

    def _take(self, message: Message, size: int) -> None:
        if message.kind == _STOP:
            reason = "".join(c if c.isprintable() else " " for c in message.text("reason")[:_REASON_LENGTH])
            refused = message.flag("refused")
            raise StoppedError(f"{self._subject} {'refused' if refused else 'stopped'} the job. {reason}", refused)
        with self._changed:
            if message.kind == _END:
                self.peer_ended = True
            elif message.kind != _HEARTBEAT:
                self._changed.wait_for(lambda: self._buffered < BUFFER_BYTES or self._failure)
                self.check()
                size += _OVERHEAD * (1 + len(message.fields))
                self._inbox.append((message, size))
                self._buffered += size
            self._changed.notify_all()

    def _discard_the_rest(self) -> None:
        while True:
            try:
                if not self._wire.socket.recv(1 << 16):
                    break
            except TimeoutError:
                continue
            except OSError:
                break
        self._shut(socket.SHUT_WR)

    def _heartbeat(self) -> None:
        with suppress(PeerError):
            while not self._closed.wait(min(1, self._patience / 5)):
                self.send(Message(_HEARTBEAT))

    def _while_silent(self, seconds: float) -> None:
        if self._heartbeats and seconds >= self._patience:
            raise PeerError(f"{self._subject} has been silent for {seconds:.0f} s. It is frozen, or cut off.")

    def _while_blocked(self, seconds: float) -> None:
        if self._buffered >= BUFFER_BYTES and seconds >= self._patience:
            self._fail(PeerError(f"This side and {self.peer} have both sent more than the other will hold unread."))
        self.check()

    def _fail(self, error: PeerError) -> None:
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    def _shut(self, how: int) -> None:
        with suppress(OSError):
            self._wire.socket.shutdown(how)

    def _tls_failure(self, error: ssl.SSLError) -> PeerError:
        # In TLS 1.3 a caller learns only after its handshake that it was turned away.
        if any(alert in (error.reason or "") for alert in ("UNKNOWN_CA", "CERTIFICATE")):
            return PeerError(
                f"{self._subject} does not trust this party's certificate. "
                "Send it the output of `liftworks party card`, for `liftworks party trust`."
            )
        return PeerError(f"The TLS stream from {self.peer} is damaged.")

    def _lost(self) -> PeerError:
        return PeerError(f"The connection to {self.peer} was lost. Its process has ended, or the network has failed.")

    def _ended(self) -> EndedError:
        return EndedError(f"{self._subject} finished while more was expected of it.")

    @property
    def _subject(self) -> str:
        return self.peer[:1].upper() + self.peer[1:]


def _linger(seconds: float) -> None:
    if seconds >= LINGER:
        raise TimeoutError
