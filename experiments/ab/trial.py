"""From files to an evaluation, whichever kind of trial they hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.evaluation import Evaluation, evaluate_units
from liftworks.experiments.ab.metrics import PRESETS, choose_metrics, columns_of, parse_metric
from liftworks.experiments.ab.non_targeting import membership
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.shop_logs import MENU, shop_units
from liftworks.experiments.ab.split import Split
from liftworks.tables import Finding
from liftworks.tables.conventions import Conventions, DateOrder, DecimalMark
from liftworks.tables.layout import is_simulated, survey
from liftworks.tables.sources import opened_data
from liftworks.tables.trials.ad_events import EventOptions, find_events, read_events
from liftworks.tables.trials.assignments import read_assignment
from liftworks.tables.trials.shop_log import ShopLog, read_shop_log
from liftworks.tables.trials.trial_table import Wanted, read_units
from liftworks.tables.trials.units import Units


def evaluate_trial(
    data: Path | str,
    control: str = "",
    *,
    assignment: Path | None = None,
    preset: str = "",
    metrics: Sequence[str] = (),
    lower_is_better: Sequence[str] = (),
    primary: str = "",
    split: Split | None = None,
    randomised: bool = True,
    segments: Sequence[str] = (),
    empty_is_zero: bool = False,
    non_targeting: Path | None = None,
    headers: Mapping[str, str] = {},
    dates: DateOrder = "auto",
    decimal: DecimalMark = "auto",
    time_zone: str = "",
    encoding: str = "",
    answers: Sequence[str] | None = None,
    adoptions: Callable[[ShopLog], pd.DataFrame | None] | None = None,
) -> Evaluation:
    """Evaluate a table of outcomes, a log of ad events, or (with `assignment`) a folder or file of visits.

    A design.json beside the assignment gives the control, the split and the primary metric, where they are not given.

    Args:
        preset: `shops` or `ads`. With neither it nor `metrics`, the one that the data has the columns for.
        metrics: Each as COLUMN or NAME=NUMERATOR/DENOMINATOR.
        non_targeting: For ad events: a list of ids, or the folder of a match.
        headers: Our column names, `arm` and `unit` among them, to the user's.
        dates, decimal, time_zone, encoding, answers: Answers to what the files leave open, as for `read_dataset`.
        adoptions: For visits: gives the campaigns table with the menus that sellers adopted, or None if none did.
    """
    own = [parse_metric(text) for text in metrics]
    conventions = Conventions(dates, decimal, time_zone, encoding, answers)
    plan = TrialPlan.load(Path(assignment).parent) if assignment else None
    control = control or (plan.control if plan else "")
    with opened_data(data, headers, conventions) as (data, headers, conventions):
        events = find_events(data, headers, conventions, columns_of(own))
        if non_targeting and not events:
            raise InputError(f"--non-targeting goes with a log of ad events, and {data} is not one. Leave it out.")

        assigned = None
        if assignment:  # then it is the file with the arms
            headers = dict(headers)
            assigned = read_assignment(Path(assignment), [MENU, *segments], headers.pop("arm", ""), conventions)
        if plan and assigned and not set(assigned.rows["arm"].unique()) <= plan.split.keys():
            plan = None  # it is the plan of some other assignment
        if events:
            listed = membership(Path(non_targeting)) if non_targeting else None
            options = EventOptions(
                assigned, plan.arms_of if plan and plan.salt else None, listed, segments, conventions
            )
            units, natural = read_events(events, headers, options), "ads"
        elif assigned:
            mapping = {"shop_id" if name == "unit" else name: header for name, header in headers.items()}
            log = read_shop_log(data, mapping, conventions)
            units, natural = (
                shop_units(log, assigned, control, segments, adoptions(log) if adoptions else None),
                "shops",
            )
        elif data.is_dir() and "" not in survey(data, conventions.all_of("ignore"))[0]:
            raise InputError(
                f"{data} is a folder. Say which shop was in which arm with --assignment, or give one table."
            )
        else:
            presets = [preset] if preset else [] if own else list(PRESETS)
            optional = [
                column for name in presets for column in columns_of(PRESETS[name]) if column not in columns_of(own)
            ]
            wanted = Wanted(columns_of(own), list(dict.fromkeys(optional)), segments, headers, empty_is_zero)
            units = read_units(data, wanted, conventions)
            natural = "" if preset or own else _likeliest_preset(data, units)
        # The mark may lie above the folder that holds the log's files.
        units = replace(units, simulated=units.simulated or is_simulated(data))

    chosen, lacking = choose_metrics(preset or ("" if own else natural), own, lower_is_better, units.after)
    names = [metric.name for metric in chosen]
    if primary and primary not in names:
        raise InputError(f"--primary is {primary!r}, and the metrics are {', '.join(names)}. Name one of them.")
    if plan:
        split, primary = split or plan.split, primary or (plan.primary if plan.primary in names else "")
    evaluation = evaluate_units(units, chosen, control, split=split, randomised=randomised, primary=primary)
    left_out = [
        Finding("metrics", f"The metric {name} was left out, for lack of {' and '.join(columns)}.", 1)
        for name, columns in lacking.items()
    ]
    return replace(evaluation, findings=evaluation.findings + left_out)


def _likeliest_preset(data: Path, units: Units) -> str:
    fitting = {name: sum(set(each.columns) <= units.after.keys() for each in PRESETS[name]) for name in PRESETS}
    if not any(fitting.values()):
        raise InputError(f"{data} has the columns of neither preset. Say what to measure with --metric COLUMN.")
    return max(fitting, key=lambda name: fitting[name])
