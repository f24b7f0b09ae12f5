"""The `web` commands for what sellers see and choose."""

from pathlib import Path
from typing import Annotated

import typer

from liftworks.errors import InputError
from liftworks.online.database import OnlineStore

app = typer.Typer()


@app.command()
def withdraw() -> None:
    """Stop offering the published menus. Shops go on running what they have, and links still work."""
    from liftworks.online import publications

    print(f"Withdrew {publications.describe(publications.withdraw(OnlineStore()))}.")


@app.command()
def approve(
    shop_ids: Annotated[list[str] | None, typer.Argument(help="By default, all whose status is change.")] = None,
    shops: Annotated[Path | None, typer.Option(help="A file that lists the shops instead.")] = None,
    include_tests: Annotated[bool, typer.Option("--include-tests", help="Also menus whose status is test.")] = False,
) -> None:
    """Adopt the first published menu for many shops at once, from tomorrow. If a listed shop is refused, all are."""
    from liftworks.online import adoptions
    from liftworks.tables import read_shop_ids

    if shop_ids and shops:
        raise InputError("Give either the shops' ids or --shops.")
    listed = list(read_shop_ids(shops.expanduser())) if shops else shop_ids or None
    start, approved, left_out = adoptions.approve(OnlineStore(), listed, tests=include_tests)
    print(f"Shops that run their first menu from {start}: {len(approved):,}.")
    for why, count in left_out.most_common():
        print(f"Left out, as the shop {why}: {count:,}.")


@app.command()
def export_adoptions(out: Annotated[Path, typer.Option(help="A CSV file.")]) -> None:
    """Write what was adopted or approved, as rows of a campaigns table."""
    from liftworks.online import adoptions

    print(f"Wrote {out}. Adoptions: {adoptions.export(OnlineStore(), out):,}.")
