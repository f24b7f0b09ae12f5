"""The publisher's clicks as the protocols take them, and its own totals for each arm."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.measurement import Exact, Exposure
from liftworks.jobs.measure.coverage import CLICK_SHARES
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measure.totals import EPOCH, MAX_CLICK_COUNTS, MAX_CLICKS, Opening
from liftworks.jobs.plans import RefusalError
from liftworks.privacy.match_keys import MatchKeys
from liftworks.privacy.measurement.intersection_sum import MAX_DAY, Clicks
from liftworks.privacy.measurement.windows import Integers
from liftworks.tables.ids import Digests, Kind, digests, locate
from liftworks.tables.sheets.sheet import Finding
from liftworks.tables.trials.ad_clicks import ClickLog
from liftworks.tables.trials.ad_events import TABLE
from liftworks.tables.trials.units import Units


class Clickers(NamedTuple):
    """`users` are the distinct ones of `clicks`, and `cells` their cells for a non-targeting list."""

    units: Units
    opening: Opening
    clicks: Clicks
    users: Digests
    cells: Integers


def clickers_of(log: ClickLog, plan: Measure, home: Path, today: date, control: str) -> Clickers:
    """A user whose clicks cannot be matched is left out with all their cost, so that no rate is diluted.

    So is an arm that is too small to measure, such as one that sees no ads, if the control has another beside it.
    """
    units, rows = log.units, log.clicks.reset_index()
    names = units.arms.remove_unused_categories()
    values, valid, kind = _digests(log, plan, home)
    users, rows["user"] = np.unique(values, return_inverse=True)
    rows["arm"] = names.codes[rows["unit"]].astype(np.int64)
    # A log that lies wholly ahead is made up, and no waiting would close its windows.
    now = (today - EPOCH).days
    is_made_up = rows["day"].max() > now + 1 and (units.simulated or rows["day"].min() > now + 1)
    unlikely = ~rows["day"].between(0, MAX_DAY if is_made_up else now + 1)
    log.ids.refuse(unlikely.set_axis(log.ids.cells.index), "has a click that is dated in the future, or long ago.")
    placed = rows["arm"] >= 0
    twice = rows["arm"].where(placed & valid).groupby(rows["user"]).transform("nunique") > 1
    refuses = placed & valid & _refuses(log, values, plan)
    causes = {
        "have no id that can be matched": placed & ~valid,
        "are of users who are in two arms": valid & twice,
        "are of users without consent": refuses,
    }
    findings = [
        Finding(TABLE, f"Clicks that {why} were left out of the conversions' metrics.", int(mask.sum()))
        for why, mask in causes.items()
        if mask.any()
    ]
    counted = names.codes >= 0
    counted[rows["unit"][~valid | twice | refuses]] = False
    rows = rows[counted[rows["unit"]]]
    if rows.empty:
        raise InputError(f"{log.ids.sheet.path} has no click with an arm and an id that can be matched.")

    sizes = rows.groupby("arm")["user"].nunique()
    if len(large := names.categories[sizes.index[sizes >= plan.min_size]]) > 1 and control in large:
        names = names.set_categories(large)
        rows = rows.assign(arm=names.codes[rows["unit"]].astype(np.int64)).query("arm >= 0")

    each = rows.groupby("user")["arm"].agg(["first", "size"])
    capped = each["size"] if plan.no_noise else _pooled(each["size"], each["first"], plan.min_size)
    counts, places = np.unique(capped, return_inverse=True)
    if plan.non_targeting and len(counts) > MAX_CLICK_COUNTS:
        raise InputError(f"Without noise, NTHR-A takes at most {MAX_CLICK_COUNTS:,} different numbers of clicks.")
    first, last = (EPOCH + timedelta(days=int(day)) for day in rows["day"].agg(["min", "max"]))
    is_open = (rows["day"] + plan.window_days >= now) & (not is_made_up)
    arms, capped_clicks, has_costs = {}, {}, np.any(units.after.get("income", 0))
    for arm, name in enumerate(map(str, names.categories)):
        inside, theirs = counted & (names.codes == arm), each["first"] == arm
        arms[name] = Exposure(
            users=int(inside.sum()),
            clickers=int(theirs.sum()),
            clicks=_exact(each["size"][theirs]),
            open_clicks=int(is_open[rows["arm"] == arm].sum()),
            spend=_exact(units.after["income"][inside]) if has_costs else None,
        )
        capped_clicks[name] = _exact(capped[theirs])
    listing = {"click_counts": counts.astype(float).tolist(), "capped_clicks": capped_clicks}
    opening = Opening.model_construct(
        **(listing if plan.non_targeting else {"click_counts": [], "capped_clicks": {}}),
        ids=kind,
        simulated=units.simulated,
        advertiser=log.advertiser,
        first_day=first,
        last_day=last,
        click_days=tuple(np.quantile(rows["day"], CLICK_SHARES, method="inverted_cdf").astype(int).tolist()),
        arms=arms,
    )
    clicks = Clicks(users[rows["user"]], *(rows[name].to_numpy(np.int64) for name in ("day", "arm")))
    units = replace(units, findings=units.findings + findings).only(~units.arms.isna())
    return Clickers(units, opening, clicks, users[each.index], each["first"].to_numpy() * len(counts) + places)


def _pooled(clicks: pd.Series, arms: pd.Series, least: int) -> pd.Series:
    """Each user's clicks for NTHR-A. Every cell adds noise, so the keenest share one, and count as its mean."""
    capped = clicks.clip(upper=MAX_CLICKS).astype(float)
    keenest = capped >= capped.groupby(arms).agg(lambda some: some.nlargest(least).min()).min()
    return capped.mask(keenest, round(capped[keenest].mean(), 2))


def _digests(log: ClickLog, plan: Measure, home: Path) -> tuple[Digests, np.ndarray, Kind]:
    if "match_key" not in log.clicks:
        found = digests(log.ids, plan.ids, plan.region)
        return found.values, found.valid, found.kind
    opened = MatchKeys(home).open(log.clicks["match_key"].to_numpy(object, na_value=None).tolist())
    if opened.valid.any() and (opened.profile, opened.region) != (plan.ids, plan.region):
        flags = f"--ids {opened.profile}" + f" --region {opened.region}" * bool(opened.region)
        raise RefusalError(f"These ads were served with {flags}. Measure with the same, or few ids would match.")
    return opened.digests, opened.valid, opened.kind


def _refuses(log: ClickLog, users: Digests, plan: Measure) -> np.ndarray:
    """For each click. A refusal may stand under another spelling of its user's id."""
    if log.refusing is None:
        return np.zeros(len(users), bool)
    as_spelt = log.ids.cells.isin(log.refusing.cells).to_numpy()
    return as_spelt | (locate(users, digests(log.refusing, plan.ids, plan.region).values) >= 0)


def _exact(values: pd.Series | np.ndarray) -> Exact:
    floats = np.asarray(values, float)
    return Exact(total=max(floats.sum(), 0), squares=floats @ floats)
