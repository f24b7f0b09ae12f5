"""`liftworks ab ...`"""

import typer

from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.flows.ab.settings import DesignSettings, EvaluateSettings

app = typer.Typer(no_args_is_help=True, help="Design trials, and evaluate them.", rich_markup_mode=None)


@app.command()
@flags_of(DesignSettings)
def design(flags: Flags) -> None:
    """Assign shops, customers, periods or users to arms, and say what the trial can detect."""
    with flow_runner() as run:
        import liftworks.tasks.ab.trial_design  # noqa: F401
        from liftworks.flows.ab.design import design

        run(design, flags)


@app.command()
@flags_of(EvaluateSettings)
def evaluate(flags: Flags) -> None:
    """Say what to do about a trial, and what it did to each metric."""
    with flow_runner() as run:
        import liftworks.tasks.ab.trial_evaluation  # noqa: F401
        from liftworks.flows.ab.evaluate import evaluate

        run(evaluate, flags)
