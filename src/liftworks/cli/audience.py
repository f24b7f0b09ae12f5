"""`liftworks audience ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Match audiences privately, and screen users.", rich_markup_mode=None)
