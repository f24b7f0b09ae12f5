"""`liftworks ctr ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Train and use a click model across two parties.", rich_markup_mode=None)
