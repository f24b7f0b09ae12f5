"""`liftworks ab ...`"""

from typing import Annotated, Literal

import typer

from liftworks.cli.campaigns import Answers, Columns, Dates, DecimalMark, Encoding, OutFolder, TimeZone
from liftworks.cli.running import argument, option, run_flow
from liftworks.flows import parameters as p
from liftworks.flows.ab import parameters as ab

app = typer.Typer(no_args_is_help=True, help="Design trials, and evaluate them.", rich_markup_mode=None)


@app.command()
def design(
    data: Annotated[str, argument(ab.History, "DATA")],
    start: Annotated[str, option(ab.Start)],
    out: OutFolder,
    weeks: Annotated[int | None, option(ab.Weeks)] = None,
    menus: Annotated[str, option(ab.Menus)] = "",
    by: Annotated[Literal["auto", "shop", "customer", "period"], option(ab.By)] = "auto",
    washout: Annotated[int | None, option(ab.Washout)] = None,
    learn: Annotated[bool, option(ab.Learn, "--learn")] = False,
    budget: Annotated[float | None, option(ab.LearningBudget)] = None,
    max_rate: Annotated[float, option(p.MaxRate)] = 0.3,
    split: Annotated[str, option(ab.NewSplit)] = "control=0.5,treatment=0.5",
    control: Annotated[str, option(ab.NewControl)] = "",
    vary: Annotated[bool, option(ab.Vary, "--vary")] = False,
    traffic: Annotated[bool, option(ab.Traffic, "--traffic")] = False,
    lift: Annotated[float | None, option(ab.Lift)] = None,
    seed: Annotated[int, option(p.Seed)] = 0,
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
) -> None:
    """Assign shops, customers, periods or users to arms, and say what the trial can detect."""
    run_flow("ab.design:design", locals(), preload="liftworks.tasks.ab.trial_design")


@app.command()
def evaluate(
    data: Annotated[str, argument(ab.Results, "DATA")],
    out: OutFolder,
    control: Annotated[str, option(ab.Control)] = "",
    assignment: Annotated[str, option(ab.Assignment)] = "",
    arm: Annotated[str, option(ab.Arm)] = "arm",
    unit: Annotated[str, option(ab.Unit)] = "",
    preset: Annotated[Literal["auto", "shops", "ads"], option(ab.Preset)] = "auto",
    metrics: Annotated[list[str] | None, option(ab.Metrics, "--metric")] = None,
    lower_is_better: Annotated[list[str] | None, option(ab.LowerIsBetter)] = None,
    primary: Annotated[str, option(ab.Primary)] = "",
    split: Annotated[str, option(ab.PlannedSplit)] = "",
    design: Annotated[Literal["randomised", "observational"], option(ab.Design)] = "randomised",
    segments: Annotated[list[str] | None, option(ab.Segments, "--segment")] = None,
    empty: Annotated[Literal["ask", "unknown", "zero"], option(ab.Empty)] = "ask",
    margin: Annotated[float | None, option(ab.Margin)] = None,
    day: Annotated[str, option(ab.Day)] = "",
    conversion_window: Annotated[int, option(ab.ConversionWindow)] = 30,
    non_targeting: Annotated[str, option(ab.NonTargeting)] = "",
    columns: Columns = None,
    dates: Dates = "auto",
    decimal: DecimalMark = "auto",
    time_zone: TimeZone = "",
    encoding: Encoding = "",
    answers: Answers = None,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
) -> None:
    """Say what to do about a trial, and what it did to each metric."""
    parameters = {name: value for name, value in locals().items() if name != "seed"}  # nothing here is left to chance
    run_flow("ab.evaluate:evaluate", parameters, preload="liftworks.tasks.ab.trial_evaluation")
