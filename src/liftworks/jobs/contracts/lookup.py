"""Finds the contract under which a plan may run. Where there is none, it writes the program that one would need."""

import shlex
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from liftworks.errors import PeerError
from liftworks.files import staged
from liftworks.jobs.catalogue import Catalogue, catalogue, check_against, check_grants
from liftworks.jobs.contracts import record, storage
from liftworks.jobs.contracts.contract import Contract
from liftworks.jobs.contracts.signatures import digest
from liftworks.jobs.contracts.signing import DAYS, RUNS, cards_for, keep
from liftworks.jobs.language.program import SECONDS, Limits, Program, Selection
from liftworks.jobs.language.source_writer import write_program
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Member, Plan, RefusalError
from liftworks.jobs.runtime.handshake import ask_for_catalogue

LINKS_PER_DAY = 10  # the runs that are suggested for a long-lived plan


def covering_contract(party: Party, plan: Plan, members: Sequence[Member], only: str = "") -> tuple[str, int]:
    """A contract's id and its step's number. Of several, the latest that is usable is taken. `authorise` decides."""
    contracts = [storage.copy_of(party, only)] if only else storage.signed_contracts(party)
    steps = [
        (contract, number, step)
        for contract in contracts
        for number, step in enumerate(contract.terms.program.steps, start=1)
        if step.kind == plan.kind
        and {each for each in contract.terms.members if each.name in step.parties} == {*members}
    ]
    obstacles = []
    with record.opened(party) as entries:
        for contract, number, step in steps:
            if not step.differences(plan):
                try:
                    storage.check_usable(party, contract, number, entries)
                    return contract.id, number
                except RefusalError as obstacle:
                    obstacles.append((contract, obstacle))
    if obstacles:
        contract, cause = obstacles[0]
        if only or contract.unsigned:
            raise cause
        raise RefusalError(f"{cause} {_how_to_agree(party, plan, members, contract.terms.name, contract.text)}")

    near = ""
    if steps:
        contract, _, step = min(steps, key=lambda each: len(each[2].differences(plan)))
        near = f" The nearest is {contract}, but {'; '.join(step.differences(plan)[:5])}."
    source = _draft(party, plan, members, contracts)
    raise RefusalError(
        f"No contract covers this {plan.kind} job with {_peers(party, members)}.{near} "
        + _how_to_agree(party, plan, members, f"{plan.kind}-{members[1].name[:40]}-{digest(source)[:6]}", source)
    )


def runnable_contract(party: Party, reference: str) -> Contract:
    """The contract that a user names, provided that this party would let each of its steps start."""
    candidates = [keep(party, each) for each in storage.all_named(party, reference)]
    # Under a name, an older contract stands in for the latest only if it has the same program.
    candidates = [each for each in candidates if each.source == candidates[0].source]
    program, obstacles = candidates[0].terms.program, []
    if (publisher := program.parties["publisher"]) != party.card.name:
        raise RefusalError(f"The publisher {publisher} starts this job. Here, run `liftworks party serve`.")
    check_grants(party, program)
    with record.opened(party) as entries:
        for contract in candidates:
            try:
                for number in program.part(publisher):
                    storage.check_usable(party, contract, number, entries)
                return contract
            except RefusalError as obstacle:
                obstacles.append(obstacle)
    raise obstacles[0]


def check_everyones_grants(party: Party, program: Program) -> None:
    """This party's own and, for the publisher, those that its peers publish. They must be serving."""
    cards = cards_for(party, program)
    check_grants(party, program)
    if party.card.role == "publisher":
        for peer in (card.name for card in cards if card.role == "advertiser"):
            check_against(ask_for_catalogue(party, peer), party.card.name, program.part(peer).values())


def _how_to_agree(party: Party, plan: Plan, members: Sequence[Member], name: str, source: str) -> str:
    file, peers = shlex.quote(str(_saved(party.home / "programs", name, source))), _peers(party, members)
    runs, advice = RUNS, "For a schedule, allow more days and runs."
    if plan.long_lived:
        runs, advice = LINKS_PER_DAY * DAYS, "Each day, each restart and each lost connection takes a run."
    return (
        f"This program would cover it:\n\n{textwrap.indent(source, '    ')}\n"
        f"It is saved, and you may edit it. To agree on it:\n"
        f"  1. Run: liftworks job propose {file} --days {DAYS} --runs {runs} --out contract.json\n"
        f"  2. Send contract.json to {peers}, to run: liftworks job sign contract.json\n"
        f"  3. When the file comes back, run: liftworks job sign contract.json\n"
        f"Then try again. {advice}"
    )


def _saved(folder: Path, name: str, source: str) -> Path:
    """Never over a draft that its user has edited."""
    files = (folder / f"{name}{f'-{number}' * (number > 1)}.job" for number in count(1))
    file = next(each for each in files if not each.exists() or each.read_bytes() == source.encode())
    with staged(folder) as scratch:
        (scratch / file.name).write_bytes(source.encode())
    return file


def _draft(party: Party, plan: Plan, members: Sequence[Member], contracts: Sequence[Contract]) -> str:
    names = {str(member.role): member.name for member in members}
    listings = {party.card.name: catalogue(party, party.card.name)}
    for peer in {names[role] for role in plan.inputs.values()} - {party.card.name}:
        with suppress(PeerError):  # the program then asks for whole tables, and the peer checks it when signing
            listings[peer] = ask_for_catalogue(party, peer)
    selections = {}
    for name, role in plan.inputs.items():
        if table := getattr(plan, name):
            whole = Selection(party=names[role], table=table)
            selections[name] = _as_before(plan, whole, contracts) or _as_listed(plan, whole, listings)
    limits = Limits(time=30 * SECONDS["d"]) if plan.long_lived else Limits()
    return write_program(plan, names, selections, limits, then=plan.followed_by)


def _as_before(plan: Plan, whole: Selection, contracts: Sequence[Contract]) -> Selection | None:
    """A model must be given a table with the masks that it was trained with."""
    for step in (step for contract in contracts for step in contract.terms.program.steps):
        if "model" in step.settings and step.settings["model"] == getattr(plan, "model", None):
            for table in (table for table in step.tables if table.party == whole.party):
                if table.table == whole.table:
                    return table
                if masks := tuple(mask for mask in table.masks if mask.kind != "drop"):
                    return whole.model_copy(update={"masks": masks})
    return None


def _as_listed(plan: Plan, whole: Selection, listings: Mapping[str, Catalogue]) -> Selection:
    if (listed := listings.get(whole.party, {}).get(whole.table)) is None:
        return whole
    wanted = [name for name in listed.granted(plan.kind) if listed.columns[name] == "id" or not plan.reads_ids_only]
    return whole.model_copy(update={"columns": tuple(wanted) or None})


def _peers(party: Party, members: Sequence[Member]) -> str:
    return " and ".join(member.name for member in members if member != party.card.member)
