"""A protocol is one generator for each party: its role. It yields what to send and what to wait for.

    def ask() -> Role[int]:
        yield Send(ADVERTISER, Message("question"))
        answer = yield Receive(ADVERTISER, "answer")
        return answer.integer("value", 0, 100)

Roles nest by `yield from`. `play` runs one over links to its peers, and `play_together` runs all in memory.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any, NamedTuple, Protocol, TypeVar

from liftworks.errors import PeerError
from liftworks.privacy.messages import Message

PUBLISHER, ADVERTISER, MATCHER = "publisher", "advertiser", "matcher"


class Send(NamedTuple):
    to: str
    message: Message


class Receive(NamedTuple):
    source: str
    kind: str


T = TypeVar("T")
Role = Generator[Send | Receive, Message, T]


class Link(Protocol):
    """Carries messages to one peer and back, in order. Both calls raise PeerError rather than hang."""

    def send(self, message: Message) -> None: ...

    def receive(self) -> Message: ...


def play(role: Role[T], links: Mapping[str, Link]) -> T:
    """Run a role to its end, over a link to each peer that it names."""
    with closing(role):
        try:
            step = next(role)
            while True:
                if isinstance(step, Send):
                    links[step.to].send(step.message)
                    step = role.send(step.message)
                else:
                    step = role.send(receive(links[step.source], *step))
        except StopIteration as end:
            return end.value


def receive(link: Link, source: str, kind: str) -> Message:
    """Outside a role: the next message, which must be of this kind."""
    return _expected(Receive(source, kind), link.receive())


def play_together(
    roles: Mapping[str, Role[Any]], overhear: Callable[[str, Send], object] = lambda sender, sent: None
) -> dict[str, Any]:
    """Run every party's role in this thread, and return their results by party."""
    mail: dict[tuple[str, str], deque[Message]] = defaultdict(deque)
    waiting: dict[str, Receive | None] = dict.fromkeys(roles)
    results: dict[str, Any] = {}

    def is_ready(party: str) -> bool:
        return (step := waiting[party]) is None or bool(mail[step.source, party])

    while waiting:
        if (party := next(filter(is_ready, waiting), None)) is None:
            raise PeerError(f"The parties wait for messages that nobody sends: {waiting}.")
        role, awaited = roles[party], waiting.pop(party)
        try:
            step = role.send(_expected(awaited, mail[awaited.source, party].popleft())) if awaited else next(role)
            while isinstance(step, Send):
                overhear(party, step)
                mail[party, step.to].append(step.message)
                step = role.send(step.message)
            waiting[party] = step
        except StopIteration as end:
            results[party] = end.value
    return results


def _expected(step: Receive, message: Message) -> Message:
    if message.kind != step.kind:
        raise PeerError(f"The {step.source} sent a {message.kind[:60]!r} message where {step.kind!r} was due.")
    return message
