"""From a log of visits, the campaigns and an assignment, to the sums of `--preset shops` for each shop."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.menus.rules import describe
from liftworks.tables import Dataset, Finding
from liftworks.tables.assignments import Assignment
from liftworks.tables.spells import discounts_due, spells
from liftworks.tables.units import MOST_LABELS, Units

BEFORE_DAYS = 56  # or the trial's length, if that is more
MENU = "menu"  # the assignment's column for the menu planned for the trial's first day
_DAY = pd.Timedelta(days=1)


def shop_units(dataset: Dataset, assignment: Assignment, control: str, segments: Sequence[str] = ()) -> Units:
    visits = visits_of(dataset)
    shops = _windows(dataset, assignment)
    window = shops.reindex(visits["shop_id"])[["first", "start", "end"]].set_axis(visits.index)
    visits = visits.assign(in_trial=visits["date"] >= window["start"])
    visits = visits[visits["date"].between(window["first"], window["end"])]
    trial = visits[visits["in_trial"]]
    if trial.empty:
        raise InputError(
            f"No shop of {assignment.path}, such as {shops.index[0]!r}, has a row in the log during the trial. "
            f"The log's shops are like {dataset.shop_ids[0]!r}. Check the ids and the dates."
        )
    menus = _first_menus(dataset, shops)
    _require_discounts(dataset, trial, shops, control)

    after, before = _sums(dataset, trial, shops.index), _sums(dataset, visits[~visits["in_trial"]], shops.index)
    days_before, days = (shops["start"] - shops["first"]).dt.days, (shops["end"] - shops["start"]).dt.days + 1
    before = before.mul(days / days_before.where(days_before > 0), axis="index")
    return Units(
        pd.Categorical(shops["arm"]),
        {name: after[name].to_numpy() for name in after},
        {name: before[name].to_numpy() for name in before} if days_before.any() else {},
        {name: _segment(name, shops, dataset) for name in segments},
        [*dataset.findings, *assignment.findings, *_findings(dataset, shops, after)],
        [*_shared_customers(trial, shops), *_unfinished(dataset, assignment), *_other_menus(shops, menus)],
        dataset.simulated,
    )


def visits_of(dataset: Dataset) -> pd.DataFrame:
    if dataset.visits is None:
        raise InputError("This log holds offers, which have no baskets. A trial of shops needs visits or orders.")
    return dataset.visits


def with_discounts(orders: pd.DataFrame, campaigns: pd.DataFrame) -> pd.DataFrame:
    """Orders with `discount` and `net_gmv` in money. A discount that the log leaves out is what the menu pays."""
    discount, unknown = orders["discount_paid"].astype("float64"), orders[orders["discount_paid"].isna()]
    if not unknown.empty:
        calendar = spells(campaigns, unknown["shop_id"].unique(), unknown["date"].min(), unknown["date"].max())
        discount[unknown.index] = discounts_due(unknown, calendar)
    return orders.assign(discount=discount / 100, net_gmv=(orders["basket"].astype("float64") - discount) / 100)


def _windows(dataset: Dataset, assignment: Assignment) -> pd.DataFrame:
    """The assignment, with each shop's days as far as the log goes: `first` of the before period, `start` and `end`."""
    shops = assignment.rows
    if (shops["start"] > dataset.last_day).any() or (shops["end"] < dataset.first_day).any():
        raise InputError(
            f"The log runs from {dataset.first_day:%Y-%m-%d} to {dataset.last_day:%Y-%m-%d}, and misses the trial of "
            f"{assignment.path}. Export the trial's days too, and some weeks before them."
        )
    start = shops["start"].fillna(dataset.first_day).clip(lower=dataset.first_day)
    end = shops["end"].fillna(dataset.last_day).clip(upper=dataset.last_day)
    days = ((end - start).dt.days + 1).clip(lower=BEFORE_DAYS).clip(upper=(start - dataset.first_day).dt.days)
    whole_weeks = days.where(days < 7, days - days % 7)  # so that every weekday counts alike
    return shops.assign(start=start, end=end, first=start - whole_weeks * _DAY)


def _sums(dataset: Dataset, visits: pd.DataFrame, shop_ids: pd.Index) -> pd.DataFrame:
    orders = with_discounts(visits[visits["basket"].notna()], dataset.campaigns)
    triggered = orders["discount"] > 0
    columns = {
        "net_gmv": orders["net_gmv"],
        "orders": 1,
        "triggered_net_gmv": orders["net_gmv"] * triggered,
        "triggered_orders": triggered,
        "discounts": orders["discount"],
    }
    sums = pd.DataFrame(columns).groupby(orders["shop_id"]).sum().reindex(shop_ids)
    if not dataset.orders_only:
        sums["visits"] = visits["shop_id"].value_counts()
    return sums.astype("float64").fillna(0)


def _require_discounts(dataset: Dataset, trial: pd.DataFrame, shops: pd.DataFrame, control: str) -> None:
    if control not in set(shops["arm"]):  # a misspelt control has a message of its own
        return
    orders = trial[trial["basket"].notna()]
    # Some exports leave the cell empty for no discount, so one filled cell speaks for its whole arm.
    recorded = shops["arm"].isin(
        [control, *shops.loc[orders.dropna(subset="discount_paid")["shop_id"].unique(), "arm"]]
    )
    rows = dataset.campaigns
    window = shops.reindex(rows["shop_id"]).set_axis(rows.index)
    running = rows[(rows["start"] <= window["end"]) & ~(rows["end"] < window["start"])]
    explained = recorded | shops.index.isin(running["shop_id"]) | (shops.get(MENU) == describe(()))
    if len(lacking := shops.index[~explained & shops.index.isin(orders["shop_id"].unique())]):
        raise InputError(
            f"The treated shops {listed(lacking)} have no campaign rows during the trial and no discount_paid, so "
            "net GMV would leave out their discounts. Add the trial's rows to the campaigns table, or a discount_paid "
            "column to the log (0 where there was none)."
        )


def _first_menus(dataset: Dataset, shops: pd.DataFrame) -> pd.Series:
    """What the campaigns table has on show on each shop's first day of the trial."""
    calendar = spells(dataset.campaigns, shops.index, shops["start"].min(), shops["start"].max())
    begun = calendar[calendar["start"] <= calendar["shop_id"].map(shops["start"])]
    return begun.groupby("shop_id")["menu"].last().map(describe).reindex(shops.index)


def _segment(name: str, shops: pd.DataFrame, dataset: Dataset) -> pd.Categorical:
    profiles = dataset.shops.set_index("shop_id").reindex(shops.index).dropna(axis="columns", how="all")
    if name not in shops and name not in profiles:
        raise InputError(f"Neither the assignment nor the shops table has a column {name!r} for --segment. Add it.")
    labels = pd.Categorical((shops if name in shops else profiles)[name])
    if len(labels.categories) > MOST_LABELS:
        raise InputError(f"The shops have over {MOST_LABELS} values of {name}. Choose a coarser --segment.")
    return labels


def _findings(dataset: Dataset, shops: pd.DataFrame, after: pd.DataFrame) -> list[Finding]:
    idle, outside = after.index[after["orders"] == 0], sorted(set(dataset.shop_ids) - set(shops.index))
    days = f"The trial counts the days from {shops['start'].min():%Y-%m-%d} to {shops['end'].max():%Y-%m-%d}"
    if (shops["first"] < shops["start"]).any():
        days += f", and the before period those from {shops['first'].min():%Y-%m-%d}, scaled to the trial's length"
    found = [
        (1, f"{days}."),
        (len(idle), f"Assigned shops with no orders in the trial count as zero: {listed(idle)}."),
        (len(outside), f"Shops in no arm were left out: {listed(outside)}."),
    ]
    return [Finding("trial", message, count) for count, message in found if count]


def _shared_customers(trial: pd.DataFrame, shops: pd.DataFrame) -> list[str]:
    orders = trial.dropna(subset=["basket", "customer_id"])
    arms = orders["shop_id"].map(shops["arm"]).groupby(orders["customer_id"]).nunique()
    if not (shared := int(np.sum(arms > 1))):
        return []
    return [
        f"{shared:,} of {len(arms):,} customers ({shared / len(arms):.0%}) bought in more than one arm. Sales that "
        "moved between shops look like gain, so the effect on the whole market may be smaller."
    ]


def _unfinished(dataset: Dataset, assignment: Assignment) -> list[str]:
    if not (end := assignment.rows["end"].max()) > dataset.last_day:
        return []
    return [
        f"The log ends on {dataset.last_day:%Y-%m-%d}, and the trial on {end:%Y-%m-%d}. Wait for its end before "
        "deciding: stopping at the first clear result makes false ones likelier."
    ]


def _other_menus(shops: pd.DataFrame, menus: pd.Series) -> list[str]:
    differing = shops.index[shops[MENU].notna() & (shops[MENU] != menus)] if MENU in shops else []
    if not len(differing):
        return []
    return [
        f"On the trial's first day, the campaigns table does not show the planned menu of {listed(differing)}. "
        "If they did run it, correct the table: discounts and the next model both depend on it."
    ]


def listed(shop_ids: Collection[str], most: int = 5) -> str:
    return ", ".join(map(repr, list(shop_ids)[:most])) + (
        f" and {len(shop_ids) - most:,} more" * (len(shop_ids) > most)
    )
