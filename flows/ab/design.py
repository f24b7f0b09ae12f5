"""The flow behind `liftworks ab design`."""

from datetime import date
from pathlib import Path

from prefect import flow

from liftworks.addresses import located
from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.ab import parameters as ab
from liftworks.flows.ab.checks import input_path
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks.telling import Outcome
from liftworks.tasks.workspace import workspace

MOST_WEEKS = 104


@flow(name="design")
def design(
    data: ab.History = "",
    menus: ab.Menus = "",
    start: ab.Start = "",
    weeks: ab.Weeks = 4,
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
) -> Outcome:
    """Assign shops or users to arms, and say what the trial can detect."""
    data = checks.without_secrets(data)
    folder, first_day = checks.output_path(out), _day(start)
    checks.whole_number("weeks", weeks, 1, MOST_WEEKS)
    checks.model_and_seed("", seed)
    if lift is not None and not 0 < abs(lift) <= 1:
        raise InputError(f"--lift is a share of up to 1, such as 0.05 for 5%, not {lift:g}.")
    options = {"split": parse_split(split), "weeks": weeks, "control": control, "lift": lift, "seed": seed}
    if traffic and (menus or vary or not data or not first_day):
        raise InputError("--traffic needs DATA (ad events, or a list of ids) and --start, and takes no menus.")
    if data and not (menus or traffic):
        raise InputError("Give the menus to try with --menus, or split users with --traffic.")
    from liftworks.experiments.ab import simulated
    from liftworks.tables import Conventions
    from liftworks.tasks import trial_design
    from liftworks.tasks.data import prepare_data

    conventions = Conventions(dates, decimal, time_zone, encoding, answers)
    if traffic and first_day:
        reading = {"headers": parse_mapping(columns), "conventions": conventions}
        return trial_design.split_traffic(located(data), first_day, options | reading, folder)
    with workspace() as scratch:
        source, table = (located(data), Path(menus).expanduser()) if data else simulated.write_history(scratch)
        _spare_the_history(source, folder)
        prepared = prepare_data(str(source), columns or [], scratch, conventions)
        return trial_design.assign_shops(
            prepared, input_path(menus) or table, first_day, options | {"vary": vary}, folder
        )


def _day(start: str) -> date | None:
    try:
        day = date.fromisoformat(start.strip()) if start else None
    except ValueError:
        day = date.min
    if day and not 1971 <= day.year < 2200:
        raise InputError(f"--start is {start!r}. Write the first day like 2026-03-31.")
    return day


def _spare_the_history(data: Path | str, folder: Path) -> None:
    if folder.resolve() == Path(data).resolve():
        raise InputError(f"The trial's campaigns.csv would replace the history in {data}. Choose another --out.")
