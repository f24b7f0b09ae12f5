"""A first match in few steps. The advertiser offers a signed contract, and the publisher accepts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.jobs import contracts
from liftworks.jobs.contracts import Contract
from liftworks.jobs.contracts.checks import recompiled
from liftworks.jobs.entries import PartyCard, RegisteredTable
from liftworks.jobs.language.program import Limits, Selection
from liftworks.jobs.language.source_writer import write_program
from liftworks.jobs.match.plan import NON_TARGETING, TARGETING, Match
from liftworks.jobs.party import Party
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.tables.ids import read_ids


def table_name(part: str, peer: PartyCard) -> str:
    """Apart for each peer, so that an offer to one never changes what another is matched with."""
    return f"{part.replace('_', '-')}-{peer.name}"[:63]


@contextmanager
def rollback_on_failure(party: Party) -> Iterator[None]:
    """A command that fails, or is declined, leaves nobody trusted and nothing registered or granted."""

    def entries() -> dict[Path, bytes]:
        return {file: file.read_bytes() for part in ("peers", "tables") for file in party.folder.glob(f"{part}/*.json")}

    before = entries()
    try:
        yield
    except BaseException:
        for file, content in entries().items():
            if file not in before:
                file.unlink()
            elif content != before[file]:
                with staged(file.parent) as scratch:
                    (scratch / file.name).write_bytes(before[file])
        raise


def offer(
    party: Party,
    peer: PartyCard,
    fingerprint: str,
    files: dict[str, Path],
    plan: Match,
    limits: Limits,
    days: float,
    runs: int,
) -> Contract:
    """Trust the publisher, grant it the ids of `files` under the plan's names for them, and sign."""
    _check_roles(party, ADVERTISER, peer, PUBLISHER)
    party.trust(peer, fingerprint=fingerprint)
    selections = {}
    for part in (TARGETING, NON_TARGETING):
        if name := getattr(plan, part):
            table = _registered(party, name, files[part])
            _try_reading(table, plan, blocks=part == NON_TARGETING)
            ids = tuple(column for column, kind in table.columns.items() if kind == "id")
            party.grant(name, peer.name, [plan.kind], ids)
            selections[part] = Selection(party=party.card.name, table=name, columns=ids)
    source = write_program(plan, {PUBLISHER: peer.name, ADVERTISER: party.card.name}, selections, limits)
    return contracts.propose(party, source, name=f"{party.card.name}-{peer.name}"[:63], days=days, runs=runs)


def prepare_to_accept(party: Party, peer: PartyCard, fingerprint: str, contract: Contract, users: Path) -> None:
    """Trust the advertiser, and register the users under the name that its offer has for them. It signs nothing."""
    _check_roles(party, PUBLISHER, peer, ADVERTISER)
    program = recompiled(contract)
    if [step.kind for step in program.steps] != [Match.kind]:
        raise InputError(
            f"The {contract} holds other steps than one match. Read and sign it with `liftworks job sign`."
        )
    party.trust(peer, fingerprint=fingerprint)
    plan = Match.model_validate(program.steps[0].settings)
    _try_reading(_registered(party, plan.users, users), plan)


def _try_reading(table: RegisteredTable, plan: Match, blocks: bool = False) -> None:
    """Its first rows, so that a question about consent comes before anybody signs."""
    next(iter(read_ids(table.path, plan.ids, plan.region, blocks=blocks)), None)


def _registered(party: Party, name: str, file: Path) -> RegisteredTable:
    if (earlier := party.tables().get(name)) and earlier.path != file.expanduser().absolute():
        raise InputError(
            f"The table {name} is {earlier.path} already, and other contracts may use it. Give that file, or change "
            f"it first with `liftworks party register {name} FILE`."
        )
    return party.register(name, file)


def _check_roles(party: Party, role: str, peer: PartyCard, peers_role: str) -> None:
    if party.card.role != role:
        raise InputError(f"This command is for the {role}, and this is {party.card.member}.")
    if peer.role != peers_role:
        raise InputError(f"The card is that of {peer.member}. Give the {peers_role}'s.")
