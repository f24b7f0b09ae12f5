"""The advertiser's side of a measurement, from its conversions to each arm's totals."""

from datetime import date
from typing import Any

import numpy as np

from liftworks.errors import InputError
from liftworks.experiments.ab.measurement import FILE, Measurement
from liftworks.jobs.language.program import too_many
from liftworks.jobs.measure import totals
from liftworks.jobs.measure.coverage import coverage_of, cut_by_caps
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measure.totals import EPOCH, Opening, Readiness
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.measurement import intersection_sum, non_targeting
from liftworks.privacy.measurement.caps import Caps
from liftworks.privacy.measurement.contributions import Conversions
from liftworks.privacy.psi.exchange import joined
from liftworks.privacy.roles import PUBLISHER
from liftworks.tables.digest import distinct
from liftworks.tables.ids import Digests, Kind, read_ids
from liftworks.tables.layout import is_simulated
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.trials.conversions import read_conversions

MAX_LISTED = 10_000_000


def measure(plan: Measure, side: Side) -> dict[str, Any]:
    """Leaves the totals in `side.out`. Its notes are exact, and so are for the advertiser alone."""
    source, message = side.tables[plan.conversions], side.expect(PUBLISHER, Opening.kind())
    opening = Opening.of(message)
    if plan.non_targeting and not (opening.cells and opening.capped_clicks.keys() == opening.arms.keys()):
        raise message.malformed("json", "complete for a non-targeting list")
    totals.check_sizes(opening, plan)
    headers, conventions = totals.file_options(file_behind(source), plan, side.options)
    log = read_conversions(source, headers, conventions, plan, opening.ids)
    totals.check_kinds(opening.ids, log.kind, "conversions", source)
    listed = _listed(side.tables[plan.non_targeting], plan, opening.ids) if plan.non_targeting else joined([])
    if max(len(distinct(log.users)), len(listed)) > side.most_ids:
        raise RefusalError(too_many("advertiser's table", side.most_ids))
    simulated = any(is_simulated(file_behind(each)) for each in side.tables.values())
    if opening.needs_values and log.cents is None:
        raise RefusalError("--primary is roas, and the conversions have no values. Name another metric.", source)
    saved = (date.fromtimestamp(file_behind(source).stat().st_mtime) - EPOCH).days
    is_whole = conventions.answer("export") == "complete"
    coverage = "whole" if is_whole else coverage_of(log.days, opening.click_days, plan.window_days, saved)
    ready = Readiness(simulated=simulated, has_values=log.cents is not None, coverage=coverage)
    terms = totals.terms_of(plan, opening, ready.has_values)
    side.spend()
    side.links[PUBLISHER].send(ready.message())

    conversions = Conversions(log.users, log.days, np.zeros_like(log.days) if log.cents is None else log.cents)
    sums = side.play(intersection_sum.advertiser(conversions, len(opening.arms), terms))
    counts = side.play(non_targeting.advertiser(listed, opening.cells, terms)) if terms.has_list else None
    (measurement := totals.measurement_of(opening, ready, terms, sums, counts)).save(side.out)
    notes = [*(finding.text for finding in log.findings), *_left_out(conversions, measurement, sums.caps)]
    rates = ", ".join(f"{name!r} {arm.cvr:.2%}" for name, arm in measurement.arms.items())
    for line in [*notes, f"{'SIMULATED. ' * measurement.simulated}CVR: {rates}. The totals are in {side.out / FILE}."]:
        side.say(line)
    return {"notes": notes}


def _listed(source: Source, plan: Measure, kind: Kind) -> Digests:
    ids, parts = read_ids(source, plan.ids, plan.region, kind, blocks=True), []
    for part in ids:
        if ids.rows > MAX_LISTED:
            raise InputError(f"{source} has over {MAX_LISTED:,} rows, the limit for NTHR-A. Measure without it.")
        parts.append(part)
    if not len(listed := distinct(joined(parts))):
        raise InputError(f"{source} holds no ids. Give the non-targeting list, or leave --non-targeting out.")
    totals.check_kinds(kind, ids.kind, "non-targeting list", source)
    return listed


def _left_out(conversions: Conversions, measurement: Measurement, caps: Caps) -> list[str]:
    first, last = ((day - EPOCH).days for day in (measurement.first_day, measurement.last_day))
    if len((inside := conversions.between(first, last + measurement.window_days)).days):
        return cut_by_caps(inside, caps)
    days = f"The clicks are from {measurement.first_day} to {measurement.last_day}"
    return [f"Warning: {days}, and no conversion is dated within their windows. Check the dates."]
