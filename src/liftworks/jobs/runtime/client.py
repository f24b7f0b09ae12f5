"""Starts a job with peers who are serving, under a contract that covers it."""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from liftworks.errors import PeerError
from liftworks.jobs.authorise import Authorisation, LimitError, authorise, check_members
from liftworks.jobs.contracts.lookup import covering_contract
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, Plan, RefusalError
from liftworks.jobs.runtime.handshake import Peers, abort_peers, connect_remaining_peers, peer_channels
from liftworks.jobs.runtime.supervision import POLL_SECONDS, Listener, SideResult, supervise
from liftworks.privacy.roles import MATCHER
from liftworks.transport.channel import StoppedError


class Connected(NamedTuple):
    job: Job
    grant: Authorisation
    links: Peers


def start(
    party: Party,
    plan: Plan,
    peers: Sequence[str],
    *,
    contract: str = "",
    out: Path | None = None,
    options: Mapping[str, Any] | None = None,
    listener: Listener | None = None,
) -> SideResult:
    """Run a plan with the trusted peers of these names, under the contract of this id, or else the latest that fits.

    `out` and `options` reach this party's side alone. Raises InputError on this party's bad input or any party's
    refusal, PeerError if a peer fails or a limit is passed, and ChildProcessError if this party's own side fails.
    """
    with _called(party, plan, peers, contract) as (job, grant, links):
        return supervise(party, job, grant, links, listener=listener or Listener(), out=out, options=options)


@contextmanager
def connected(party: Party, plan: Plan, peers: Sequence[str], contract: str = "") -> Iterator[Connected]:
    """A job that every party has authorised, with its links in this process. It ends with the block.

    The links are cut once the contract is revoked, expires or runs out of time. This process's memory is not limited.
    """
    with _called(party, plan, peers, contract) as called:
        ended, causes = threading.Event(), []

        def guard() -> None:
            try:
                while not ended.wait(POLL_SECONDS):
                    called.grant.check()
            except (RefusalError, LimitError) as cause:
                causes.append(cause)
                abort_peers(called.links, cause)

        threading.Thread(target=guard, daemon=True).start()
        try:
            yield called
        except PeerError:
            if not causes:
                raise
        finally:
            ended.set()
        if causes:
            raise causes[0]


@contextmanager
def _called(party: Party, plan: Plan, peers: Sequence[str], contract: str) -> Iterator[Connected]:
    others = sorted((party.peer(name).member for name in peers), key=lambda member: member.role == MATCHER)
    members = (party.card.member, *others)
    check_members(party, plan, members)
    contract, step = covering_contract(party, plan, members, contract)
    job = Job(id=secrets.token_hex(8), plan=plan, members=members, contract=contract, step=step)
    try:
        with authorise(party, job) as grant, peer_channels() as links:
            with grant.gathering():
                connect_remaining_peers(party, job, links)
            yield Connected(job, grant, links)
    except StoppedError as error:
        if error.refused:
            raise RefusalError(str(error)) from error
        raise
