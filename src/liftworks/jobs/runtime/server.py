"""Answers trusted peers. Each connection has a thread and each job a process, so none can hold up another."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from queue import Empty, SimpleQueue
from typing import Any

from liftworks.errors import InputError, PeerError
from liftworks.jobs.authorise import authorise
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, Member, RefusalError
from liftworks.jobs.runtime import kept
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.jobs.runtime.handshake import (
    ACCEPTANCE,
    CATALOGUE,
    Peers,
    catalogue_for,
    connect_remaining_peers,
    peer_channels,
    receive_proposal,
)
from liftworks.jobs.runtime.supervision import Listener, SideResult, supervise
from liftworks.privacy.messages import Message
from liftworks.transport import timeouts, tls
from liftworks.transport.channel import Channel

MAX_JOBS = 8
MAX_UNAUTHENTICATED = 64  # connections that have yet to prove who they are; the oldest makes way for the next
SWEEP_SECONDS = 60  # between searches for kept files that have expired
STOP_SECONDS = 10

log = logging.getLogger("liftworks")

PendingPeers = SimpleQueue[tuple[Member, Channel]]


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0].rstrip(".")
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None


class Server:
    """`say` hears the lines of this party's log, and `ended` how each job ended. Both are called from many threads."""

    def __init__(
        self,
        party: Party,
        listening: socket.socket,
        *,
        say: Callable[[str], object] = log.info,
        ended: Callable[[SideResult | BaseException], object] = lambda ending: None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        timeouts.idle_timeout()  # a bad setting is refused now, and not at each connection
        self._party, self._listening, self._say, self._ended = party, listening, say, ended
        self._options, self._stopping, self._lock = options, threading.Event(), threading.Lock()
        self._strangers: list[socket.socket] = []
        self._jobs: dict[str, PendingPeers] = {}  # by the whole job, so that only those who agree on it meet

    def serve(self) -> None:
        """Block until `stop` or an interrupt, and then stop the running jobs."""
        self._listening.settimeout(0.2)
        next_sweep = time.monotonic()
        try:
            while not self._stopping.is_set():
                if time.monotonic() >= next_sweep:
                    kept.sweep(self._party.home)
                    next_sweep = time.monotonic() + SWEEP_SECONDS
                try:
                    connection, (host, *_) = self._listening.accept()
                except TimeoutError:
                    continue
                except OSError:  # out of descriptors, or the caller has gone
                    time.sleep(0.1)
                    continue
                self._evict_for(connection)
                threading.Thread(target=self._answer, args=(connection, host), daemon=True).start()
        finally:
            self.stop()
            self._listening.close()
            deadline = time.monotonic() + STOP_SECONDS
            while self._jobs and time.monotonic() < deadline:
                time.sleep(0.05)

    def stop(self) -> None:
        self._stopping.set()

    def _evict_for(self, connection: socket.socket) -> None:
        with self._lock:
            self._strangers.append(connection)
            if len(self._strangers) > MAX_UNAUTHENTICATED:
                with suppress(OSError):
                    self._strangers.pop(0).shutdown(socket.SHUT_RDWR)

    def _answer(self, connection: socket.socket, host: str) -> None:
        try:
            caller, channel = self._identify(connection)
        except (PeerError, InputError) as error:
            connection.close()
            self._say(f"Turned away a caller from {host}: {error}")
            return
        try:
            with peer_channels() as peers:
                peers[caller.role] = channel
                if (opening := channel.receive(timeouts.idle_timeout())).kind == CATALOGUE:
                    channel.send(catalogue_for(self._party, caller, opening))
                    return
                job = receive_proposal(opening, caller)
                with self._handshake(job) as (arrivals, first):
                    if first:
                        self._run(job, peers, arrivals)
                    else:  # the thread that runs this job takes the channel over
                        arrivals.put((caller, peers.pop(caller.role)))
        except BaseException as error:
            cause = cause_of(error) if isinstance(error, Exception) else "The server is stopping."
            self._say(f"A job with {caller} did not finish. {cause}")
            self._ended(error)

    def _identify(self, connection: socket.socket) -> tuple[Member, Channel]:
        try:
            cards = {card.member.fingerprint: card for card in self._party.peers().values()}
            wire, found = tls.accept(connection, self._party.identity, [card.certificate for card in cards.values()])
        finally:
            with self._lock, suppress(ValueError):
                self._strangers.remove(connection)
        return cards[found].member, Channel(wire, str(cards[found].member))

    @contextmanager
    def _handshake(self, job: Job) -> Iterator[tuple[PendingPeers, bool]]:
        """Where a job's callers gather, and whether this one is the first. A matcher has two."""
        key = job.model_dump_json()
        with self._lock:
            if (first := key not in self._jobs) and len(self._jobs) >= MAX_JOBS:
                raise PeerError(f"It is running {MAX_JOBS} jobs, which is its limit. Try again later.")
            arrivals = self._jobs.setdefault(key, SimpleQueue())
        try:
            yield arrivals, first
        finally:
            if first:
                with self._lock:
                    del self._jobs[key]
                while not arrivals.empty():
                    arrivals.get()[1].stop("That job has ended.")

    def _run(self, job: Job, peers: Peers, arrivals: PendingPeers) -> None:
        party, own = self._party, self._party.card.member

        def say(line: str) -> None:
            self._say(f"Job {job.id}: {line}")

        callers: set[str] = {member.role for member in takewhile(lambda each: each != own, job.members)}
        if not peers.keys() <= callers:
            raise RefusalError("The caller is not one that this job has call here.")
        (channel,) = peers.values()
        with authorise(party, job) as grant:
            with grant.gathering():
                tables = ", ".join(grant.files) or "no table"
                say(f"{job.plan.kind} for {job.members[0]} under {grant.contract}, reading {tables}.")
                connect_remaining_peers(party, job, peers)
                channel.send(Message(ACCEPTANCE))
                _await(callers, peers, arrivals)
            finished = supervise(
                party, job, grant, peers, listener=Listener(say), options=self._options, cancelled=self._stopping.is_set
            )
        say("finished.")
        self._ended(finished)


def _await(callers: set[str], peers: Peers, arrivals: PendingPeers) -> None:
    deadline = time.monotonic() + timeouts.idle_timeout()
    while missing := callers - peers.keys():
        for channel in peers.values():
            channel.check()
        if time.monotonic() > deadline:
            raise PeerError(f"The {missing.pop()} did not call within {timeouts.idle_timeout():.0f} s.")
        with suppress(Empty):
            caller, channel = arrivals.get(timeout=0.1)
            if caller.role in missing:
                peers[caller.role] = channel
                channel.send(Message(ACCEPTANCE))
            else:
                channel.stop("It was not waiting for this caller.")
