"""Jobs between parties on real sockets, each side in its own process."""

import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from jobs.organisations import Organisation, eventually, is_gone, order, toy_parties
from jobs.toy_plans import Echo, Greet, GreetThree

from liftworks.errors import InputError, PeerError
from liftworks.jobs.contracts import agree
from liftworks.jobs.plans import Job
from liftworks.jobs.runtime import handshake, server
from liftworks.jobs.runtime.client import connected, start
from liftworks.jobs.runtime.supervision import Listener
from liftworks.privacy.messages import Message
from liftworks.transport import timeouts, tls
from liftworks.transport.channel import Channel, StoppedError

UNSIGNED = {"id": "0" * 16, "contract": "0" * 64, "step": 1}


@pytest.fixture
def everyone(tmp_path, monkeypatch):
    with ExitStack() as stack:
        news, acme, notary = toy_parties(tmp_path, stack, monkeypatch)
        for plan in (Greet(), Echo()):
            agree(plan, [news.party, acme.party])
        yield news, acme, notary


def test_each_side_runs_in_its_own_process_and_home(everyone):
    (news, acme, _), progress = everyone, []
    listener = Listener(progress=lambda *news: progress.append(news))
    ours = start(news.party, Greet(), ["acme"], options={"seed": 1}, listener=listener).result
    theirs = acme.ending().result
    assert (ours["heard"], theirs["heard"], progress) == (["advertiser"], ["publisher"], [(0.5, "greeting")])
    assert (ours["home"], theirs["home"]) == (str(news.party.home), str(acme.party.home))
    assert (ours["options"], theirs["options"]) == ({"seed": 1}, {})
    assert len({ours["pid"], theirs["pid"], os.getpid()}) == 3
    assert is_gone(ours["pid"])
    assert is_gone(theirs["pid"])
    assert stat.S_IMODE(news.party.identity.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("fate", "error", "told", "logged"),
    [
        ("bad input", PeerError, "acme stopped the job. It cannot use one of its own files", "row 3"),
        ("refuse", InputError, "acme refused the job. The list is too short.$", "short. (/private/list.csv)"),
        ("crash", PeerError, "Its side of the job failed", "KeyError at side.py"),
        ("fail last", PeerError, "Its side of the job failed", "No space left"),
    ],
)
def test_a_side_that_fails_tells_the_other_why_without_its_data(everyone, fate, error, told, logged):
    news, acme, _ = everyone
    order(acme, fate)
    with pytest.raises(error, match=told) as raised:
        start(news.party, Greet(), ["acme"])
    assert not {"/", "@"} & set(str(raised.value))
    acme.ending()
    assert logged in acme.log[-1]
    assert ("jo@example.com" in acme.log[-1]) == (fate == "bad input")


@pytest.mark.parametrize("fate", ["killed", "suspended", "server stopped"])
def test_a_side_that_is_lost_stops_both_and_leaves_nothing_behind(everyone, monkeypatch, fate):
    (news, acme, _), ours = everyone, []
    monkeypatch.setenv(timeouts.VARIABLE, "4")
    order(news, "wait")
    order(acme, "wait")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(start, news.party, Greet(), ["acme"], listener=Listener(ours.append))
        eventually(lambda: running.done() or (ours and "waiting" in acme.log[-1]))
        pids = [int(pid) for line in (acme.log[-1], ours[0]) for pid in line.split()[-2:]]
        if fate == "server stopped":
            acme.server.stop()
        else:
            os.kill(pids[0], signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
        told = {"killed": "side of the job failed", "suspended": "suspended for 4 s", "server stopped": "interrupted"}
        with pytest.raises(PeerError, match=f"The advertiser acme stopped the job. .*{told[fate]}"):
            running.result()
    acme.ending()
    eventually(lambda: all(map(is_gone, pids)))
    assert not [*(news.party.home / "scratch").iterdir(), *(acme.party.home / "scratch").iterdir()]


def test_a_long_lived_job_is_served_amid_bad_and_slow_connections(everyone, tmp_path):
    news, acme, _ = everyone
    stranger = Organisation("news", "publisher", tmp_path / "elsewhere")
    stranger.party.trust(acme.party.card)
    with stranger.socket, pytest.raises(PeerError, match="acme does not trust this party's certificate"):
        handshake.ask_for_catalogue(stranger.party, "acme")
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(acme.address)) for _ in range(server.MAX_UNAUTHENTICATED + 5)
        ]
        idle[-1].sendall(b"GET / HTTP/1.1\r\n\r\n")
        with connected(news.party, Echo(), ["acme"]) as (_, _, links):
            for number in range(50):
                links["advertiser"].send(Message("number", {"n": number}))
                assert links["advertiser"].receive().integer("n", 0, 50) == number
    assert acme.ending().result == {"echoed": 50}


def test_a_server_at_its_limit_says_so(everyone, monkeypatch):
    monkeypatch.setattr(server, "MAX_JOBS", 0)
    with pytest.raises(PeerError, match="which is its limit"):
        start(everyone[0].party, Greet(), ["acme"])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2, "release": "9.0"}, r"handshake differ: the caller has 2 \(liftworks '9.0'\), and the server 1"),
        ({"plan_version": 7}, "versions of greet jobs differ: the caller has 7"),
        ({"kind": "os.system"}, "no job of the kind 'os.system'"),
        ({"job": "[" * 100_000}, "malformed"),
        ({"job": "[]"}, "malformed"),
        ({"job": 3}, "malformed"),
        ({"job": '{"plan": {"ours": "../../key"}}'}, "cannot accept these settings: .ours: String should match"),
        ({"job": '{"plan": {"colour": "red"}}'}, "colour: Extra inputs"),
    ],
)
def test_the_handshake_names_what_it_cannot_accept(everyone, change, complaint):
    news, acme, _ = everyone
    job = Job(**UNSIGNED, plan=Greet(), members=(news.party.card.member, acme.party.card.member))
    with call(news, acme) as channel:
        channel.send(Message(handshake.PROPOSAL, {**handshake.proposal(job).fields, **change}))
        with pytest.raises(StoppedError, match=complaint):
            channel.receive()


@pytest.mark.parametrize(("plan", "complaint"), [(Greet(), "the job does not"), (GreetThree(), "not one that")])
def test_a_trusted_peer_cannot_start_a_job_in_anothers_name(everyone, plan, complaint):
    _, acme, notary = everyone
    job = Job(**UNSIGNED, plan=plan, members=[each.party.card.member for each in everyone[: len(plan.roles())]])
    with call(notary, acme) as channel:
        channel.send(handshake.proposal(job))
        with pytest.raises(StoppedError, match=complaint):
            channel.receive()


def call(caller, called):
    return Channel(tls.connect(*called.address, caller.party.identity, called.party.card.certificate, "it"), "it")
