"""The flow behind `liftworks ab evaluate`."""

import re
from typing import Any

from prefect import flow

from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.ab import parameters as ab
from liftworks.flows.ab.checks import input_path
from liftworks.flows.entry import tidied
from liftworks.menus.request import Request
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import name_of, path_or_url


@flow(name="evaluate")
@tidied
def evaluate(
    data: ab.Results = "",
    control: ab.Control = "",
    out: p.OutFolder = "trial-results",
    assignment: ab.Assignment = "",
    arm: ab.Arm = "arm",
    unit: ab.Unit = "",
    preset: ab.Preset = "auto",
    metrics: ab.Metrics = None,
    lower_is_better: ab.LowerIsBetter = None,
    primary: ab.Primary = "",
    split: ab.PlannedSplit = "",
    design: ab.Design = "randomised",
    segments: ab.Segments = None,
    empty: ab.Empty = "ask",
    non_targeting: ab.NonTargeting = "",
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    encoding: p.Encoding = "",
    answers: p.Answers = None,
    margin: ab.Margin = None,
    day: ab.Day = "",
    conversion_window: ab.ConversionWindow = 30,
) -> Outcome:
    """Say what to do about a trial, and what it did to each metric, as results.csv, report.html and summary.json."""
    params = {name: value for name, value in locals().items() if value}
    folder = checks.output_folder(out, sample=not data)
    checks.whole_number("conversion-window", conversion_window, 0, 365)
    progress = _progress(day)
    options: dict[str, Any] = {
        "control": control.strip(),
        "assignment": input_path(assignment),
        "preset": "" if preset == "auto" else preset,
        "metrics": metrics or [],
        "lower_is_better": lower_is_better or [],
        "primary": primary,
        "split": parse_split(split) if split else None,
        "randomised": design == "randomised",
        "segments": segments or [],
        "empty_is_zero": None if empty == "ask" else empty == "zero",
        "margin": Request(margin=margin).margin,
        "conversion_window": conversion_window,
        "non_targeting": input_path(non_targeting),
        "headers": parse_mapping(columns) | ({"arm": arm} if arm != "arm" else {}) | ({"unit": unit} if unit else {}),
        "dates": dates,
        "decimal": decimal,
        "time_zone": time_zone,
        "encoding": encoding,
        "answers": answers,
    }
    from liftworks.experiments.ab import simulated
    from liftworks.tables.trials.units import Progress
    from liftworks.tasks.ab import trial_evaluation

    with workspace() as scratch:
        source, options["progress"] = path_or_url(data), progress and Progress(*progress)
        if not data:
            source, options["assignment"] = simulated.write_trial(scratch)
        evaluation = trial_evaluation.compare_arms(source, options)
    return trial_evaluation.report(evaluation, name_of(source), params, folder)


def _progress(day: str) -> tuple[int, int] | None:
    if not day.strip():
        return None
    if not (found := re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:/|of)\s*([1-9]\d{0,3})\s*", day)):
        raise InputError(f"--day is {day!r}. Write the day and the trial's planned days, like 3/14.")
    return int(found[1]), int(found[2])
