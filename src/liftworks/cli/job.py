"""`liftworks job ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Agree on a program with another party, and run it.", rich_markup_mode=None)
