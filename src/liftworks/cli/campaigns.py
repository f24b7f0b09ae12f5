"""`liftworks campaigns ...`"""

from typing import Annotated

import typer

from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.flows.campaigns import settings
from liftworks.flows.campaigns.export_settings import ExportSettings
from liftworks.flows.campaigns.forecast_settings import ForecastSettings

app = typer.Typer(no_args_is_help=True, help="Learn from order logs, and recommend menus.", rich_markup_mode=None)


@app.command()
@flags_of(settings.PrepareSettings)
def prepare(flags: Flags) -> None:
    """Check the input tables, and write them with what was found."""
    with flow_runner() as run:
        from liftworks.flows.campaigns.prepare import prepare

        run(prepare, flags)


@app.command()
@flags_of(settings.TuneSettings, trials=0)
def train(flags: Flags) -> None:
    """Train DMCNet, tuned if --trials is given, and make it its name's champion."""
    with flow_runner() as run:
        from liftworks.flows.campaigns.train import train, tune

        if trials := flags.pop("trials"):
            run(tune, flags | {"trials": trials})
        else:
            run(train, flags)


@app.command()
@flags_of(settings.ScoreSettings)
def score(flags: Flags) -> None:
    """Give each offer the chance that it is triggered."""
    with flow_runner() as run:
        import liftworks.tasks.campaigns.scoring  # noqa: F401
        from liftworks.flows.campaigns.score import score

        run(score, flags)


@app.command()
@flags_of(settings.RecommendSettings)
def recommend(flags: Flags) -> None:
    """Give every shop its three best menus, as menus.csv and report.html."""
    with flow_runner() as run:
        import liftworks.tasks.campaigns.menus  # noqa: F401
        from liftworks.flows.recommend import recommend

        run(recommend, flags)


@app.command()
@flags_of(ForecastSettings)
def forecast(flags: Flags) -> None:
    """Value your own menus beside today's and ours, and say what past campaigns earned."""
    with flow_runner() as run:
        import liftworks.tasks.campaigns.forecast  # noqa: F401
        from liftworks.flows.campaigns.forecast import forecast

        run(forecast, flags)


@app.command()
@flags_of(ExportSettings)
def export(flags: Flags) -> None:
    """Write what a checkout needs to end the old menus and create the new ones. It calls no shop."""
    with flow_runner() as run:
        import liftworks.tasks.campaigns.export  # noqa: F401
        from liftworks.flows.campaigns.export import export

        run(export, flags)


@app.command()
@flags_of(settings.RetrainSettings)
def retrain(flags: Flags) -> None:
    """Train a challenger on new days, promote it only if it beats the champion, and recommend if --out is given."""
    with flow_runner() as run:
        from liftworks.flows.campaigns.retrain import retrain

        run(retrain, flags)


@app.command()
def rollback(model: Annotated[str, typer.Option(help="The registered model.")]) -> None:
    """Make a model's previous champion the champion again."""
    from liftworks.registry import versions

    version = versions.rollback(model)
    print(f"Version {version.number} is the champion of {model} again.")
