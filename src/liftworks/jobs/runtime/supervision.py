"""Runs a party's side of an authorised job in a child process, and watches over it, its limits and the peers.

The party keeps the TLS connections and relays their messages. So its heartbeats go on however busy the child is, the
child can be stopped at any moment, and the peers are told even if the child is killed.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from liftworks.errors import PeerError
from liftworks.jobs.authorise import Authorisation
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job
from liftworks.jobs.runtime import kept
from liftworks.jobs.runtime.child import ReportingChild, private_channel
from liftworks.jobs.runtime.error_reports import error_from_report
from liftworks.jobs.runtime.handshake import Peers, abort_peers
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.transport import timeouts
from liftworks.transport.channel import Channel, EndedError

POLL_SECONDS = 0.05  # seconds between looks at the peers and the child
PROCESS_SCAN_SECONDS = 1  # seconds between searches for the child's own children, which are slow


@dataclass(frozen=True)
class Listener:
    """Hears a side's news, in the thread that runs the job."""

    say: Callable[[str], object] = lambda line: None
    progress: Callable[[float, str], object] = lambda share, detail: None


@dataclass(frozen=True)
class SideResult:
    """How one side of a job ended."""

    result: dict[str, Any]  # what its function returned
    traffic: int  # bytes to and from its peers
    peak_memory: int  # bytes, of the child


def supervise(
    party: Party,
    job: Job,
    grant: Authorisation,
    peers: Peers,
    *,
    listener: Listener,
    out: Path | None = None,
    options: Mapping[str, Any] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> SideResult:
    """Return once every party's side has finished, or raise the first failure."""
    kept.sweep(party.home)
    with ExitStack() as stack:
        pairs = {role: socket.socketpair() for role in peers}
        links = {role: stack.enter_context(private_channel(ours, "the child")) for role, (ours, _) in pairs.items()}
        orders = {
            "job": job.model_dump(mode="json"),
            "plan_class": f"{type(job.plan).__module__}:{type(job.plan).__qualname__}",
            "role": party.card.role,
            "links": {role: theirs.fileno() for role, (_, theirs) in pairs.items()},
            "tables": {name: (path, seen.model_dump()) for name, (path, seen) in grant.files.items()},
            "most_ids": grant.contract.terms.program.limits.most_ids,
            "signed": grant.contract.terms.program.steps[job.step - 1].settings,
            "scratch": stack.enter_context(scratch_folder(party.home)),
            "out": out or party.home / "results" / job.id,
            "options": dict(options or {}),
        }
        handed = [theirs for _, theirs in pairs.values()]
        child = ReportingChild(
            str(party.card.member), "liftworks.jobs.runtime.side:run", orders, home=party.home, handed=handed
        )
        stack.enter_context(child)
        outgoing = [_relay(links[role], peer) for role, peer in peers.items()]
        for role, peer in peers.items():
            _relay(peer, links[role])
        try:
            ending = _watch(child, grant, peers, outgoing, listener, cancelled)
        except BaseException as error:
            abort_peers(peers, error)  # now, since stopping the child may take seconds
            raise
    return SideResult(ending["result"], sum(peer.traffic for peer in peers.values()), ending["peak_memory"])


def _watch(
    child: ReportingChild,
    grant: Authorisation,
    peers: Peers,
    outgoing: list[threading.Thread],
    listener: Listener,
    cancelled: Callable[[], bool],
) -> dict[str, Any]:
    ending: dict[str, Any] | None = None
    process, ran = psutil.Process(child.process.pid), time.monotonic()
    memory = _memory(process)
    while True:
        match child.poll(POLL_SECONDS):
            case "line", news:
                listener.say(news["line"])
            case "progress", news:
                listener.progress(news["share"], news["detail"])
            case "spend", _:
                grant.spend()
                child.tell("spent")
            case "error", news:
                raise error_from_report(news)
            case "result", news:
                ending = news
        for peer in peers.values():
            peer.check()
        all_sent = not any(relay.is_alive() for relay in outgoing)
        if ending and all_sent and all(peer.peer_ended for peer in peers.values()):
            return ending
        if cancelled():
            raise KeyboardInterrupt
        grant.check(next(memory))
        if process.status() != psutil.STATUS_STOPPED:
            ran = time.monotonic()
        elif time.monotonic() - ran > (limit := timeouts.idle_timeout()):
            raise PeerError(f"The {child.name} has been suspended for {limit:.0f} s.")


def _memory(process: psutil.Process) -> Iterator[int]:
    """The resident bytes of a process and all that it has started, at each asking."""
    family, listed = [process], time.monotonic()
    while True:
        if time.monotonic() - listed > PROCESS_SCAN_SECONDS:
            with suppress(psutil.Error):
                family, listed = [process, *process.children(recursive=True)], time.monotonic()
        total = 0
        for member in family:
            with suppress(psutil.Error):
                total += member.memory_info().rss
        yield total


def _relay(source: Channel, target: Channel) -> threading.Thread:
    def forward() -> None:
        with suppress(PeerError):  # `_watch` sees each failure at its source
            try:
                while True:
                    target.send(source.receive())
            except EndedError:
                target.end()

    thread = threading.Thread(target=forward, daemon=True)
    thread.start()
    return thread
