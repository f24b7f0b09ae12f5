"""`liftworks ctr ...`"""

from typing import Annotated

import typer

from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.flows.ctr import settings

app = typer.Typer(no_args_is_help=True, help="Train and use a click model across two parties.", rich_markup_mode=None)


@app.command()
@flags_of(settings.TuneSettings, trials=0)
def train(flags: Flags) -> None:
    """Train FedDNN, tuned if --trials is given, audit its leakage, and make it its name's champion."""
    with flow_runner() as run:
        import liftworks.tasks.ctr.training  # noqa: F401
        from liftworks.flows.ctr.train import train, tune

        if trials := flags.pop("trials"):
            run(tune, flags | {"trials": trials})
        else:
            run(train, flags)


@app.command()
@flags_of(settings.PredictSettings)
def predict(flags: Flags) -> None:
    """Give each of the publisher's rows its chance of a click."""
    with flow_runner() as run:
        import liftworks.tasks.ctr.prediction  # noqa: F401
        from liftworks.flows.ctr.predict import predict

        run(predict, flags)


@app.command()
@flags_of(settings.RetrainSettings)
def retrain(flags: Flags) -> None:
    """Train a challenger on new days with the champion's settings, and promote it only if it does better."""
    with flow_runner() as run:
        import liftworks.tasks.ctr.training  # noqa: F401
        from liftworks.flows.ctr.retrain import retrain

        run(retrain, flags)


@app.command()
def rollback(model: Annotated[str, typer.Option(help="The registered model.")]) -> None:
    """Make a model's previous champion the champion again. The advertiser's half follows by itself."""
    from liftworks.registry import feddnn, versions

    feddnn.champion(model)
    print(f"Version {versions.rollback(model).number} is the champion of {model} again.")
