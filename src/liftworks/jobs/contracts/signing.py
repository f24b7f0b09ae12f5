"""Proposing, signing and revoking. Only a party's own operator calls these: nothing that a peer sends leads here."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from liftworks.errors import InputError
from liftworks.jobs.catalogue import check_grants
from liftworks.jobs.contracts import record, storage
from liftworks.jobs.contracts.checks import check_signatures, recompiled
from liftworks.jobs.contracts.contract import MAX_DAYS, MAX_RUNS, Contract, ContractTerms, program_hash, save
from liftworks.jobs.contracts.signatures import signed
from liftworks.jobs.entries import PartyCard
from liftworks.jobs.language import Program, compile_program
from liftworks.jobs.language.program import Limits
from liftworks.jobs.language.source_writer import write_program
from liftworks.jobs.language.syntax import normalised
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Plan, check_name

DAYS, RUNS = 30, 10


def propose(party: Party, source: str, *, name: str = "job", days: float = DAYS, runs: int = RUNS) -> Contract:
    """A contract for a program, signed by this party alone. Each step may run `runs` times."""
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"--days must be above 0 and at most {MAX_DAYS:,}, not {days:g}.")
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"--runs must be from 1 to {MAX_RUNS:,}, not {runs:,}.")
    program, now = compile_program(source := normalised(source)), datetime.now(UTC)
    terms = ContractTerms(
        name=check_name(name, "a contract"),
        nonce=secrets.token_hex(16),
        members=tuple(card.member for card in cards_for(party, program)),
        proposed=now,
        expires=(now + timedelta(days=days)).replace(microsecond=0),
        runs=runs,
        program_sha256=program_hash(source),
        program=program,
    )
    return sign(party, Contract(source=tuple(source.split("\n")[:-1]), terms=terms, signatures={}))


def sign(party: Party, contract: Contract) -> Contract:
    """Verify a contract, sign it and keep a copy. Signing again only gathers the others' signatures."""
    check_signable(party, contract)
    signatures = contract.signatures | {party.card.name: signed(party, "contract", contract.id)}
    with record.opened(party) as entries:
        if not storage.file_of(party, contract.id).exists():
            entries.add("signed", contract.id, detail=contract.terms.name)
        return _store(party, contract.model_copy(update={"signatures": signatures}))


def check_signable(party: Party, contract: Contract) -> None:
    program = recompiled(contract)
    check_signatures(party, contract)
    storage.check_not_revoked(party, contract, contract.id)
    check_grants(party, program)


def keep(party: Party, contract: Contract) -> Contract:
    """Gather the others' signatures on a contract that this party has signed. It signs nothing."""
    recompiled(contract)
    check_signatures(party, contract)
    with record.opened(party):
        storage.copy_of(party, contract.id)
        return _store(party, contract)


def revoke(party: Party, contract: Contract) -> None:
    """End a contract for good. This party refuses its runs from now on, and stops any that is under way."""
    if not storage.file_of(party, contract.id).exists():
        raise InputError(f"{party.card.name} has not signed {contract}. `liftworks job list` shows what it has.")
    storage.revocation_file(party, contract.id).touch()  # first, so that it holds even if the record is damaged
    with record.opened(party) as entries:
        if not any((each.event, each.contract) == ("revoked", contract.id) for each in entries.entries):
            entries.add("revoked", contract.id, detail=contract.terms.name)


def agree(plan: Plan, parties: Sequence[Party], limits: Limits | None = None, runs: int = MAX_RUNS) -> Contract:
    """For one user who holds every party's key: a contract for a plan on whole tables, signed and kept by all."""
    source = write_program(plan, {party.card.role: party.card.name for party in parties}, limits=limits)
    contract = propose(parties[0], source, name=plan.kind, days=MAX_DAYS, runs=runs)
    for party in parties[1:]:
        contract = sign(party, contract)
    for party in parties[:-1]:
        keep(party, contract)
    return contract


def cards_for(party: Party, program: Program) -> list[PartyCard]:
    """The cards of a program's parties, which must be this party and its peers, each in its own role."""
    if party.card.name not in program.parties.values():
        names = " and ".join(program.parties.values())
        raise InputError(f"The program is between {names}, and this is {party.card.name}.")
    cards = [party.card if name == party.card.name else party.peer(name) for name in program.parties.values()]
    for role, card in zip(program.parties, cards, strict=True):
        if card.role != role:
            raise InputError(f"The program has {card.name} as its {role}, and its card says {card.role}.")
    return cards


def _store(party: Party, contract: Contract) -> Contract:
    if (file := storage.file_of(party, contract.id)).exists():
        kept = storage.copy_of(party, contract.id)
        if contract.signatures.keys() <= kept.signatures.keys():
            return kept
        contract = contract.model_copy(update={"signatures": kept.signatures | contract.signatures})
    save(contract, file)
    return contract
