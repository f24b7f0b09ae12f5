"""From a log of visits, the campaigns and an assignment, to the sums of `--preset shops` for each shop."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.menus.rules import describe
from liftworks.tables import Finding
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.spellings import index_as_logged
from liftworks.tables.market.spells import spells
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.shop_log import GUEST, ShopLog, day_numbers
from liftworks.tables.trials.units import MOST_LABELS, Units

BEFORE_DAYS = 56  # or the trial's length, if that is more
MENU = "menu"  # the assignment's column for the menu planned for the trial's first day
_SLICE = 500_000  # visits summed at a time
_DAY = pd.Timedelta(days=1)


def shop_units(
    log: ShopLog,
    assignment: Assignment,
    control: str,
    segments: Sequence[str] = (),
    with_adoptions: pd.DataFrame | None = None,
) -> Units:
    """`with_adoptions` is the campaigns table as amended by the menus that sellers adopted, if any did."""
    shop_ids, lookalikes = index_as_logged(assignment.rows.index, log.shop_ids)
    assignment = replace(assignment, rows=assignment.rows.set_axis(shop_ids))
    shops, adopters = _windows(log, assignment), []
    if with_adoptions is not None:
        adopters = _adopters(log.campaigns, with_adoptions, shops)
        log = replace(log, campaigns=with_adoptions)
    eve = shops["start"] - _DAY
    after, before = (_sums(log, shops, *days) for days in [(shops["start"], shops["end"]), (shops["first"], eve)])
    if not after["visits"].any():
        raise InputError(
            f"No shop of {assignment.path}, such as {shops.index[0]!r}, has a row in the log during the trial. "
            f"The log's shops are like {log.shop_ids.min()!r}. Check the ids and the dates."
        )
    _require_discounts(log, after, shops, control)

    days_before, days = (shops["start"] - shops["first"]).dt.days, (shops["end"] - shops["start"]).dt.days + 1
    before = before.mul(days / days_before.where(days_before > 0), axis="index")
    names = after.columns.drop(["recorded_discounts", *["visits"] * log.orders_only])
    doubts = [*_shared_customers(log, shops), *_unfinished(log, assignment), *_other_menus(log, shops)]
    return Units(
        pd.Categorical(shops["arm"]),
        {name: after[name].to_numpy() for name in names},
        {name: before[name].to_numpy() for name in names} if days_before.any() else {},
        {name: _segment(name, shops, log) for name in segments},
        [*log.findings, *assignment.findings, *_findings(log, shops, after)],
        [*lookalikes, *doubts, *adopters],
        log.simulated,
    )


def _windows(log: ShopLog, assignment: Assignment) -> pd.DataFrame:
    """The assignment, with each shop's days as far as the log goes: `first` of the before period, `start` and `end`."""
    shops = assignment.rows.sort_index()
    if (shops["start"] > log.last_day).any() or (shops["end"] < log.first_day).any():
        raise InputError(
            f"The log runs from {log.first_day:%Y-%m-%d} to {log.last_day:%Y-%m-%d}, and misses the trial of "
            f"{assignment.path}. Export the trial's days too, and some weeks before them."
        )
    start = shops["start"].fillna(log.first_day).clip(lower=log.first_day)
    end = shops["end"].fillna(log.last_day).clip(upper=log.last_day)
    days = ((end - start).dt.days + 1).clip(lower=BEFORE_DAYS).clip(upper=(start - log.first_day).dt.days)
    whole_weeks = days.where(days < 7, days - days % 7)  # so that every weekday counts alike
    return shops.assign(start=start, end=end, first=start - whole_weeks * _DAY)


def _visits_within(log: ShopLog, shops: pd.DataFrame, first: pd.Series, last: pd.Series) -> Iterator[pd.DataFrame]:
    """The visits on each assigned shop's days, in slices, with the shop's `place` in the assignment."""
    places = shops.index.get_indexer(log.shop_ids)
    firsts, lasts = day_numbers(first)[places], np.where(places < 0, -1, day_numbers(last)[places])
    for start in range(0, len(log.visits), _SLICE):
        visits = log.visits[start : start + _SLICE]
        shop, day = visits["shop"].to_numpy(), visits["day"].to_numpy()
        within = (firsts[shop] <= day) & (day <= lasts[shop])
        yield visits[within].assign(place=places[shop[within]])


def _sums(log: ShopLog, shops: pd.DataFrame, first: pd.Series, last: pd.Series) -> pd.DataFrame:
    sums = pd.DataFrame(index=shops.index)
    for visits in _visits_within(log, shops, first, last):
        orders = visits[visits["basket"].notna()]
        discounts = log.discounts(orders)
        net, triggered = orders["basket"].to_numpy() - discounts, discounts > 0
        weights = {
            "net_gmv": net,
            "orders": None,
            "triggered_net_gmv": net * triggered,
            "triggered_orders": triggered,
            "discounts": discounts,
            "recorded_discounts": orders["discount_paid"].notna(),
        }
        for name, each in weights.items():
            sums[name] = sums.get(name, 0.0) + np.bincount(orders["place"], each, len(shops))
        sums["visits"] = sums.get("visits", 0.0) + np.bincount(visits["place"], minlength=len(shops))
    sums[["net_gmv", "triggered_net_gmv", "discounts"]] /= 100  # cents are summed exactly, in any order
    return sums


def _require_discounts(log: ShopLog, after: pd.DataFrame, shops: pd.DataFrame, control: str) -> None:
    if control not in set(shops["arm"]):  # a misspelt control has a message of its own
        return
    # Some exports leave the cell empty for no discount, so one filled cell speaks for its whole arm.
    recorded = shops["arm"].isin([control, *shops.loc[after["recorded_discounts"] > 0, "arm"].unique()])
    rows = log.campaigns
    window = shops.reindex(rows["shop_id"]).set_axis(rows.index)
    running = rows[(rows["start"] <= window["end"]) & ~(rows["end"] < window["start"])]
    explained = recorded | shops.index.isin(running["shop_id"]) | (shops.get(MENU) == describe(()))
    if len(lacking := shops.index[~explained & (after["orders"] > 0)]):
        raise InputError(
            f"The treated shops {some_of(lacking)} have no campaign rows during the trial and no discount_paid, so "
            "net GMV would leave out their discounts. Add the trial's rows to the campaigns table (all_campaigns.csv "
            "from ab design has them), or a discount_paid column to the log (0 where there was none)."
        )


def _segment(name: str, shops: pd.DataFrame, log: ShopLog) -> pd.Categorical:
    profiles = log.shops.set_index("shop_id").reindex(shops.index).dropna(axis="columns", how="all")
    if name not in shops and name not in profiles:
        raise InputError(f"Neither the assignment nor the shops table has a column {name!r} for --segment. Add it.")
    labels = pd.Categorical((shops if name in shops else profiles)[name])
    if len(labels.categories) > MOST_LABELS:
        raise InputError(f"The shops have over {MOST_LABELS} values of {name}. Choose a coarser --segment.")
    return labels


def _findings(log: ShopLog, shops: pd.DataFrame, after: pd.DataFrame) -> list[Finding]:
    idle, outside = after.index[after["orders"] == 0], log.shop_ids.difference(shops.index)
    days = f"The trial counts the days from {shops['start'].min():%Y-%m-%d} to {shops['end'].max():%Y-%m-%d}"
    if (shops["first"] < shops["start"]).any():
        days += f", and the before period those from {shops['first'].min():%Y-%m-%d}, scaled to the trial's length"
    found = [
        (1, f"{days}."),
        (len(idle), f"Assigned shops with no orders in the trial count as zero: {some_of(idle)}."),
        (len(outside), f"Shops in no arm were left out: {some_of(outside)}."),
    ]
    return [Finding("trial", message, count) for count, message in found if count]


def _shared_customers(log: ShopLog, shops: pd.DataFrame) -> list[str]:
    arm_of = pd.Categorical(shops["arm"]).codes
    arms = np.zeros(log.visits["customer"].max() + 1, dtype=np.uint64)  # a bit for each arm that a customer bought in
    for visits in _visits_within(log, shops, shops["start"], shops["end"]):
        orders = visits[visits["basket"].notna() & (visits["customer"] != GUEST)]
        np.bitwise_or.at(arms, orders["customer"].to_numpy(), np.uint64(1) << arm_of[orders["place"]].astype(np.uint64))
    if not (shared := int(np.sum(np.bitwise_count(arms) > 1))):
        return []
    buyers = np.count_nonzero(arms)
    return [
        f"{shared:,} of {buyers:,} customers ({shared / buyers:.0%}) bought in more than one arm. Sales "
        "that moved between shops look like gain, so the effect on the whole market may be smaller."
    ]


def _unfinished(log: ShopLog, assignment: Assignment) -> list[str]:
    if not (end := assignment.rows["end"].max()) > log.last_day:
        return []
    return [
        f"The log ends on {log.last_day:%Y-%m-%d}, and the trial on {end:%Y-%m-%d}. Wait for its end before "
        "deciding: stopping at the first clear result makes false ones likelier."
    ]


def _other_menus(log: ShopLog, shops: pd.DataFrame) -> list[str]:
    if MENU not in shops:
        return []
    menus = _trial_spells(log.campaigns, shops).groupby("shop_id")["menu"].first().map(describe).reindex(shops.index)
    if not len(differing := shops.index[shops[MENU].notna() & (shops[MENU] != menus)]):
        return []
    return [
        f"On the trial's first day, the campaigns table does not show the planned menu of {some_of(differing)}. "
        "If they did run it, correct the table: discounts and the next model both depend on it."
    ]


def _adopters(own: pd.DataFrame, amended: pd.DataFrame, shops: pd.DataFrame) -> list[str]:
    both = pd.concat([_trial_spells(campaigns, shops) for campaigns in (own, amended)])
    if not len(adopters := np.unique(both.drop_duplicates(keep=False)["shop_id"])):
        return []
    return [
        f"During the trial, {some_of(adopters)} ran menus adopted on the seller's page, in place of those in the "
        "campaigns table. Their discounts were counted, and they stay in their arms, which may blur the effect."
    ]


def _trial_spells(campaigns: pd.DataFrame, shops: pd.DataFrame) -> pd.DataFrame:
    """Each shop's menus on its days of the trial, in order, with the `start` of each."""
    calendar = spells(campaigns, shops.index, shops["start"].min(), shops["end"].max())
    start, end = (calendar["shop_id"].map(shops[name]) for name in ("start", "end"))
    within = (calendar["end"] >= start) & (calendar["start"] <= end)
    return calendar.assign(start=calendar["start"].clip(lower=start)).loc[within, ["shop_id", "start", "menu"]]
