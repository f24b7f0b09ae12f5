"""The advertiser's side of a measurement, from its conversions to each arm's totals."""

import math
from datetime import date
from typing import Any

import numpy as np

from liftworks.errors import InputError
from liftworks.experiments.ab.measured_results import ratios_of
from liftworks.experiments.ab.measurement import FILE, OPEN_SHARE, Measurement
from liftworks.jobs.language.program import too_many
from liftworks.jobs.measure import totals
from liftworks.jobs.measure.clickers import EPOCH
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measure.totals import Opening, Readiness
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.measurement import contributions, intersection_sum, non_targeting
from liftworks.privacy.measurement.caps import Caps
from liftworks.privacy.measurement.contributions import Conversions
from liftworks.privacy.psi.exchange import joined
from liftworks.privacy.roles import PUBLISHER
from liftworks.reports.trial import finding_text
from liftworks.tables.digest import distinct
from liftworks.tables.ids import Digests, Kind, read_ids
from liftworks.tables.layout import is_simulated
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.trials.conversions import read_conversions

MAX_LISTED = 10_000_000
_EXPECTED = 20  # conversions, in days that have none
_MUCH = 0.1
_CAPPED = [("those days' conversions", "--max-conversions", 1), ("their value", "--max-value", 100)]


def measure(plan: Measure, side: Side) -> dict[str, Any]:
    """Leaves the totals in `side.out`. Its notes are exact, and so are for the advertiser alone."""
    source, message = side.tables[plan.conversions], side.expect(PUBLISHER, Opening.kind())
    opening = Opening.of(message)
    if plan.non_targeting and not (opening.cells and opening.capped_clicks.keys() == opening.arms.keys()):
        raise message.malformed("json", "complete for a non-targeting list")
    totals.check_sizes(opening, plan)
    log = read_conversions(source, *totals.file_options(file_behind(source), plan, side.options), plan, opening.ids)
    totals.check_kinds(opening.ids, log.kind, "conversions", source)
    listed = _listed(side.tables[plan.non_targeting], plan, opening.ids) if plan.non_targeting else joined([])
    if max(len(distinct(log.users)), len(listed)) > side.most_ids:
        raise RefusalError(too_many("advertiser's table", side.most_ids))
    simulated = any(is_simulated(file_behind(each)) for each in side.tables.values())
    if opening.needs_values and log.cents is None:
        raise RefusalError("--primary is roas, and the conversions have no values. Name another metric.", source)
    saved = (date.fromtimestamp(file_behind(source).stat().st_mtime) - EPOCH).days
    stale = is_stale(log.days, opening, plan.window_days, saved)
    ready = Readiness(simulated=simulated, has_values=log.cents is not None, is_stale=stale)
    terms = totals.terms_of(plan, opening, ready.has_values)
    side.spend()
    side.links[PUBLISHER].send(ready.message())

    conversions = Conversions(log.users, log.days, np.zeros_like(log.days) if log.cents is None else log.cents)
    sums = side.play(intersection_sum.advertiser(conversions, len(opening.arms), terms))
    counts = side.play(non_targeting.advertiser(listed, opening.cells, terms)) if terms.has_list else None
    (measurement := totals.measurement_of(opening, ready, terms, sums, counts)).save(side.out)
    notes = [*map(finding_text, log.findings), *_coverage(conversions, measurement, sums.caps)]
    rates = ", ".join(f"{arm!r} {rate:.2%}" for arm, rate in ratios_of(measurement, "cvr").items())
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


def is_stale(days: np.ndarray, opening: Opening, window: int, saved: int) -> bool:
    """Whether the file, which was `saved` on that day, lacks the conversions of many clicks."""
    first, last = ((day - EPOCH).days for day in (opening.first_day, opening.last_day))
    end = int(days[days <= last + window].max(initial=0))
    # A file that was copied has a new date. But at its last week's pace, it would not stop so long before the clicks.
    if end < last - 1 and np.count_nonzero((end - 7 < days) & (days <= end)) / 7 * (last - end) > _EXPECTED:
        return True
    return last + window + 1 - max(saved, end) > OPEN_SHARE * (last - first + 1) and saved >= first


def _coverage(conversions: Conversions, measurement: Measurement, caps: Caps) -> list[str]:
    """What the days and the caps left out."""
    first, last = ((day - EPOCH).days for day in (measurement.first_day, measurement.last_day))
    inside = conversions.between(first, last + measurement.window_days)
    if not len(inside.days):
        days = f"The clicks are from {measurement.first_day} to {measurement.last_day}"
        return [f"Warning: {days}, and no conversion is dated within their windows. Check the dates."]
    notes, kept = [], np.sum(contributions.records(inside, caps).amounts, axis=0)[::2]
    for (what, option, unit), each, counted, cap in zip(_CAPPED, inside.by_user(), kept, caps, strict=True):
        if cap and counted < each.sum():
            cut = 1 - counted / each.sum()
            notes.append(f"The caps left out {cut:.1%} of {what}.")
            if cut > _MUCH:
                enough = math.ceil(np.quantile(each, 0.95, method="inverted_cdf", weights=each) / unit)
                notes[-1] = f"Warning: {notes[-1]} To keep nearly all, agree on {option} {enough}."
    return notes
