"""The one step through which every job passes, on every side, before any data is read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from liftworks.jobs.entries import Table
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, RefusalError
from liftworks.privacy.roles import MATCHER


@dataclass(frozen=True)
class Grant:
    """What a party lets its side of one job use."""

    tables: Mapping[str, Path]


@contextmanager
def authorise(party: Party, job: Job) -> Iterator[Grant]:
    """Raise RefusalError unless this party takes part in this job. Its side runs inside the block."""
    _check_members(party, job)
    tables = _tables(party, job)
    if differences := [line for table in tables for line in _differences(job, table)]:
        raise RefusalError(f"The settings differ: {'; '.join(differences)}.")
    yield Grant({table.name: table.path for table in tables})


def _check_members(party: Party, job: Job) -> None:
    """Each member is who we know it to be, in the role on its card: no publisher can stand in as the matcher."""
    wanted, found = job.plan.roles(), [member.role for member in job.members]
    if sorted(found) != sorted(wanted):
        raise RefusalError(
            f"This {job.plan.kind} job needs one party in each of the roles {', '.join(wanted)}, "
            f"and has {', '.join(map(str, job.members))}."
        )
    if party.card.member not in job.members:
        raise RefusalError(f"The job does not name {party.card.member} with its certificate and role.")
    known = [card.member for card in (party.card, *party.peers().values())]
    for member in job.members:
        if member not in known:
            raise RefusalError(f"{party.card.name} does not trust {member}. It needs that party's present card.")
    if job.members[0].role == MATCHER:
        raise RefusalError("A matcher cannot start a job.")


def _tables(party: Party, job: Job) -> list[Table]:
    """A party may start a job on any of its tables. For a peer's job, one that is not offered does not exist."""
    own, use = party.card.member, job.plan.use
    usable = party.tables()
    if own == job.members[0]:
        lacks, remedy = "has registered no table", "Run `liftworks party register`"
    else:
        peer = job.members[0].name
        usable = {name: table for name, table in usable.items() if peer in table.offered_to and use in table.uses}
        lacks = f"offers {peer} no table"
        remedy = f"It can do so with `liftworks party register --to {peer} --for {use}`"
    names = job.plan.tables(own.role)
    if missing := [name for name in names if name not in usable]:
        others = f" It has: {', '.join(usable)}." if usable else ""
        raise RefusalError(f"{own.name} {lacks} {missing[0]!r} for {use}. {remedy}.{others}")
    return [usable[name] for name in names]


def _differences(job: Job, table: Table) -> Iterator[str]:
    """The owner's terms bind every plan that has a setting of their name."""
    for setting, required in {"ids": table.ids, "protocol": table.protocol}.items():
        if required not in (None, asked := getattr(job.plan, setting, required)):
            yield f"the job has --{setting} {asked}, and the table {table.name!r} needs --{setting} {required}"
    if (min_size := getattr(job.plan, "min_size", table.min_size)) < table.min_size:
        yield f"the job has --min-size {min_size}, and the table {table.name!r} needs at least {table.min_size}"
