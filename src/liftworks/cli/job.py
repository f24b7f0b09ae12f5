"""`liftworks job ...`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.errors import InputError
from liftworks.flows.settings import JobSettings

if TYPE_CHECKING:
    from liftworks.jobs.contracts import Contract
    from liftworks.jobs.language import Program
    from liftworks.jobs.party import Party

app = typer.Typer(
    no_args_is_help=True, help="Agree on a program with another party, and run it.", rich_markup_mode=None
)

ProgramFile = Annotated[Path, typer.Argument(metavar="PROGRAM", help="A program's file.")]
Named = Annotated[str, typer.Argument(metavar="CONTRACT", help="A contract's name, id or file, or its program's file.")]


@app.command()
def check(
    program: ProgramFile,
    grants: Annotated[
        bool, typer.Option("--grants", help="Also check it against this party's tables and its serving peers'.")
    ] = False,
) -> None:
    """Compile a program, and show each party's plan."""
    from liftworks.jobs.contracts.lookup import check_everyones_grants
    from liftworks.jobs.language.explanations import split

    _, compiled = _compiled(program)
    if grants:
        check_everyones_grants(_party(), compiled)
    print(split(compiled))


@app.command()
def explain(
    what: Annotated[str, typer.Argument(metavar="FILE", help="A program or a contract, or a contract's name or id.")],
) -> None:
    """Say in plain words what each party gives and learns."""
    from liftworks.jobs import contracts, language
    from liftworks.jobs.contracts import descriptions, storage

    if not (file := Path(what).expanduser()).is_file():
        print(descriptions.explanation(storage.all_named(_party(), what)[0]))
    elif storage.is_contract(file):
        print(descriptions.explanation(contracts.load(file)))
    else:
        print(language.explain(_compiled(file)[1]))


@app.command()
def propose(
    program: ProgramFile,
    out: Annotated[Path, typer.Option(help="The contract's file, to send to the other parties.")],
    days: Annotated[float, typer.Option(help="It expires after so many days.")] = 30,
    runs: Annotated[int, typer.Option(help="How often each step may run.")] = 10,
) -> None:
    """Make a contract for a program, and sign it."""
    from liftworks.jobs import contracts
    from liftworks.jobs.contracts import descriptions, storage

    source, _ = _compiled(program)
    if (out := out.expanduser()).is_dir() or out.resolve() == program.expanduser().resolve():
        raise InputError(f"{out} is {'a folder' if out.is_dir() else 'the program'}. Choose another file for --out.")
    contract = contracts.propose(_party(), source, name=storage.name_for(program), days=days, runs=runs)
    contracts.save(contract, out)
    print(descriptions.explanation(contract), _next(contract, out, is_new=True), sep="\n\n")


@app.command()
def sign(
    file: Annotated[Path, typer.Argument(help="A contract's file. The signature is added to it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even at a terminal.")] = False,
) -> None:
    """Verify a contract and sign it. On one that is signed already, gather the other parties' signatures."""
    from liftworks.jobs import contracts
    from liftworks.jobs.contracts import descriptions, storage
    from liftworks.jobs.contracts.signing import check_signable

    party, contract = _party(), contracts.load(file := file.expanduser())
    if is_new := not storage.file_of(party, contract.id).exists():
        check_signable(party, contract)
        print(descriptions.explanation(contract), end="\n\n")
        if sys.stdin.isatty() and not yes:
            typer.confirm(f"Sign this as {party.card.name}?", abort=True)
    if (signed := contracts.sign(party, contract)) != contract:
        contracts.save(signed, file)
    print(_next(signed, file, is_new))


@app.command()
@flags_of(JobSettings)
def run(flags: Flags) -> None:
    """As the publisher, run each step of a signed program with the peers, who must be serving."""
    with flow_runner() as run_flow:
        import liftworks.tasks.job  # noqa: F401
        from liftworks.flows.job import run

        run_flow(run, flags)


@app.command()
def revoke(contract: Named) -> None:
    """End a contract for good. Runs that are under way stop on all sides."""
    from liftworks.jobs import contracts
    from liftworks.jobs.contracts import storage

    for each in storage.all_named(party := _party(), contract):
        contracts.revoke(party, each)
        print(f"Revoked {each}.")


@app.command("list")
def list_contracts() -> None:
    """Show the contracts that this party has signed, the latest first."""
    from liftworks.jobs.contracts import descriptions, record, storage

    with record.opened(party := _party()) as entries:
        lines = [descriptions.status(party, contract, entries) for contract in storage.signed_contracts(party)]
    print("\n".join(lines) or f"{party.card.name} has signed no contract.")


@app.command("record")
def show_record(
    head: Annotated[str, typer.Option(help="A hash that this printed earlier. Fails if its entry is gone.")] = "",
    folder: Annotated[Path | None, typer.Option(help="Read a one-machine run's folder under `records`.")] = None,
) -> None:
    """Verify this party's record of what it signed and ran, and print it."""
    from liftworks.jobs.contracts import descriptions, record

    entries = record.verified(_party(folder), head)
    for entry in entries:
        print(descriptions.line_of(entry))
    print(f"The record is intact. Its head is {entries[-1].hash}" if entries else "The record is empty.")


def _party(folder: Path | None = None) -> "Party":
    from liftworks.jobs.party import Party

    return Party.open(folder=folder)


def _compiled(file: Path) -> tuple[str, "Program"]:
    from liftworks.jobs.contracts.storage import is_contract
    from liftworks.jobs.language import ProgramError, compile_program, read_source

    if is_contract(file := file.expanduser()):
        raise InputError(f"{file} is not a program. If it is a contract, use `liftworks job explain` or `sign`.")
    try:
        return (source := read_source(file)), compile_program(source)
    except ProgramError as error:
        raise InputError(f"{file}, line {error.line}: {error.fault}") from None


def _next(contract: "Contract", file: Path, is_new: bool) -> str:
    done = f"Signed {contract}." if is_new else f"Gathered the signatures on {contract}."
    if contract.unsigned:
        peers = " and then ".join(contract.unsigned)
        return f"{done} Send {file} to {peers} for `liftworks job sign`, and run that here too when it comes back."
    return f"{done} All have signed." + f" Send {file} back, so that the others hold this signature." * is_new
