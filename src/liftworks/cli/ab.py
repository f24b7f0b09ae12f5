"""`liftworks ab ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Design trials, and evaluate them.", rich_markup_mode=None)
