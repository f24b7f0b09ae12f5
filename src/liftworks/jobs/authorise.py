"""The one step through which every job passes, on every side, before any data is read."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from liftworks.errors import PeerError
from liftworks.jobs.catalogue import check_grants
from liftworks.jobs.contracts import Contract, record, storage
from liftworks.jobs.language.program import BYTES, SECONDS, Selection, Step, in_words
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, Member, Plan, RefusalError
from liftworks.privacy.roles import PUBLISHER

if TYPE_CHECKING:
    from liftworks.tables.sheets.masked import Source


class LimitError(PeerError):
    """A side has passed its contract's limit on memory or time. The peers are told in the same words."""


@dataclass
class Authorisation:
    """What a party lets its side of one job use, and for how long."""

    party: Party
    job: Job
    contract: Contract
    files: Mapping[str, tuple[Path, Selection]]  # by the tables' names
    since: float = field(default_factory=time.monotonic)
    called_off: bool = False

    @property
    def tables(self) -> dict[str, "Source"]:
        """For a side that runs in this process."""
        return {name: as_selected(*each, self.party.home) for name, each in self.files.items()}

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """While the parties are called. If one is absent or refuses, nothing has been read, and no run is spent."""
        self.called_off = True
        yield
        self.called_off, self.since = False, time.monotonic()

    def spend(self) -> None:
        """Charge the run to the contract's privacy budget. Under one lock, against two runs at once."""
        if cost := self.job.plan.privacy_cost():
            with record.opened(self.party) as entries:
                storage.check_budget(self.party, self.contract, self.job.step, entries)
                entries.spend(self.job.contract, cost.epsilon, step=self.job.step, job=self.job.id)

    def check(self, memory: int = 0) -> None:
        """Raise if the job must stop now."""
        storage.check_not_revoked(self.party, self.contract, self.job.contract)
        limits, side = self.contract.terms.program.limits, f"The side of {self.party.card.name}"
        if time.monotonic() - self.since > limits.time:
            raise LimitError(f"{side} passed the contract's time limit of {in_words(limits.time, SECONDS)}.")
        if memory > limits.memory:
            raise LimitError(f"{side} passed the contract's memory limit of {in_words(limits.memory, BYTES)}.")


@contextmanager
def authorise(party: Party, job: Job) -> Iterator[Authorisation]:
    """Raise RefusalError unless this party has agreed to this job. Its side runs inside the block.

    The run is on the record, and so counted, before the block begins.
    """
    check_members(party, job.plan, job.members)
    contract = storage.copy_of(party, job.contract)
    step = _step(party, job, contract)
    check_grants(party, contract.terms.program, [step])
    tables = party.tables()
    grant = Authorisation(party, job, contract, {each.table: (tables[each.table].path, each) for each in step.tables})
    with record.opened(party) as entries:  # one lock over the count and the entry, against two runs at once
        storage.check_usable(party, contract, job.step, entries)
        entries.add("started", job.contract, step=job.step, job=job.id, detail=job.plan.kind)
    try:
        yield grant
    except (LimitError, RefusalError) as error:
        _note(grant, "stopped", error.reason if isinstance(error, RefusalError) else str(error))
        raise
    except BaseException as error:
        _note(grant, "failed", str(error) if isinstance(error, PeerError) else "")  # our own errors may quote data
        raise
    _note(grant, "finished")


def as_selected(path: Path, selection: Selection, home: Path) -> "Source":
    if selection.is_whole:
        return path
    from liftworks.jobs.masking import masked_view  # it needs pandas, which a server does without

    return masked_view(path, selection, home)


def check_members(party: Party, plan: Plan, members: Sequence[Member]) -> None:
    """Each member is who we know it to be, in the role on its card: no publisher can stand in as the matcher."""
    wanted, found = plan.roles(), [member.role for member in members]
    if sorted(found) != sorted(wanted):
        raise RefusalError(
            f"This {plan.kind} job needs one party in each of the roles {', '.join(wanted)}, "
            f"and has {', '.join(map(str, members))}."
        )
    if party.card.member not in members:
        raise RefusalError(f"The job does not name {party.card.member} with its certificate and role.")
    known = [card.member for card in (party.card, *party.peers().values())]
    for member in members:
        if member not in known:
            raise RefusalError(f"{party.card.name} does not trust {member}. It needs that party's present card.")
    if members[0].role != PUBLISHER:
        raise RefusalError(f"Only the publisher can start a job, and not {members[0]}.")


def _step(party: Party, job: Job, contract: Contract) -> Step:
    """This party's part of the step, provided that it compiles to the job's very plan."""
    step = contract.terms.program.part(party.card.name).get(job.step)
    if step is None or not set(job.members) <= set(contract.terms.members):
        raise RefusalError(f"The {contract} has no step {job.step} between these parties.")
    if differences := step.differences(job.plan):
        raise RefusalError(f"The job is not step {job.step} of {contract}: {'; '.join(differences[:5])}.")
    return step


def _note(grant: Authorisation, event: record.Event, detail: str = "") -> None:
    job, event = grant.job, "called off" if grant.called_off else event
    # A record that was damaged meanwhile stops the next run. It should not hide how this one ended.
    with suppress(RefusalError), record.opened(grant.party) as entries:
        entries.add(event, job.contract, step=job.step, job=job.id, detail=detail[:300])
