"""The `web` commands for sellers' links and the API's tokens."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from liftworks.errors import InputError
from liftworks.online.address import PORT, public_url
from liftworks.online.database import OnlineStore

app = typer.Typer()

LinkDays = Annotated[int, typer.Option(help="For how long a link works.")]


@app.command()
def link(shop_id: Annotated[str, typer.Argument(help="As in the data.")], days: LinkDays = 90) -> None:
    """Print a new link that signs a seller in to their shop. Its token also reads that shop's menus in the API."""
    print(_links([shop_id], days)[shop_id])


@app.command()
def links(out: Annotated[Path, typer.Option(help="A CSV file, which only you can read.")], days: LinkDays = 90) -> None:
    """Write a new link for every published shop."""
    import pandas as pd

    from liftworks.files import staged
    from liftworks.online import publications
    from liftworks.tables import write_csv

    with staged(out.parent) as scratch:
        made = _links(publications.shop_ids(OnlineStore()), days)
        (scratch / out.name).touch(mode=0o600)
        write_csv(pd.DataFrame(made.items(), columns=["shop_id", "link"]), scratch / out.name)
    print(f"Wrote {len(made):,} links to {out}. Send each seller only their own.")


@app.command()
def token(
    scope: Annotated[
        Literal["menus", "ads"], typer.Argument(help="menus reads and quotes any shop's, and ads serves ads.")
    ],
    name: Annotated[str, typer.Option(help="A reminder of who holds it.")] = "",
    days: Annotated[int | None, typer.Option(help="For how long it works. By default, until it is revoked.")] = None,
) -> None:
    """Print a new token for the API. It cannot be shown again."""
    from liftworks.online import tokens

    print(secret := tokens.issue(OnlineStore(), scope, name, days))
    print(f"To end it: liftworks web revoke {tokens.id_of(secret)}", file=sys.stderr)


@app.command(name="tokens")
def list_tokens() -> None:
    """List the tokens and the sellers' links, by their ids."""
    from liftworks.online import tokens

    for each in tokens.every(OnlineStore()):
        until = f"until {each.expires_at[:10]}" if each.expires_at else ""
        print(f"{each.id}  {each.scope:5}  {each.state:7}  {until:16}  {each.name!r}")


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="[ID]", help="A token's id, or the token.")] = "",
    shop: Annotated[str | None, typer.Option(help="End all of this shop's links instead.")] = None,
) -> None:
    """End a token or a shop's links, from the next request on."""
    from liftworks.online import tokens

    if bool(token_id) == (shop is not None):
        raise InputError("Give either a token's id or --shop. `liftworks web tokens` lists both.")
    print(f"Revoked: {tokens.revoke(OnlineStore(), token_id, shop):,}.")


def _links(shop_ids: list[str], days: int) -> dict[str, str]:
    from liftworks.online import tokens

    store = OnlineStore()
    url = public_url() or store.setting("address") or f"http://127.0.0.1:{PORT}"
    return {shop: f"{url}/enter?token={made}" for shop, made in tokens.issue_for_shops(store, shop_ids, days).items()}
