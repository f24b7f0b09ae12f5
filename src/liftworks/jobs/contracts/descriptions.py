"""Contracts and the record in words."""

from datetime import UTC, datetime

from liftworks.jobs.contracts import storage
from liftworks.jobs.contracts.checks import recompiled
from liftworks.jobs.contracts.contract import SHORT, Contract
from liftworks.jobs.contracts.record import Entry, Record
from liftworks.jobs.language import explain
from liftworks.jobs.language.explanations import listed, wrapped
from liftworks.jobs.party import Party


def explanation(contract: Contract) -> str:
    """From this party's own compilation, so a proposer cannot have it say anything but what would run."""
    terms = contract.terms
    term = (
        f"The {contract} holds until {terms.expires.astimezone(UTC):%Y-%m-%d at %H:%M} UTC, and lets each step run "
        f"{'once' if terms.runs == 1 else f'{terms.runs:,} times'} without anybody being asked again. Any party can "
        "revoke it at any time, which does not take back what has been learnt. It binds these keys:"
    )
    keys = [f"  {member.name}: {member.fingerprint}" for member in terms.members]
    return "\n".join([explain(recompiled(contract)), "", wrapped(term), *keys])


def status(party: Party, contract: Contract, record: Record) -> str:
    """A line on a contract that this party holds. A peer may have revoked it, or counted more runs."""
    terms, contract_id = contract.terms, contract.id
    used = {number: record.runs(contract_id, number) for number in terms.program.part(party.card.name)}
    if storage.revocation_file(party, contract_id).exists():
        state = "revoked"
    elif datetime.now(UTC) >= terms.expires:
        state = "expired"
    elif contract.unsigned:
        state = f"awaits {listed(contract.unsigned)}"
    else:
        state = "used up" if min(used.values()) >= terms.runs else "in force"
    costs, spent = (
        [cost for step in terms.program.steps if (cost := step.plan().privacy_cost())],
        record.spent(contract_id),
    )
    if state == "in force" and costs and all(round(spent + cost.epsilon, 9) > cost.budget for cost in costs):
        state = "its privacy budget is spent"
    peers = listed([member.name for member in terms.members if member.name != party.card.name])
    runs = ", ".join(f"{terms.program.steps[step - 1].kind} {count:,}/{terms.runs:,}" for step, count in used.items())
    runs += f"; epsilon {spent:g}/{max(cost.budget for cost in costs):g}" if costs else ""
    return f"{contract_id[:SHORT]}  {terms.name}, with {peers}: {state}; expires {terms.expires:%Y-%m-%d}; runs: {runs}"


def line_of(entry: Entry) -> str:
    run = f" step {entry.step} job {entry.job}" if entry.job else ""
    return f"{entry.number:>4}  {entry.time}  {entry.event:<10}  {entry.contract[:SHORT]}{run}  {entry.detail}".rstrip()
