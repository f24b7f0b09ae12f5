"""A trial of recommended menus: which shops try them, and the campaign rows that say so."""

from datetime import date

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.design import Design, counts_of, plan_of, require_units
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.power import Noise, Sensitivity
from liftworks.experiments.ab.shop_logs import MENU, listed, visits_of, with_discounts
from liftworks.experiments.ab.split import Split
from liftworks.menus.rules import describe
from liftworks.tables import Dataset, Menu
from liftworks.tables.spells import spells

HISTORY_WEEKS = 26
_DAY = pd.Timedelta(days=1)


def design_shops(
    dataset: Dataset,
    menus: pd.DataFrame,
    split: Split,
    start: date,
    weeks: int,
    *,
    control: str = "",
    vary: bool = False,
    lift: float | None = None,
    seed: int = 0,
) -> Design:
    """`menus` comes from `read_ranked_menus`, and all its shops take part.

    The first treated arm gets rank 1, the second rank 2 and so on. With `vary`, treated shops go through all their
    menus week by week, each in a random order. `lift` replaces the one that the menus predict.
    """
    plan, rng = plan_of(split, control, start, weeks, "gmv"), np.random.default_rng(seed)
    if pd.Timestamp(start) <= dataset.first_day:
        raise InputError(
            f"The log begins on {dataset.first_day:%Y-%m-%d}, so it has no history before --start {start}."
        )
    history = dataset.until(pd.Timestamp(start) - _DAY)
    firsts = menus.xs(1, level="rank")
    shop_ids, treated = firsts.index, [arm for arm in split if arm != plan.control]
    if not shop_ids.isin(dataset.shop_ids).any():
        raise InputError(
            f"The log has none of the menus' shops, such as {shop_ids[0]!r}; its own are like {dataset.shop_ids[0]!r}. "
            "Give the data that the menus were made from."
        )
    sales = _weekly_sales(history, shop_ids)
    sizes = sales.iloc[:, -8:].sum(axis="columns")
    order = firsts.assign(size=sizes).sort_values(["changes", "size"], kind="stable").index
    arms = pd.Series(deal(len(order), split, rng), index=order).sort_index()
    require_units(counts := counts_of(arms, split), "shops")

    current = spells(history.campaigns, shop_ids, history.last_day, history.last_day).set_index("shop_id")["menu"]
    schedule = {shop: [current[shop]] * weeks for shop in shop_ids}
    for shop in shop_ids[firsts["changes"] & (arms != plan.control)]:
        options = menus.loc[shop, "menu"].tolist()
        place = treated.index(arms[shop])
        turns = rng.permutation(len(options)) if vary else [place if place < len(options) else 0]
        schedule[shop] = [options[turn] for turn in np.resize(turns, weeks)]

    first_menus = [describe(schedule[shop][0]) for shop in shop_ids]
    assignment = pd.DataFrame({"arm": arms, "start": plan.start, "end": plan.end, MENU: first_menus}).reset_index()
    rows = _campaign_rows(schedule, pd.Timestamp(start))
    tables = {
        "assignment": assignment,
        "campaigns": _in_money(rows),
        "all_campaigns": _in_money(pd.concat([_around(dataset.campaigns, shop_ids, plan), rows])),
    }
    noise = Noise.of_shops(sales.to_numpy(), weeks)
    expected = _expected_lift(menus, sizes, vary) if lift is None else lift
    sensitivity = Sensitivity.of(noise, counts, plan.control, weeks, expected) if noise else None
    return Design(plan, "shops", tables, sensitivity, _warnings(dataset, firsts, plan), dataset.simulated)


def deal(count: int, split: Split, rng: np.random.Generator) -> np.ndarray:
    """Arms for units that stand in order of likeness, so that every run of them is split about as planned."""
    exact = count * np.array(list(split.values()))
    quotas = np.floor(exact + 1e-9).astype(int)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - quotas.sum()]] += 1
    # Each arm has one ticket at a random place in each of its equal stretches of the line.
    places = np.concatenate([(np.arange(quota) + rng.random(quota)) / max(quota, 1) for quota in quotas])
    line = np.repeat(np.array(list(split), dtype=object), quotas)[np.argsort(places)]
    return np.roll(line, rng.integers(count))  # or the ends, where the giants stand, would favour the largest arm


def _weekly_sales(history: Dataset, shop_ids: pd.Index) -> pd.DataFrame:
    """Net GMV by shop in the last whole weeks, oldest first. A log of under a week counts as one."""
    visits, days = visits_of(history), (history.last_day - history.first_day).days + 1
    weeks = min(max(days // 7, 1), HISTORY_WEEKS)
    ago = (history.last_day - visits["date"]).dt.days // 7
    orders = with_discounts(visits[(ago < weeks) & visits["basket"].notna()], history.campaigns)
    sales = orders.groupby(["shop_id", ago])["net_gmv"].sum().unstack(fill_value=0)
    # A week with no order at any shop is a hole in the export, and is left out.
    return sales.reindex(shop_ids, fill_value=0).iloc[:, ::-1]


def _expected_lift(menus: pd.DataFrame, sizes: pd.Series, vary: bool) -> float | None:
    firsts = menus.xs(1, level="rank")
    lifts = (menus["lift"].groupby("shop_id").mean() if vary else firsts["lift"])[firsts["changes"]]
    if lifts.isna().all() and not lifts.empty:
        return None
    return float((lifts * sizes).sum() / sizes.sum()) if sizes.sum() > 0 else None


def _campaign_rows(schedule: dict[str, list[Menu]], start: pd.Timestamp) -> pd.DataFrame:
    """The controls' rows are there too, since no row means no campaign."""
    rows = []
    for shop, menus in schedule.items():
        spans = [(0, len(menus))] if len(set(menus)) == 1 else [(week, week + 1) for week in range(len(menus))]
        for first, stop in spans:
            rows += [(shop, start + 7 * first * _DAY, start + (7 * stop - 1) * _DAY, *tier) for tier in menus[first]]
    return pd.DataFrame(rows, columns=["shop_id", "start", "end", "threshold", "discount"])


def _around(campaigns: pd.DataFrame, shop_ids: pd.Index, plan: TrialPlan) -> pd.DataFrame:
    """The user's own rows, with the trial's days cut out of those of its shops."""
    eve, morrow = pd.Timestamp(plan.start) - _DAY, pd.Timestamp(plan.end) + _DAY
    in_trial = campaigns["shop_id"].isin(shop_ids)
    rows = campaigns[in_trial]
    earlier, later = rows[rows["start"] <= eve], rows[~(rows["end"] < morrow)]
    earlier = earlier.assign(end=earlier["end"].fillna(eve).clip(upper=eve))
    return pd.concat([campaigns[~in_trial], earlier, later.assign(start=later["start"].clip(lower=morrow))])


def _in_money(rows: pd.DataFrame) -> pd.DataFrame:
    days = {name: pd.to_datetime(rows[name]).dt.strftime("%Y-%m-%d") for name in ("start", "end")}
    money = {name: rows[name].astype("float64") / 100 for name in ("threshold", "discount")}
    return rows.assign(**days, **money).sort_values(["shop_id", "start", "threshold"], ignore_index=True)


def _warnings(dataset: Dataset, firsts: pd.DataFrame, plan: TrialPlan) -> list[str]:
    start, rows = pd.Timestamp(plan.start), dataset.campaigns[dataset.campaigns["shop_id"].isin(firsts.index)]
    overlapping = rows[(rows["start"] <= pd.Timestamp(plan.end)) & ~(rows["end"] < start)]
    unknown, unseen = sorted(dataset.unexplained_shops & set(firsts.index)), firsts.index.difference(dataset.shop_ids)
    warnings = {
        f"The log runs to {dataset.last_day:%Y-%m-%d}, past the trial's start. Only the days before it were used.": (
            start <= dataset.last_day
        ),
        "Some of your campaign rows reach into the trial. Replace your table with all_campaigns.csv, which cuts them "
        "short, rather than adding campaigns.csv to it.": not overlapping.empty,
        f"The current menus of {listed(unknown)} are unknown, so their rows may be wrong if they keep them.": unknown,
        f"The log has no history of {listed(unseen)}.": len(unseen),
    }
    return [warning for warning, applies in warnings.items() if applies]
