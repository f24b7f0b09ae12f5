"""The flow behind `liftworks ab design`."""

from datetime import date
from pathlib import Path
from typing import Any

from prefect import flow

from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.ab import parameters as ab
from liftworks.flows.ab.checks import input_path, next_free_folder
from liftworks.flows.entry import tidied
from liftworks.menus.request import Request
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import path_or_url

USUAL_WEEKS, MAX_WEEKS = 4, 104


@flow(name="design")
@tidied
def design(
    data: ab.History = "",
    menus: ab.Menus = "",
    start: ab.Start = "",
    weeks: ab.Weeks = None,
    out: p.OutFolder = "trial",
    split: ab.NewSplit = "control=0.5,treatment=0.5",
    control: ab.NewControl = "",
    vary: ab.Vary = False,
    traffic: ab.Traffic = False,
    lift: ab.Lift = None,
    seed: p.Seed = 0,
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    encoding: p.Encoding = "",
    answers: p.Answers = None,
    by: ab.By = "auto",
    washout: ab.Washout = None,
    learn: ab.Learn = False,
    budget: ab.LearningBudget = None,
    max_rate: p.MaxRate = 0.3,
) -> Outcome:
    """Assign shops, customers, periods or users to arms, and say what the trial can detect."""
    folder, first_day = checks.output_folder(out, sample=not data), _day(start)
    checks.whole_number("weeks", USUAL_WEEKS if weeks is None else weeks, 1, MAX_WEEKS)
    checks.whole_number("washout", washout or 0, 0, 7 * MAX_WEEKS)
    request = Request(objective="gmv", budget=budget, max_rate=max_rate)
    checks.model_and_seed("", seed)
    if lift is not None and not 0 < abs(lift) <= 1:
        raise InputError(f"--lift is a share of up to 1, such as 0.05 for 5%, not {lift:g}.")
    options: dict[str, Any] = {
        "split": parse_split(split),
        "weeks": weeks,
        "control": control,
        "lift": lift,
        "seed": seed,
    }
    if traffic and (menus or vary or learn or by != "auto" or not data or not first_day):
        raise InputError("--traffic needs DATA (ad events, or a list of ids) and --start, and takes no menus.")
    if (learn and menus) or (data and not (menus or traffic or learn)):
        raise InputError(
            "Give the menus to try with --menus, or have them chosen with --learn, or split users with --traffic."
        )
    if budget is not None and not learn:
        raise InputError("--budget goes with --learn. For given menus, set it when you recommend them.")
    from liftworks.experiments.ab import simulated
    from liftworks.experiments.ab.menu_design import DesignOptions
    from liftworks.tables import Conventions
    from liftworks.tables.market.ranked_menus import check_not_simulated, read_ranked_menus
    from liftworks.tasks import results
    from liftworks.tasks.ab import trial_design
    from liftworks.tasks.campaigns.data import prepare_data

    conventions = Conventions(dates, decimal, time_zone, encoding, answers)
    if traffic and first_day:
        reading = {"headers": parse_mapping(columns), "conventions": conventions, "weeks": weeks or USUAL_WEEKS}
        return trial_design.write_design(
            trial_design.split_traffic(path_or_url(data), first_day, options | reading), folder, []
        )
    settings = DesignOptions(**options, by=by, vary=vary or learn, learning=learn, washout=washout)
    with workspace() as scratch:
        source, table = (path_or_url(data), None) if data else simulated.write_history(scratch)
        _refuse_to_overwrite_history(source, folder)
        prepared, more = prepare_data(str(source), columns or [], scratch, conventions), list[str]()
        results.check_store()
        if learn:
            _refuse_to_overwrite_design(folder if data else next_free_folder(folder))
            from liftworks.flows.campaigns.train import model_of
            from liftworks.tasks.campaigns.sellers import apply_adoptions

            amended = apply_adoptions(prepared)
            ranked, *more = trial_design.choose_learning_menus(
                amended, model_of(amended, seed), settings, request, budget
            )
        else:
            ranked = read_ranked_menus(file := input_path(menus) or table or Path())
            check_not_simulated(file, prepared.open())
        designed = trial_design.design_trial(prepared, ranked, first_day, settings)
    return trial_design.write_design(designed, folder if data else next_free_folder(folder), more)


def _day(start: str) -> date | None:
    try:
        day = date.fromisoformat(start.strip()) if start else None
    except ValueError:
        day = date.min
    if day and not 1971 <= day.year < 2200:
        raise InputError(f"--start is {start!r}. Write the first day like 2026-03-31.")
    return day


def _refuse_to_overwrite_history(data: Path | str, folder: Path) -> None:
    if folder.resolve() == Path(data).resolve():
        raise InputError(f"The trial's campaigns.csv would replace the history in {data}. Choose another --out.")


def _refuse_to_overwrite_design(folder: Path) -> None:
    """Before any training. Every file is checked as the design is written."""
    from liftworks.experiments.ab.plan import FILE

    if (folder / FILE).exists():
        raise InputError(f"{folder} holds a design already, whose trial may be running. Choose another --out.")
