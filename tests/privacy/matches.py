"""Matches in memory, on sets of numbered users."""

from hashlib import sha256

import numpy as np

from liftworks.privacy.messages import Message
from liftworks.privacy.psi import PROTOCOLS, IdSet, align, matcher
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER, Send, play_together
from liftworks.tables.digest import fold


def address(number):
    return f"user{number}@example.com"


def users(numbers):
    return fold(b"".join(sha256(address(number).encode()).digest() for number in numbers))


def roles(protocol, own, other):
    module = align if protocol == "align" else PROTOCOLS[protocol]
    cast = {PUBLISHER: module.publisher(IdSet.of(users(own))), ADVERTISER: module.advertiser(IdSet.of(users(other)))}
    return cast | {MATCHER: matcher.matcher()} if protocol == "matcher" else cast


def recorded(cast):
    """The results, and every message as (sender, receiver, message)."""
    record = []
    return play_together(cast, lambda sender, sent: record.append((sender, *sent))), record


def payloads(message):
    values = message.fields.values()
    return [bytes(value.data if isinstance(value, np.ndarray) else value) for value in values if type(value) is not int]


def altered(role, kind, **changes):
    """The role, but with each of these fields of its messages of one kind passed through a function."""
    heard = None
    while True:
        try:
            step = role.send(heard)
        except StopIteration as end:
            return end.value
        if isinstance(step, Send) and step.message.kind == kind:
            fields = {name: changes.get(name, lambda same: same)(value) for name, value in step.message.fields.items()}
            step = Send(step.to, Message(kind, fields))
        heard = yield step
