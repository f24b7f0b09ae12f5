"""From files to an evaluation, whichever kind of trial they hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions, DateOrder, DecimalMark
from liftworks.errors import InputError
from liftworks.experiments.ab.customer_logs import customer_units
from liftworks.experiments.ab.evaluation import Evaluation, evaluate_units
from liftworks.experiments.ab.metrics import (
    BASKET_SHIFT,
    GUARDRAIL,
    PRESETS,
    PRIMARY,
    choose_metrics,
    columns_of,
    fitted,
    parse_metric,
)
from liftworks.experiments.ab.non_targeting import membership
from liftworks.experiments.ab.order_sums import TrialLog
from liftworks.experiments.ab.plan import MENU, MenuPlan, TrialPlan
from liftworks.experiments.ab.shop_logs import shop_units
from liftworks.experiments.ab.split import ArmShares
from liftworks.experiments.ab.switchback_logs import switchback_units
from liftworks.tables import Finding
from liftworks.tables.layout import is_simulated, survey
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sources import opened_data
from liftworks.tables.trials.ad_events import EventOptions, find_events, read_events
from liftworks.tables.trials.assignments import COUNTED_FROM, Assignment, read_assignment
from liftworks.tables.trials.attribution import WINDOW_DAYS
from liftworks.tables.trials.shop_log import ShopLog, read_shop_log
from liftworks.tables.trials.trial_table import WantedColumns, read_units
from liftworks.tables.trials.units import Progress, Units

_CUSTOMERS = {"customerid", "customer", "userid", "user"}
_NEEDS = {GUARDRAIL: "margins: give --margin", BASKET_SHIFT: "the design's menus"}


def evaluate_trial(
    data: Path | str,
    control: str = "",
    *,
    assignment: Path | None = None,
    preset: str = "",
    metrics: Sequence[str] = (),
    lower_is_better: Sequence[str] = (),
    primary: str = "",
    split: ArmShares | None = None,
    randomised: bool = True,
    segments: Sequence[str] = (),
    empty_is_zero: bool | None = None,
    margin: float | None = None,
    progress: Progress | None = None,
    conversion_window: int = WINDOW_DAYS,
    non_targeting: Path | None = None,
    headers: Mapping[str, str] = {},
    dates: DateOrder = "auto",
    decimal: DecimalMark = "auto",
    time_zone: str = "",
    encoding: str = "",
    answers: list[str] | None = None,
    delivery_fee: float | None = None,
    adoptions: Callable[[ShopLog], ShopLog] | None = None,
) -> Evaluation:
    """Evaluate a table of outcomes, a log of ad events, or (with `assignment`) a folder or file of visits.

    A design.json beside the assignment gives the control, the split and the primary metric, where they are not given.

    Args:
        preset: `shops` or `ads`. With neither it nor `metrics`, the one that the data has the columns for.
        metrics: Each as COLUMN or NAME=NUMERATOR/DENOMINATOR.
        empty_is_zero: What an empty outcome means. Unset, it is asked where it could matter.
        margin: For profit, at shops that have none in the data.
        progress: How far a trial has come whose data does not tell.
        non_targeting: For ad events: a list of ids, or the folder of a match.
        headers: Our column names, `arm` and `unit` among them, to the user's.
        dates, decimal, time_zone, encoding, answers, delivery_fee: What the files leave open, as for `read_dataset`.
        adoptions: For visits: adds to the log's campaigns the menus that were run through the web app.
    """
    own = [parse_metric(text) for text in metrics]
    conventions = Conventions(
        dates=dates, decimal=decimal, time_zone=time_zone, encoding=encoding, answers=answers, delivery_fee=delivery_fee
    )
    plan = TrialPlan.load(Path(assignment).parent) if assignment else None
    with opened_data(data, headers, conventions) as (data, headers, conventions):
        events = find_events(data, headers, conventions, columns_of(own))
        if non_targeting and not events:
            raise InputError(f"--non-targeting goes with a log of ad events, and {data} is not one. Leave it out.")

        assigned, by = None, ""
        if assignment:  # then it is the file with the arms
            headers = dict(headers)
            assigned = read_assignment(Path(assignment), [MENU, *segments], headers.pop("arm", ""), conventions)
        if plan and assigned and not set(assigned.rows["arm"].unique()) <= plan.split.keys():
            plan = None  # it is the plan of some other assignment
        control = control or (plan.control if plan else "")
        if events:
            listed = membership(Path(non_targeting)) if non_targeting else None
            options = EventOptions(
                assigned, plan.arms_of if plan and plan.salt else None, listed, segments, conventions, conversion_window
            )
            units, natural = read_events(events, headers, options), "ads"
        elif assigned:
            mapping = {"shop_id" if name == "unit" else name: header for name, header in headers.items()}
            of_menus = plan if isinstance(plan, MenuPlan) else None
            by = _design_of(assigned, of_menus)
            log = read_shop_log(data, mapping, conventions, customers=by == "customer")
            trial = TrialLog(adoptions(log) if adoptions else log, _as_run(of_menus, assigned), margin)
            if by == "shop":
                units = shop_units(trial, assigned, control, list(segments), log.campaigns)
            else:
                units = (customer_units if by == "customer" else switchback_units)(trial, assigned, list(segments))
            natural = "shops"
        elif data.is_dir() and "" not in survey(data, conventions.all_of("ignore"))[0]:
            raise InputError(
                f"{data} is a folder. Say which shop was in which arm with --assignment, or give one table."
            )
        else:
            presets = [preset] if preset else [] if own else list(PRESETS)
            optional = [
                column for name in presets for column in columns_of(PRESETS[name]) if column not in columns_of(own)
            ]
            in_ratios = columns_of([metric for metric in own if metric.denom])
            wanted = WantedColumns(
                columns_of(own), list(dict.fromkeys(optional)), segments, headers, empty_is_zero, in_ratios
            )
            units = _with_profit(read_units(data, wanted, conventions), margin)
            natural = "" if preset or own else _likeliest_preset(data, units)
        # The mark may lie above the folder that holds the log's files.
        units = replace(units, simulated=units.simulated or is_simulated(data), progress=progress or units.progress)

    chosen, lacking = choose_metrics(preset or ("" if own else natural), own, lower_is_better, units.after)
    names = [metric.name for metric in chosen]
    if primary and primary not in names:
        raise InputError(f"--primary is {primary!r}, and the metrics are {', '.join(names)}. Name one of them.")
    if plan:
        split, primary = split or plan.split, primary or (plan.primary if plan.primary in names else "")
    named = bool(primary)
    usual = PRIMARY.get(preset or natural) if preset or not own else None
    primary = primary or (usual if usual in names else next((each.name for each in chosen if not each.neutral), ""))
    chosen = [fitted(metric, units) for metric in chosen]
    evaluation = evaluate_units(units, chosen, control, split=split, randomised=randomised, primary=primary)
    left_out = [
        Finding(
            "metrics", f"The metric {name} was left out, for lack of {_NEEDS.get(name) or ' and '.join(columns)}.", 1
        )
        for name, columns in lacking.items()
    ]
    evaluation = replace(evaluation, findings=evaluation.findings + left_out, named_primary=named, by=by)
    if isinstance(plan, MenuPlan):
        evaluation = replace(evaluation, learning=plan.learning, expected_lift=plan.expected_lift)
    return evaluation


def _design_of(assignment: Assignment, plan: MenuPlan | None) -> str:
    if COUNTED_FROM in assignment.rows:
        return "period"
    if plan and plan.by == "period":
        raise InputError(f"{assignment.path} has lost its column {COUNTED_FROM}. Use the file as `ab design` wrote it.")
    return plan.by if plan else "customer" if header_key(assignment.header) in _CUSTOMERS else "shop"


def _as_run(plan: MenuPlan | None, assignment: Assignment) -> MenuPlan | None:
    """A trial that began late has had the dates of its assignment moved."""
    start = assignment.rows["start"].min()
    return replace(plan, start=f"{start:%Y-%m-%d}") if plan and pd.notna(start) else plan


def _with_profit(units: Units, margin: float | None) -> Units:
    if margin is None or "profit" in units.after:
        return units
    if not {"net_gmv", "discounts"} <= units.after.keys():
        raise InputError("--margin gives profit from a table's net_gmv and discounts, under --preset shops. Add them.")

    def of(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return sums and sums | {
            "profit": margin * sums["net_gmv"].astype(float) - (1 - margin) * sums["discounts"].astype(float)
        }

    return replace(units, after=of(units.after), before=of(units.before))


def _likeliest_preset(data: Path, units: Units) -> str:
    fitting = {name: sum(set(each.columns) <= units.after.keys() for each in PRESETS[name]) for name in PRESETS}
    if not any(fitting.values()):
        raise InputError(f"{data} has the columns of neither preset. Say what to measure with --metric COLUMN.")
    return max(fitting, key=lambda name: fitting[name])
