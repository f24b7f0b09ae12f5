"""`liftworks party ...`"""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from liftworks.jobs.entries import Card, Table
    from liftworks.jobs.party import Party

app = typer.Typer(no_args_is_help=True, help="Set up and run one organisation's side.", rich_markup_mode=None)


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="The name by which peers know this party.")],
    role: Annotated[Literal["publisher", "advertiser", "matcher"], typer.Option(help="Its role in every job.")],
    address: Annotated[str, typer.Option(help="HOST:PORT at which peers reach its server.")] = "127.0.0.1:7431",
) -> None:
    """Create this home's party, with a new key."""
    from liftworks.jobs.party import Party

    party = Party.create(name, role, address)
    print(f"Created {_of_card(party.card)}\nIts key is in {party.folder}.")
    print("Next, send the output of `liftworks party card` to each peer.")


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
    """Pin a peer's certificate. That offers it no table."""
    from liftworks.jobs.entries import Card, read

    peer = read(Card, card.expanduser())
    _party().trust(peer, fingerprint=fingerprint or None, replace=replace)
    print(f"Trusted {_of_card(peer)}")
    if not fingerprint:
        print("Confirm the fingerprint with its owner, by another route than the card took.")


@app.command()
def distrust(peer: Annotated[str, typer.Argument(help="The peer's name.")]) -> None:
    """Forget a peer, and withdraw all that was offered to it. A job that is running goes on."""
    _party().distrust(peer)
    print(f"{peer} is no longer trusted.")


@app.command()
def register(
    name: Annotated[str, typer.Argument(help="The name by which jobs ask for the table.")],
    file: Annotated[Path, typer.Argument(help="It is read where it lies, at each job.")],
    to: Annotated[list[str] | None, typer.Option(help="A peer whose jobs may use it. Repeat for more.")] = None,
    uses: Annotated[
        list[str] | None,
        typer.Option("--for", help="A kind of job to allow, by default match. Repeat for more."),
    ] = None,
    ids: Annotated[
        Literal["raw", "google", "meta", "uid2"] | None, typer.Option(help="The id profile that jobs must use.")
    ] = None,
    protocol: Annotated[
        Literal["ecdh", "kkrt", "matcher"] | None, typer.Option(help="The protocol that matches must use.")
    ] = None,
    min_size: Annotated[int, typer.Option(min=0, help="The least --min-size that a match may have.")] = 100,
) -> None:
    """Enter a file in the catalogue, or change its terms."""
    kinds = _listed(uses) or ["match"]
    table = _party().register(name, file, to=_listed(to), uses=kinds, ids=ids, protocol=protocol, min_size=min_size)
    print(f"Registered {_of_table(table)}")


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
    from liftworks.jobs.serving import Server, listen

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


def _of_card(card: "Card") -> str:
    return f"{card.member}, at {card.address}\n  fingerprint {card.member.fingerprint}"


def _of_table(table: "Table") -> str:
    offer = f"{', '.join(table.offered_to)} for {', '.join(table.uses)}" if table.offered_to else "no peer"
    terms = [f"--{name} {value}" for name, value in [("ids", table.ids), ("protocol", table.protocol)] if value]
    return f"{table.name}: {table.path}\n  " + "; ".join(
        [f"offered to {offer}", *terms, f"--min-size {table.min_size}"]
    )


def _log(line: str) -> None:
    sys.stderr.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}\n")  # in one piece, since threads share it
