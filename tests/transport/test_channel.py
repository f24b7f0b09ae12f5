"""Channels over real TLS on loopback."""

import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from liftworks.errors import InputError, PeerError
from liftworks.privacy.messages import MAX_BYTES, Message
from liftworks.transport import certificates, channel, timeouts, tls
from liftworks.transport.channel import Channel, EndedError, StoppedError


class Identity(NamedTuple):
    file: object
    certificate: str


@pytest.fixture
def identities(tmp_path):
    made = []
    for number in range(3):
        key, certificate = certificates.create("one-name")
        (file := tmp_path / f"{number}.pem").write_text(key + certificate)
        made.append(Identity(file, certificate))
    return made


@pytest.fixture
def listening():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


@pytest.fixture
def answer(listening, identities, pool):
    """Has the second identity answer one call, trusting the first."""
    return lambda: pool.submit(
        lambda: tls.accept(listening.accept()[0], identities[1].file, [identities[0].certificate])[0]
    )


@pytest.fixture
def wires(listening, identities, answer):
    answered = answer()
    ours = tls.connect(*listening.getsockname(), identities[0].file, identities[1].certificate, "the server")
    with ours.socket, answered.result().socket:
        yield ours, answered.result()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv(timeouts.VARIABLE, "2")


def test_both_sides_can_send_far_more_than_a_socket_holds_before_either_receives(wires, pool):
    block = np.arange(2**20, dtype=np.uint64)

    def talk(link):
        for number in range(3):
            link.send(Message("block", {"x": block + number}))
        return [link.receive().array("x", np.uint64, len(block))[-1] - block[-1] for _ in range(3)]

    with Channel(wires[0], "b") as a, Channel(wires[1], "a") as b:
        assert list(pool.map(talk, [a, b])) == [[0, 1, 2]] * 2
        assert a.traffic == pytest.approx(6 * block.nbytes, rel=0.01)


def test_sides_that_overrun_each_others_buffers_fail_and_do_not_hang(wires, pool, impatient, monkeypatch):
    monkeypatch.setattr(channel, "BUFFER_BYTES", 1000)
    monkeypatch.setattr(channel, "LINGER", 0.25)

    def flood(link):
        with link, pytest.raises(PeerError) as raised:  # noqa: PT012
            while True:
                link.send(Message("block", {"x": bytes(2**20)}))
        return str(raised.value)

    assert "more than the other will hold" in "".join(pool.map(flood, [Channel(wire, "x") for wire in wires]))


def test_the_network_sees_no_plain_text(wires):
    assert b"secret" not in wires[0].seal(b"secret" * 100)


def test_a_busy_peer_is_waited_for(wires, pool, impatient):
    with Channel(wires[0], "b") as a, Channel(wires[1], "a") as b:
        waiting = pool.submit(a.receive)
        time.sleep(3)
        b.send(Message("late"))
        assert waiting.result().kind == "late"


@pytest.mark.parametrize("waiting_to", ["receive", "send"])
def test_a_silent_peer_is_given_up(wires, impatient, monkeypatch, waiting_to):
    monkeypatch.setattr(channel, "LINGER", 0.25)
    with Channel(wires[0], "the peer") as link, pytest.raises(PeerError, match="The peer has been silent for 2 s"):
        link.receive() if waiting_to == "receive" else link.send(Message("large", {"x": bytes(60 << 20)}))


def test_a_peer_that_vanishes_is_noticed(wires):
    wires[1].socket.close()
    with Channel(wires[0], "the peer") as link, pytest.raises(PeerError, match="connection to the peer was lost"):
        link.receive()


def test_messages_sent_before_a_peer_finishes_still_arrive(wires):
    with Channel(wires[0], "b") as a:
        with Channel(wires[1], "a") as b:
            b.send(Message("last"))
        assert a.receive().kind == "last"
        with pytest.raises(EndedError):
            a.receive()


def test_a_peers_reason_reaches_a_sender_and_cannot_drive_its_terminal(wires, pool):
    with Channel(wires[0], "b") as a:
        pool.submit(Channel(wires[1], "a").stop, "No\x1b[2J\nway.", refused=True)
        with pytest.raises(StoppedError, match=r"^B refused the job. No \[2J way.$"):  # noqa: PT012
            while True:
                a.send(Message("block", {"x": bytes(2**20)}))


@pytest.mark.parametrize(
    ("plain", "complaint"),
    [(struct.pack("<I", MAX_BYTES + 1), "oversized message"), (b"\x03\0\0\0\x01\x09x", "malformed message")],
)
def test_a_bad_frame_ends_the_channel(wires, plain, complaint):
    wires[1].socket.sendall(wires[1].seal(plain))
    with Channel(wires[0], "b") as link, pytest.raises(PeerError, match=complaint), wires[1].socket:
        link.receive()


def test_a_changed_record_ends_the_channel(wires):
    record = bytearray(wires[1].seal(b"\0" * 40))
    record[20] ^= 1
    wires[1].socket.sendall(record)
    with Channel(wires[0], "b") as link, pytest.raises(PeerError, match="damaged"), wires[1].socket:
        link.receive()


def test_a_caller_with_another_certificate_is_turned_away_and_told(listening, identities, answer):
    answered = answer()
    wire = tls.connect(*listening.getsockname(), identities[2].file, identities[1].certificate, "the server")
    with Channel(wire, "the server") as link, pytest.raises(PeerError, match="does not trust this party"):
        link.receive()
    assert "certificate is not trusted" in str(answered.exception())


def test_a_server_with_another_certificate_is_not_spoken_to(listening, identities, answer):
    answered = answer()
    with pytest.raises(PeerError, match=r"the server at 127.0.0.1:\d+: its certificate is not trusted"):
        tls.connect(*listening.getsockname(), identities[0].file, identities[2].certificate, "the server")
    assert "does not trust this party" in str(answered.exception())


@pytest.mark.parametrize("caller", ["plain text", "TLS 1.2", "no certificate"])
def test_nothing_less_than_mutual_tls_1_3_is_accepted(listening, identities, answer, caller):
    answered, context = answer(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(listening.getsockname()) as connection:
        if caller == "plain text":
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        else:
            if caller == "TLS 1.2":
                context.load_cert_chain(identities[0].file)
                context.maximum_version = ssl.TLSVersion.TLSv1_2
            with pytest.raises(ssl.SSLError), context.wrap_socket(connection) as secured:
                secured.recv(1)
        assert "does not speak mutual TLS 1.3" in str(answered.exception())


def test_an_absent_server_is_named(closed_port, identities, impatient):
    with pytest.raises(PeerError, match=rf"Cannot reach the server at 127.0.0.1:{closed_port} within 2 s"):
        tls.connect("127.0.0.1", closed_port, identities[0].file, identities[1].certificate, "the server")


def test_a_server_that_never_answers_is_given_up(listening, identities, impatient):
    with pytest.raises(PeerError, match="did not complete the TLS handshake within 2 s"):
        tls.connect(*listening.getsockname(), identities[0].file, identities[1].certificate, "the server")


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_an_unusable_timeout_is_refused(monkeypatch, value):
    monkeypatch.setenv(timeouts.VARIABLE, value)
    with pytest.raises(InputError, match=f"LIFTWORKS_PEER_TIMEOUT is '{value}'"):
        timeouts.idle_timeout()
