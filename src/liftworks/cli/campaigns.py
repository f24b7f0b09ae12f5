"""`liftworks campaigns ...`"""

from typing import Annotated, Any, Literal

import typer

from liftworks.cli.running import argument, option, options_of, run_flow
from liftworks.flows import parameters as p

app = typer.Typer(no_args_is_help=True, help="Learn from order logs, and recommend menus.", rich_markup_mode=None)

Data = Annotated[str, argument(p.Data, "DATA")]
Columns = Annotated[list[str] | None, option(p.Columns, "--column")]
Dates = Annotated[Literal["auto", "dmy", "mdy", "ymd"], option(p.Dates)]
DecimalMark = Annotated[Literal["auto", "point", "comma"], option(p.DecimalMark)]
TimeZone = Annotated[str, option(p.TimeZone)]
Encoding = Annotated[str, option(p.Encoding)]
Answers = Annotated[list[str] | None, option(p.Answers, "--answer")]
Seed = Annotated[int, option(p.Seed)]
NewModel = Annotated[str, option(p.NewModel)]
OutFolder = Annotated[str, option(p.OutFolder)]


@app.command()
def prepare(
    data: Data,
    out: OutFolder,
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
    remember: Annotated[bool, option(p.Remember, "--remember")] = False,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
) -> None:
    """Check the input tables, and write them with what was found."""
    del seed
    run_flow("prepare:prepare", locals())


@app.command()
def train(
    data: Data,
    model: NewModel = "",
    trials: Annotated[int, option(p.Trials)] = 0,
    variant: Annotated[
        Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"], option(p.Variant)
    ] = "auto",
    seed: Seed = 0,
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
) -> None:
    """Train DMCNet, tuned if --trials is given, and make it its name's champion."""
    if trials:
        run_flow("train:tune", locals())
    else:
        del trials
        run_flow("train:train", locals())


@app.command()
def score(
    offers: Annotated[str, argument(p.Offers, "OFFERS")],
    model: Annotated[str, option(p.ScoringModel)],
    out: Annotated[str, option(p.OutFile)],
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
) -> None:
    """Give each offer the chance that it is triggered."""
    del seed
    run_flow("score:score", locals(), preload="liftworks.tasks.campaigns.scoring")


@app.command()
def recommend(
    data: Data,
    out: OutFolder,
    model: Annotated[str, option(p.AnsweringModel)] = "",
    search: Annotated[Literal["best", "usm", "greedy", "exhaustive"], option(p.Search)] = "best",
    tiers: Annotated[int, option(p.Tiers)] = 3,
    exact_tiers: Annotated[bool, option(p.ExactTiers, "--exact-tiers")] = False,
    min_gap: Annotated[float | None, option(p.MinGap)] = None,
    step: Annotated[float | None, option(p.Step)] = None,
    threshold_step: Annotated[float | None, option(p.ThresholdStep)] = None,
    max_rate: Annotated[float, option(p.MaxRate)] = 0.3,
    objective: Annotated[Literal["gmv-no-loss", "gmv", "profit"], option(p.Objective)] = "gmv-no-loss",
    margin: Annotated[float | None, option(p.Margin)] = None,
    budget: Annotated[float | None, option(p.Budget)] = None,
    max_change: Annotated[float | None, option(p.MaxChange)] = None,
    max_changed_shops: Annotated[int | None, option(p.MaxChangedShops)] = None,
    explore: Annotated[bool, option(p.Explore, "--explore")] = False,
    current: Annotated[str, option(p.Current)] = "",
    locks: Annotated[str, option(p.Locks)] = "",
    publish: Annotated[bool, option(p.Publish, "--publish")] = False,
    seed: Seed = 0,
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
) -> None:
    """Give every shop its three best menus, as menus.csv and report.html."""
    run_flow("recommend:recommend", locals(), preload="liftworks.tasks.campaigns.menus")


@app.command()
@options_of(recommend)
def retrain(
    data: Data,
    model: NewModel = "",
    holdout_days: Annotated[int, option(p.HoldoutDays)] = 7,
    out: Annotated[str, option(p.MenusFolder)] = "",
    seed: Seed = 0,
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
    **menus: Any,
) -> None:
    """Train a challenger on new days, promote it only if it beats the champion, and recommend if --out is given."""
    run_flow("retrain:retrain", locals())


@app.command()
def rollback(model: Annotated[str, typer.Option(help="The registered model.")]) -> None:
    """Make a model's previous champion the champion again."""
    from liftworks.registry import versions

    version = versions.rollback(model)
    print(f"Version {version.number} is the champion of {model} again.")
