"""The flow behind `liftworks ab evaluate`."""

from typing import Any

from liftworks.conventions import Conventions
from liftworks.experiments.ab.split import parse_day, parse_split
from liftworks.flows import paths
from liftworks.flows.ab.settings import EvaluateSettings
from liftworks.flows.definition import settings_flow
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import name_of, path_or_url


@settings_flow("evaluate", EvaluateSettings)
def evaluate(settings: EvaluateSettings) -> Outcome:
    """Say what to do about a trial, and what it did to each metric, as results.csv, report.html and summary.json."""
    from liftworks.experiments.ab import simulated
    from liftworks.tables.trials.units import Progress
    from liftworks.tasks.ab import trial_evaluation

    folder, day = paths.output_folder(settings.out, sample=not settings.data), parse_day(settings.day)
    headers = parse_mapping(settings.columns) | ({"arm": settings.arm} if settings.arm != "arm" else {})
    options: dict[str, Any] = {
        "control": settings.control.strip(),
        "assignment": paths.input_path(settings.assignment),
        "preset": "" if settings.preset == "auto" else settings.preset,
        "metrics": settings.metrics or [],
        "lower_is_better": settings.lower_is_better or [],
        "primary": settings.primary,
        "split": parse_split(settings.split) if settings.split else None,
        "randomised": settings.design == "randomised",
        "segments": settings.segments or [],
        "empty_is_zero": None if settings.empty == "ask" else settings.empty == "zero",
        "margin": settings.margin,
        "progress": day and Progress(*day),
        "conversion_window": settings.conversion_window,
        "non_targeting": paths.input_path(settings.non_targeting),
        "headers": headers | ({"unit": settings.unit} if settings.unit else {}),
        **dict(settings.part(Conventions)),
    }
    with workspace() as scratch:
        source = path_or_url(settings.data)
        if not settings.data:
            source, options["assignment"] = simulated.write_trial(scratch)
        evaluation = trial_evaluation.compare_arms(source, options)
    params = {name: value for name, value in settings if value}
    return trial_evaluation.report(evaluation, name_of(source), params, folder)
