"""What a party verifies for itself, when it signs and again before each run. It takes nothing from the proposer."""

from datetime import UTC, datetime

from liftworks.jobs.contracts.contract import Contract, program_hash
from liftworks.jobs.contracts.signatures import is_signed
from liftworks.jobs.language import Program, ProgramError, compile_program
from liftworks.jobs.party import Party
from liftworks.jobs.plans import RefusalError

PROPOSE_AGAIN = "Propose and sign a new one."


def recompiled(contract: Contract) -> Program:
    """The contract's program, provided that its text is the signed one, and means here what the terms say."""
    if program_hash(contract.text) != contract.terms.program_sha256:
        raise RefusalError(f"The program in {contract} was changed after signing. {PROPOSE_AGAIN}")
    try:
        program = compile_program(contract.text, any(step.version == 1 for step in contract.terms.program.steps))
    except ProgramError as error:
        raise RefusalError(f"The program in {contract} is refused. {error}") from None
    members = [(member.role, member.name) for member in contract.terms.members]
    if program != contract.terms.program or members != list(program.parties.items()):
        raise RefusalError(
            f"The terms of {contract} are not what its program compiles to here. They were changed, or written by "
            f"another release of liftworks. {PROPOSE_AGAIN}"
        )
    return program


def check_signatures(party: Party, contract: Contract) -> None:
    """The contract names this party and peers that it trusts, and each signature on it so far is true."""
    cards = {card.member: card for card in (party.card, *party.peers().values())}
    if party.card.member not in contract.terms.members:
        raise RefusalError(f"The {contract} does not name {party.card.member} with its present key.")
    signers = {}
    for member in contract.terms.members:
        if member not in cards:
            raise RefusalError(
                f"{party.card.name} does not trust {member} with the key that {contract} names. "
                "It needs that party's card, for `liftworks party trust`."
            )
        signers[member.name] = cards[member]
    for name, signature in contract.signatures.items():
        if name not in signers or not is_signed(signers[name], "contract", contract.id, signature):
            raise RefusalError(
                f"The signature of {name} on {contract} is wrong: it is not by that party's key, or the terms were "
                f"changed after signing. {PROPOSE_AGAIN}"
            )


def check_all_signed(contract: Contract) -> None:
    if contract.unsigned:
        raise RefusalError(
            f"The signature of {' and '.join(contract.unsigned)} is missing from {contract}. Each party runs "
            "`liftworks job sign FILE`, and those who signed earlier run it again on the file that comes back."
        )


def check_unexpired(contract: Contract) -> None:
    if datetime.now(UTC) >= (expires := contract.terms.expires):
        raise RefusalError(
            f"The {contract} expired on {expires.astimezone(UTC):%Y-%m-%d at %H:%M} UTC. {PROPOSE_AGAIN}"
        )
