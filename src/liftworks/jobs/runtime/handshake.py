"""What parties say before a job: the caller proposes it whole, and the other accepts it or says what differs.

A caller may ask for the catalogue instead, which is answered from the stored entries, and reads no table.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from pydantic import TypeAdapter, ValidationError

from liftworks.errors import InputError, PeerError
from liftworks.jobs.catalogue import CatalogueEntry, catalogue
from liftworks.jobs.entries import host_and_port
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, Member, Name, RefusalError, plan_class
from liftworks.privacy.messages import Message
from liftworks.transport import timeouts, tls
from liftworks.transport.channel import Channel, StoppedError

VERSION = 1  # of the handshake, and of how a job begins and ends

PROPOSAL, ACCEPTANCE = "job.proposal", "job.acceptance"
CATALOGUE = "party.catalogue"
_MAX_JOB = 1 << 20
_LISTINGS = TypeAdapter(dict[Name, CatalogueEntry])

Peers = dict[str, Channel]  # by role


@contextmanager
def peer_channels() -> Iterator[Peers]:
    """Holds a job's channels. However the block ends, each peer is told, in words that give nothing away."""
    peers: Peers = {}
    try:
        yield peers
    except BaseException as error:
        abort_peers(peers, error)
        raise
    for channel in peers.values():
        channel.close()


def abort_peers(peers: Peers, error: BaseException) -> None:
    refused = isinstance(error, RefusalError) or (isinstance(error, StoppedError) and error.refused)
    if isinstance(error, RefusalError):
        reason = error.reason
    elif isinstance(error, PeerError):
        reason = str(error)
    elif isinstance(error, InputError):
        reason = "It cannot use one of its own files. Its operator has been told the cause."
    elif isinstance(error, Exception):
        reason = "Its side of the job failed. Its operator has been told the cause."
    else:
        reason = "It was interrupted."
    for channel in peers.values():
        channel.stop(reason, refused)


def connect_remaining_peers(party: Party, job: Job, peers: Peers) -> None:
    """Propose the job to each member after this party, and add it to `peers`."""
    for member in job.members[job.members.index(party.card.member) + 1 :]:
        peers[member.role] = channel = _connect(party, member.name)
        channel.send(proposal(job))
        if channel.receive(2 * timeouts.idle_timeout()).kind != ACCEPTANCE:  # it may have a matcher to call first
            raise PeerError(f"The {member.role} {member.name} neither accepted nor refused the job.")


def ask_for_catalogue(party: Party, peer: str) -> dict[str, CatalogueEntry]:
    """What a serving peer grants this party."""
    with _connect(party, peer) as channel:
        channel.send(Message(CATALOGUE, {"version": VERSION, "release": metadata.version("liftworks")}))
        answer = channel.receive(timeouts.idle_timeout())
    try:
        return _LISTINGS.validate_json(answer.text("tables"))
    except ValidationError:
        raise answer.malformed("tables", "a catalogue") from None


def catalogue_for(party: Party, caller: Member, question: Message) -> Message:
    _same_version(question, "version", VERSION, "the handshake")
    return Message(CATALOGUE, {"tables": _LISTINGS.dump_json(catalogue(party, caller.name)).decode()})


def proposal(job: Job) -> Message:
    return Message(
        PROPOSAL,
        {
            "version": VERSION,
            "release": metadata.version("liftworks"),
            "kind": job.plan.kind,
            "plan_version": job.plan.version,
            "job": job.model_dump_json(),
        },
    )


def receive_proposal(message: Message, caller: Member) -> Job:
    """The job that a caller proposes, if this release understands it. It is not yet authorised."""
    if message.kind != PROPOSAL:
        raise PeerError(f"The {caller.role} {caller.name} did not begin by proposing a job.")
    _same_version(message, "version", VERSION, "the handshake")
    kind = plan_class(message.text("kind"))
    _same_version(message, "plan_version", kind.version, f"{kind.kind} jobs")
    if len(text := message.text("job")) > _MAX_JOB:
        raise message.malformed("job", f"at most {_MAX_JOB:,} characters")
    try:
        fields = json.loads(text)
        job = Job(**fields | {"plan": kind.model_validate(fields["plan"])})
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc']))[:60]}: {each['msg']}" for each in error.errors()[:5]]
        raise RefusalError(f"It cannot accept these settings: {'; '.join(faults)!r}.") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise message.malformed("job", "a job") from None
    if caller not in job.members:
        raise RefusalError(f"It knows the caller as {caller}, and the job does not.")
    return job


def _connect(party: Party, peer: str) -> Channel:
    card = party.peer(peer)
    wire = tls.connect(*host_and_port(card.address), party.identity, card.certificate, str(card.member))
    return Channel(wire, str(card.member))


def _same_version(message: Message, field: str, ours: int, what: str) -> None:
    if (theirs := message.integer(field, 0, 2**31)) != ours:
        raise RefusalError(
            f"The versions of {what} differ: the caller has {theirs} (liftworks {message.text('release')[:20]!r}), and "
            f"the server {ours} (liftworks {metadata.version('liftworks')!r}). Install the same release on both."
        )
