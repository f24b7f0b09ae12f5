"""The contracts that a party has signed. Each is a file in its folder, with a mark beside it once it is revoked."""

import re
from pathlib import Path

from liftworks.errors import InputError
from liftworks.jobs.contracts.checks import (
    PROPOSE_AGAIN,
    check_all_signed,
    check_signatures,
    check_unexpired,
    recompiled,
)
from liftworks.jobs.contracts.contract import SHORT, Contract, load, program_hash
from liftworks.jobs.contracts.record import Record
from liftworks.jobs.language import read_source
from liftworks.jobs.party import Party
from liftworks.jobs.plans import RefusalError


def file_of(party: Party, contract: str) -> Path:
    return party.folder / "contracts" / f"{contract}.json"


def revocation_file(party: Party, contract: str) -> Path:
    return file_of(party, contract).with_suffix(".revoked")


def signed_contracts(party: Party) -> list[Contract]:
    """The one that was proposed last comes first."""
    contracts = map(load, (party.folder / "contracts").glob("*.json"))
    return sorted(contracts, key=lambda contract: contract.terms.proposed, reverse=True)


def copy_of(party: Party, contract: str) -> Contract:
    """This party's own copy, verified. The signatures of others may still be missing from it."""
    if not (file := file_of(party, contract)).exists():
        raise RefusalError(
            f"The signature of {party.card.name} is missing: it holds no contract {contract[:SHORT]}. "
            "It runs `liftworks job sign` on the contract's file."
        )
    recompiled(copy := load(file))
    check_signatures(party, copy)
    if copy.id != contract:
        raise RefusalError(f"The copy of contract {contract[:SHORT]} that {party.card.name} holds was replaced.", file)
    return copy


def check_not_revoked(party: Party, contract: Contract, contract_id: str) -> None:
    """Neither revoked nor expired. It is quick, since running jobs ask all the time."""
    if revocation_file(party, contract_id).exists():
        raise RefusalError(f"{party.card.name} has revoked {contract}. {PROPOSE_AGAIN}")
    check_unexpired(contract)


def check_usable(party: Party, contract: Contract, step: int, record: Record) -> None:
    check_not_revoked(party, contract, contract_id := contract.id)
    check_all_signed(contract)
    if record.runs(contract_id, step) >= (runs := contract.terms.runs):
        raise RefusalError(
            f"The {contract} is used up: it allows {runs:,} run{'s' * (runs > 1)} of step {step}, and "
            f"{party.card.name} has counted as many. {PROPOSE_AGAIN}"
        )
    check_budget(party, contract, step, record)


def check_budget(party: Party, contract: Contract, step: int, record: Record) -> None:
    cost, spent = contract.terms.program.steps[step - 1].plan().privacy_cost(), record.spent(contract.id)
    if cost and round(spent + cost.epsilon, 9) > cost.budget:
        raise RefusalError(
            f"The privacy budget of {contract} is spent: {party.card.name} has counted epsilon {spent:g} of "
            f"{cost.budget:g}, and a run takes {cost.epsilon:g}. More runs on the same users would wear the noise "
            "away, so agree on a new contract only for a new trial."
        )


def all_named(party: Party, reference: str) -> list[Contract]:
    """What a user means by a contract's file, its name, the first digits of its id, or its program's file.

    There are several, the latest first, where a program has been agreed on more than once.
    """
    if (file := Path(reference).expanduser()).is_file():
        return [load(file)] if is_contract(file) else _of_program(party, file)
    is_id = re.fullmatch(r"[0-9a-f]{6,64}", reference)
    found = [
        each
        for each in signed_contracts(party)
        if each.terms.name == reference or (is_id and each.id.startswith(reference))
    ]
    if not found:
        raise InputError(f"{reference!r} is no file, and no contract of this party. `liftworks job list` shows them.")
    return found


def is_contract(file: Path) -> bool:
    return read_source(file).lstrip().startswith("{")


def name_for(file: Path) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9_]+", file.name.partition(".")[0])).strip("_")[:60] or "job"


def _of_program(party: Party, file: Path) -> list[Contract]:
    text, contracts = read_source(file), signed_contracts(party)
    if same := [each for each in contracts if each.terms.program_sha256 == program_hash(text)]:
        return same
    if earlier := next((each for each in contracts if each.terms.name == name_for(file)), None):
        pairs = zip([*text.splitlines(), None], [*earlier.source, None], strict=False)
        line = next((number for number, (now, then) in enumerate(pairs, start=1) if now != then), 1)
        raise RefusalError(
            f"{file} was changed after signing: from line {line}, it differs from {earlier}. {PROPOSE_AGAIN}"
        )
    raise RefusalError(f"No contract has the program in {file}. Run `liftworks job propose {file}`.")
