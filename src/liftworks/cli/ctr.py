"""`liftworks ctr ...`"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import typer

from liftworks.cli.running import option, run_flow
from liftworks.errors import InputError
from liftworks.flows.audience.parameters import Ids, Region
from liftworks.flows.ctr import parameters as p
from liftworks.flows.parameters import HoldoutDays

app = typer.Typer(no_args_is_help=True, help="Train and use a click model across two parties.", rich_markup_mode=None)

Publisher = Annotated[str, option(p.Publisher)]
Advertiser = Annotated[str, option(p.Advertiser)]
Model = Annotated[str, option(p.Model)]
Peer = Annotated[str, option(p.Peer)]
UnusedSeed = Annotated[int, typer.Option(hidden=True)]  # taken, as by every command


@app.command()
def train(
    publisher: Publisher,
    advertiser: Advertiser,
    model: Model,
    label: Annotated[str, option(p.Label)] = "clicked",
    positive_only: Annotated[bool, option(p.PositiveOnly, "--positive-only")] = False,
    prior: Annotated[float | None, option(p.Prior)] = None,
    encryption: Annotated[Literal["seal", "paillier", "none"], option(p.Encryption)] = "seal",
    ids: Annotated[Literal["auto", "raw", "google", "meta", "uid2"], option(Ids)] = "auto",
    region: Annotated[str, option(Region)] = "",
    categorical: Annotated[list[str] | None, option(p.Categorical)] = None,
    epochs: Annotated[int, option(p.Epochs)] = 4,
    trials: Annotated[int, option(p.Trials)] = 0,
    batch_size: Annotated[int, option(p.BatchSize)] = 4096,
    embedding_noise: Annotated[float, option(p.EmbeddingNoise)] = 0.05,
    max_leakage: Annotated[float, option(p.MaxLeakage)] = 0.35,
    cut: Annotated[int | None, option(p.Cut)] = None,
    label_epsilon: Annotated[float, option(p.LabelEpsilon)] = 1.0,
    gradient_noise: Annotated[float, option(p.GradientNoise)] = 4.0,
    bottom: Annotated[str, option(p.Bottom)] = "512,256,64",
    interactive: Annotated[int, option(p.Interactive)] = 1024,
    top: Annotated[str, option(p.Top)] = "256,256",
    peer: Peer = "",
    seed: Annotated[int, option(p.Seed)] = 0,
) -> None:
    """Train FedDNN, tuned if --trials is given, audit its leakage, and make it its name's champion."""
    parameters = dict(locals())
    if not trials:
        del parameters["trials"]
    _run("train:tune" if trials else "train:train", parameters)


@app.command()
def predict(
    publisher: Publisher,
    advertiser: Advertiser,
    model: Model,
    out: Annotated[str, option(p.OutFile)],
    max_leakage: Annotated[float | None, option(p.MaxLeakageNow)] = None,
    peer: Peer = "",
    seed: UnusedSeed = 0,
) -> None:
    """Give each of the publisher's rows its chance of a click."""
    _run("predict:predict", {name: value for name, value in locals().items() if name != "seed"})


@app.command()
def retrain(
    publisher: Publisher,
    advertiser: Advertiser,
    model: Model,
    holdout_days: Annotated[int, option(HoldoutDays)] = 7,
    peer: Peer = "",
    seed: UnusedSeed = 0,
) -> None:
    """Train a challenger on new days with the champion's settings, and promote it only if it does better."""
    _run("retrain:retrain", {name: value for name, value in locals().items() if name != "seed"})


@app.command()
def rollback(model: Model) -> None:
    """Make a model's previous champion the champion again. The advertiser's half follows by itself."""
    from liftworks.registry import feddnn, versions

    feddnn.champion(model)
    print(f"Version {versions.rollback(model).number} is the champion of {model} again.")


def _run(entrypoint: str, parameters: Mapping[str, Any]) -> None:
    for name in ("publisher", "advertiser", "model"):
        if not parameters[name].strip():  # an unset shell variable must not run on the simulated sample
            raise InputError(f"--{name} is empty. Give it a value.")
    run_flow(f"ctr.{entrypoint}", parameters, preload="liftworks.tasks.ctr.training")
