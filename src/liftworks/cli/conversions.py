"""`liftworks conversions ...`"""

import typer

from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.flows.conversions.settings import MeasureSettings

app = typer.Typer(no_args_is_help=True, help="Measure what ads brought, privately.", rich_markup_mode=None)


@app.command()
@flags_of(MeasureSettings)
def measure(flags: Flags) -> None:
    """Compare the arms' CVR, CPA and return on ad spend, without showing who converted."""
    with flow_runner() as run:
        import liftworks.tasks.conversions.measuring  # noqa: F401
        from liftworks.flows.conversions.measure import measure

        run(measure, flags)
