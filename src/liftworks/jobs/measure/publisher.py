"""The publisher's side of a measurement, from its log of ad events to the trial's evaluation."""

from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import TypeAdapter

from liftworks import environment
from liftworks.errors import InputError
from liftworks.experiments.ab.evaluation import Evaluation, check_arms
from liftworks.experiments.ab.measured_results import evaluate_measurement
from liftworks.experiments.ab.split import parse_day, parse_split
from liftworks.jobs.language.program import too_many
from liftworks.jobs.measure import totals
from liftworks.jobs.measure.clickers import clickers_of
from liftworks.jobs.measure.plan import Measure, TrialOptions
from liftworks.jobs.measure.totals import Readiness
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.measurement import intersection_sum, non_targeting
from liftworks.privacy.roles import ADVERTISER
from liftworks.tables.layout import is_simulated
from liftworks.tables.sheets.masked import file_behind
from liftworks.tables.trials.ad_clicks import read_clicks
from liftworks.tables.trials.units import Progress

EVALUATION = TypeAdapter(Evaluation)


def measure(plan: Measure, side: Side) -> dict[str, Any]:
    """Returns the evaluation, for `EVALUATION` to read. The totals cost budget, so `side.out` keeps them too."""
    options, source = TrialOptions.checked(**side.options), side.tables[plan.events]
    split, day = parse_split(options.split) if options.split else None, parse_day(options.day)
    headers, conventions = totals.file_options(file_behind(source), plan, side.options)
    log = read_clicks(source, headers, conventions, options.ads_of, side.job.member(ADVERTISER).name)
    log = log._replace(units=replace(log.units, simulated=is_simulated(file_behind(source))))
    counts = {str(arm): count for arm, count in log.units.arms.value_counts().items() if count}
    check_arms(counts, control := options.control.strip(), split)
    units, opening, clicks, users, cells = clickers_of(log, plan, environment.home(), date.today(), control)
    totals.check_sizes(opening, plan)
    if len(users) > side.most_ids:
        raise RefusalError(too_many("log of clicks", side.most_ids))
    _check_primary(options.primary, plan, opening.arms[control].spend is not None, bool(units.after["displays"].any()))

    side.links[ADVERTISER].send(opening.model_copy(update={"needs_values": options.primary == "roas"}).message())
    ready = Readiness.of(side.expect(ADVERTISER, Readiness.kind()))
    terms = totals.terms_of(plan, opening, ready.has_values)
    side.spend()
    part = 0.7 if plan.non_targeting else 1.0

    def counting(share: float) -> None:
        side.progress(part * share, "counting conversions")

    def listing(share: float) -> None:
        side.progress(part + (1 - part) * share, "counting the clicks of listed users")

    sums = side.play(intersection_sum.publisher(clicks, len(opening.arms), terms, counting))
    listed = side.play(non_targeting.publisher(users, cells, opening.cells, terms, listing)) if terms.has_list else None
    (measurement := totals.measurement_of(opening, ready, terms, sums, listed)).save(side.out)

    units = replace(units, simulated=measurement.simulated, progress=Progress(*day) if day else units.progress)
    evaluation = evaluate_measurement(measurement, units, control, split, options.primary)
    return EVALUATION.dump_python(evaluation) | {"measurement": measurement.model_dump(mode="json")}


def _check_primary(primary: str, plan: Measure, has_costs: bool, has_displays: bool) -> None:
    if primary == "ctr" and not has_displays:
        raise InputError("--primary is ctr, and the log has no displays. Add them, or name another metric.")
    if primary in ("cpa", "roas") and not has_costs:
        raise InputError(
            f"--primary is {primary}, and the log has no costs. Add a column 'cost', or name another metric."
        )
    if primary == "nthr_a" and not plan.non_targeting:
        raise InputError("--primary is nthr_a, which needs the advertiser's list. Give --non-targeting.")
