"""`liftworks party ...`"""

import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from liftworks.errors import InputError

if TYPE_CHECKING:
    from liftworks.jobs.entries import PartyCard, RegisteredTable
    from liftworks.jobs.party import Party

app = typer.Typer(no_args_is_help=True, help="Set up and run one organisation's side.", rich_markup_mode=None)


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="The name by which peers know this party.")],
    role: Annotated[Literal["publisher", "advertiser", "matcher"], typer.Option(help="Its role in every job.")],
    address: Annotated[str, typer.Option(help="HOST:PORT of its server. A publisher has none.")] = "127.0.0.1:7431",
    card: Annotated[Path | None, typer.Option(help="Also write the party's card to this file.")] = None,
) -> None:
    """Create this home's party, with a new key."""
    from liftworks.jobs.documents import write
    from liftworks.jobs.party import Party

    if card and card.expanduser().exists():
        raise InputError(f"{card} exists already. Choose another file for --card.")
    party = Party.create(name, role, address)
    print(f"Created {_of_card(party.card)}\nIts key is in {party.folder}.")
    if card:
        write(party.card, card.expanduser())
    print(f"Next, send {card or 'the output of `liftworks party card`'} to each peer.")


@app.command()
def card(
    address: Annotated[str, typer.Option(help="Change the party's address to this HOST:PORT first.")] = "",
) -> None:
    """Print the card that peers need in order to trust this party. It holds no secret."""
    party = _party().moved_to(address) if address else _party()
    print(party.card.model_dump_json(indent=2))


@app.command()
def trust(
    card: Annotated[Path, typer.Argument(help="A file with the output of the peer's `liftworks party card`.")],
    fingerprint: Annotated[str, typer.Option(help="Refuse the card unless it has this fingerprint.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Accept a new certificate for a known name.")] = False,
) -> None:
    """Pin a peer's certificate. That grants it no table."""
    from liftworks.jobs.entries import PartyCard, read

    peer = read(PartyCard, card.expanduser())
    _party().trust(peer, fingerprint=fingerprint or None, replace=replace)
    print(f"Trusted {_of_card(peer)}")
    if not fingerprint:
        print("Confirm the fingerprint with its owner, by another route than the card took.")


@app.command()
def distrust(peer: Annotated[str, typer.Argument(help="The peer's name.")]) -> None:
    """Forget a peer, and withdraw all that was granted to it. A job that is running goes on."""
    _party().distrust(peer)
    print(f"{peer} is no longer trusted.")


@app.command()
def register(
    name: Annotated[str, typer.Argument(help="The name by which jobs ask for the table.")],
    file: Annotated[Path, typer.Argument(help="It is read where it lies, at each job.")],
) -> None:
    """Enter a file and its columns in the catalogue. That grants it to nobody."""
    print(f"Registered {_of_table(_party().register(name, file))}")


@app.command()
def grant(
    table: Annotated[str, typer.Argument(help="The table's name.")],
    to: Annotated[str, typer.Option(help="The peer whose contracts may use it.")],
    uses: Annotated[
        list[str], typer.Option("--for", help="match, train, predict, serve or measure, with commas between.")
    ],
    columns: Annotated[
        list[str] | None, typer.Option(help="Only these, with commas between. By default all, now and later.")
    ] = None,
) -> None:
    """Let a peer see a table's metadata and ask for it in a contract. Nothing runs until one is signed."""
    party = _party()
    known = party.table(table).columns  # a name may hold a comma
    named = [part for value in columns or [] for part in ([value] if value in known else _listed([value]))]
    print(f"Granted {_of_table(party.grant(table, to, _listed(uses), named if columns else None))}")


@app.command()
def withdraw(
    table: Annotated[str, typer.Argument(help="The table's name.")],
    peer: Annotated[str, typer.Option("--from", help="The peer that loses its grants.")],
    uses: Annotated[list[str] | None, typer.Option("--for", help="Only for these uses.")] = None,
) -> None:
    """Take back a grant, from the next run on. `liftworks job revoke` also stops a run that is under way."""
    print(f"Now {_of_table(_party().withdraw(table, peer, _listed(uses)))}")


@app.command()
def catalogue(peer: Annotated[str, typer.Argument(help="A peer that is serving.")]) -> None:
    """Ask a peer which tables and columns it grants this party."""
    from liftworks.jobs.runtime.handshake import ask_for_catalogue

    if not (tables := ask_for_catalogue(_party(), peer)):
        print(f"{peer} grants this party no table.")
    for name, listing in tables.items():
        print(f"{name}: {_of_columns(listing.columns)}")
        for use, columns in listing.uses.items():
            print(f"  for {use}: {_of_grant(columns)}")


@app.command()
def unregister(name: Annotated[str, typer.Argument(help="The table's name.")]) -> None:
    """Take a table out of the catalogue. Its file stays."""
    _party().unregister(name)
    print(f"{name} is no longer registered.")


@app.command()
def show() -> None:
    """Show this party, its peers and its tables."""
    party = _party()
    print(f"This is {_of_card(party.card)}")
    print("\nPeers:", *map(_of_card, party.peers().values()) if party.peers() else ["none"], sep="\n")
    print("\nTables:", *map(_of_table, party.tables().values()) if party.tables() else ["none"], sep="\n")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 takes calls from other machines.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(help="By default, that of the party's address.")] = None,
) -> None:
    """Run this party's side of its peers' jobs, until Ctrl-C."""
    from liftworks.jobs.entries import host_and_port
    from liftworks.jobs.runtime.server import Server, listen

    party = _party()
    card_host, card_port = host_and_port(party.card.address)
    listening = listen(host, card_port if port is None else port)
    server = Server(party, listening, say=_log)
    if host == "127.0.0.1" and card_host not in (host, "localhost"):
        print(f"Only this machine can call. To take calls at {card_host}, add --host 0.0.0.0.", file=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: server.stop())
    print(f"Serving as {party.card.member} on {host}:{listening.getsockname()[1]}.", flush=True)
    with suppress(KeyboardInterrupt):
        server.serve()


def _party() -> "Party":
    from liftworks.jobs.party import Party

    return Party.open()


def _listed(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",")]


def _of_card(card: "PartyCard") -> str:
    where = "" if card.role == "publisher" else f", at {card.address}"  # a publisher only calls
    return f"{card.member}{where}\n  fingerprint {card.member.fingerprint}"


def _of_table(table: "RegisteredTable") -> str:
    grants = [f"to {grant.peer} for {grant.use}: {_of_grant(grant.columns)}" for grant in table.grants]
    return "\n  ".join([f"{table.name}: {table.path}", _of_columns(table.columns), *(grants or ["granted to no peer"])])


def _of_columns(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{name!r} ({kind})" for name, kind in columns.items())


def _of_grant(columns: Sequence[str] | None) -> str:
    return "every column" if columns is None else ", ".join(map(repr, columns))


def _log(line: str) -> None:
    sys.stderr.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}\n")  # in one piece, since threads share it
