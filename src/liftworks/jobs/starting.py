"""Starts a job with peers who are serving."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from liftworks.jobs.authorise import Grant, authorise
from liftworks.jobs.handshake import Peers, call_the_rest, company
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, Plan, RefusalError
from liftworks.jobs.supervision import Finished, Listener, supervise
from liftworks.privacy.roles import MATCHER
from liftworks.transport.channel import StoppedError


class Connected(NamedTuple):
    job: Job
    grant: Grant
    links: Peers


def start(
    party: Party,
    plan: Plan,
    peers: Sequence[str],
    *,
    out: Path | None = None,
    options: Mapping[str, Any] | None = None,
    listener: Listener | None = None,
) -> Finished:
    """Run a plan with the trusted peers of these names.

    `out` and `options` reach this party's side alone. Raises InputError on this party's bad input or a peer's refusal,
    PeerError if a peer fails, and ChildProcessError if this party's own side does.
    """
    with connected(party, plan, peers) as (job, grant, links):
        return supervise(party, job, grant, links, listener=listener or Listener(), out=out, options=options)


@contextmanager
def connected(party: Party, plan: Plan, peers: Sequence[str]) -> Iterator[Connected]:
    """A job that every party has authorised, with its links in this process. It ends with the block."""
    others = sorted((party.peer(name).member for name in peers), key=lambda member: member.role == MATCHER)
    job = Job(id=secrets.token_hex(8), plan=plan, members=(party.card.member, *others))
    try:
        with authorise(party, job) as grant, company() as links:
            call_the_rest(party, job, links)
            yield Connected(job, grant, links)
    except StoppedError as error:
        if error.refused:
            raise RefusalError(str(error)) from error
        raise
