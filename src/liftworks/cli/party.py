"""`liftworks party ...`"""

import typer

app = typer.Typer(no_args_is_help=True, help="Set up and run one organisation's side.", rich_markup_mode=None)
