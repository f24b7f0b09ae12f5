"""The units of a trial by shop."""

from dataclasses import replace

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.order_sums import DAY, TrialLog, UnitOfOrder, missing_waivers
from liftworks.experiments.ab.plan import MENU
from liftworks.tables import Finding
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.similar_ids import index_as_logged
from liftworks.tables.market.spells import spells
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.shop_log import ShopLog, day_numbers
from liftworks.tables.trials.units import Units
from liftworks.tiers import FreeDelivery, describe, reward_in_words


def shop_units(
    trial: TrialLog, assignment: Assignment, control: str, segments: list[str], own_campaigns: pd.DataFrame
) -> Units:
    """`own_campaigns` is the user's table, without the menus that sellers adopted."""
    log = trial.log
    shop_ids, lookalikes = index_as_logged(assignment.rows.index, log.shop_ids)
    shops = assignment.rows.set_axis(shop_ids).sort_index()
    trial.require_days(assignment, shops["start"], shops["end"])
    shops = trial.windows(shops)
    during, earlier = _within(log, shops["start"], shops["end"]), _within(log, shops["first"], shops["start"] - DAY)
    after, before = (trial.sums(placer, len(shops)).set_axis(shops.index) for placer in (during, earlier))
    if not after["visits"].any():
        raise InputError(
            f"No shop of {assignment.path}, such as {shops.index[0]!r}, has a row in the log during the trial. "
            f"The log's shops are like {log.shop_ids.min()!r}. Check the ids and the dates."
        )
    _require_waivers([own_campaigns, log.campaigns], shops)
    _require_discounts(log, after, shops, control)

    days_before, days = (shops["start"] - shops["first"]).dt.days, (shops["end"] - shops["start"]).dt.days + 1
    units = trial.units(shops["arm"], after, before if days_before.any() else None, assignment)
    scale = (days / days_before.where(days_before > 0)).to_numpy()
    doubts = [*trial.shared_customers(during, shops["arm"]), *_other_menus(log, shops)]
    return replace(
        units,
        before={name: sums * scale for name, sums in units.before.items()},
        segments={name: trial.segment(name, shops) for name in segments},
        findings=[*units.findings, *_findings(log, shops, after)],
        warnings=[*lookalikes, *doubts, *_adopters(own_campaigns, trial, shops)],
        ids=dict(enumerate(shops.index)),
        noun="shop",
    )


def _within(log: ShopLog, first: pd.Series, last: pd.Series) -> UnitOfOrder:
    """For the visits on each assigned shop's days."""
    places = first.index.get_indexer(log.shop_ids)
    firsts, lasts = day_numbers(first)[places], day_numbers(last)[places]

    def placer(visits: pd.DataFrame) -> np.ndarray:
        shop, day = visits["shop"].to_numpy(), visits["day"].to_numpy()
        return np.where((firsts[shop] <= day) & (day <= lasts[shop]), places[shop], -1)

    return placer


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


def _require_waivers(tables: list[pd.DataFrame], shops: pd.DataFrame) -> None:
    words = reward_in_words(FreeDelivery(0, 0))
    if MENU not in shops or (planned := shops[shops[MENU].astype("str").str.contains(words)]).empty:
        return
    calendar = pd.concat([_trial_spells(campaigns, planned) for campaigns in tables])
    shown = calendar.loc[calendar["menu"].map(describe).str.contains(words), "shop_id"]
    if len(lacking := planned.index.difference(shown)):
        raise missing_waivers(lacking, f" If a shop did not run it, empty its {MENU} in the assignment.")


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


def _adopters(own: pd.DataFrame, trial: TrialLog, shops: pd.DataFrame) -> list[str]:
    if own is (amended := trial.log.campaigns):
        return []
    listed, run = (_trial_spells(campaigns, shops) for campaigns in (own, amended))
    adopters = np.unique(pd.concat([listed, run]).drop_duplicates(keep=False)["shop_id"]).tolist()
    if plan := trial.plan:  # a trial that the web app ran differs from the table too
        run = run.groupby("shop_id")["menu"].agg(set)
        planned = {shop: {plan.menu(shop, shops["arm"][shop], turn) for turn in range(plan.turns)} for shop in adopters}
        adopters = [shop for shop in adopters if not run[shop] <= planned[shop]]
    if not adopters:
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
