"""What the protocols share: stating sizes, and rounds of question and answer that keep both parties busy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from liftworks.errors import PeerError
from liftworks.privacy.messages import Message
from liftworks.privacy.psi.parameters import PsiParameters
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import DIGEST, Digests
from liftworks.tables.ids import MAX_IDS

Progress = Callable[[float], object]  # is told the share that is done, from 0 to 1

WINDOW = 8  # questions that may be unanswered at once; part of the protocol, and so a bound on threads

T = TypeVar("T")


def no_progress(share: float) -> None:
    """The progress of those who want none."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    return min(cores(), WINDOW)


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """Threads suffice, since numpy, OpenSSL and libsodium all work without Python's lock."""
    pool = ThreadPoolExecutor(threads(), thread_name_prefix="psi")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched(futures: Iterable[Future[T]]) -> Iterator[T]:
    """Results in order, from a lazy series of submissions that stays just far enough ahead to use every thread."""
    running: deque[Future[T]] = deque()
    for future in futures:
        running.append(future)
        if len(running) > threads():
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def agree_on_parameters(protocol: str, party: str, size: int, peer_size: int | None) -> Role[PsiParameters]:
    """Swap set sizes. `peer_size` is what the peer has declared before, if anything, and it is held to that."""
    peer = ADVERTISER if party == PUBLISHER else PUBLISHER
    yield Send(peer, Message(f"{protocol}.size", {"ids": size}))
    stated = (yield Receive(peer, f"{protocol}.size")).integer("ids", 0, MAX_IDS)
    if peer_size not in (None, stated):
        raise PeerError(f"The {peer} declared {peer_size:,} ids, and now brings {stated:,}.")
    return PsiParameters(size, stated) if party == PUBLISHER else PsiParameters(stated, size)


def ask(
    peer: str, questions: Iterable[tuple[Message, T]], kind: str, on_reply: Callable[[T, Message], None]
) -> Role[None]:
    """Send each question, and give its answer to `on_reply` along with what was kept back from it."""
    waiting: deque[T] = deque()
    for question, kept in questions:
        yield Send(peer, question)
        waiting.append(kept)
        if len(waiting) == WINDOW:
            on_reply(waiting.popleft(), (yield Receive(peer, kind)))
    while waiting:
        on_reply(waiting.popleft(), (yield Receive(peer, kind)))


def answer(rounds: int, kind: str, start: Callable[[int, Message], Future[Message]], progress: Progress) -> Role[None]:
    """Take the publisher's questions, `start` work on each, and send the answers in order."""
    running: deque[Future[Message]] = deque()
    for index in range(rounds):
        running.append(start(index, (yield Receive(PUBLISHER, kind))))
        while running and (len(running) >= threads() or running[0].done() or index == rounds - 1):
            yield Send(PUBLISHER, running.popleft().result())
            progress((index + 1 - len(running)) / rounds)
    if not rounds:
        progress(1.0)


def joined(parts: list[Digests]) -> Digests:
    return np.concatenate(parts) if parts else np.empty(0, DIGEST)
