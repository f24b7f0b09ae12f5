"""The `web` commands for what sellers see and choose."""

from pathlib import Path
from typing import Annotated

import typer

from liftworks.online.database import OnlineStore

app = typer.Typer()


@app.command()
def withdraw() -> None:
    """Stop showing the published menus. Adoptions and links are kept."""
    from liftworks.online import publications

    print(f"Withdrew {publications.describe(publications.withdraw(OnlineStore()))}.")


@app.command()
def export_adoptions(out: Annotated[Path, typer.Option(help="A CSV file.")]) -> None:
    """Write what sellers have adopted, as rows of a campaigns table."""
    from liftworks.online import adoptions

    print(f"Wrote {out}. Adoptions: {adoptions.export(OnlineStore(), out):,}.")
