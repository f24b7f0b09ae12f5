"""`liftworks web ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Serve sellers and ad requests.", rich_markup_mode=None)
