"""A trial of recommended menus: which shops try them, and the campaign rows that say so."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.design import Design, counts_of, plan_of, require_units
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.power import Noise, Sensitivity, spreads_of
from liftworks.experiments.ab.rehearsal import Shops
from liftworks.experiments.ab.shop_logs import MENU
from liftworks.experiments.ab.split import Split
from liftworks.experiments.ab.stratification import deal
from liftworks.menus.rules import describe
from liftworks.tables import Dataset, Menu
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.spellings import index_as_logged
from liftworks.tables.market.spells import spells
from liftworks.tables.trials.shop_log import ShopLog

HISTORY_WEEKS, RECENT_WEEKS = 26, 8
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
    adopted: Mapping[str, Menu] = {},
) -> Design:
    """`menus` comes from `read_ranked_menus`, and all its shops take part.

    The first treated arm gets rank 1, the second rank 2 and so on. With `vary`, treated shops go through all their
    menus week by week, each in a random order. `lift` replaces the one that the menus predict. `adopted` has
    the current menus that sellers chose on their page, which the campaigns table does not show.
    """
    plan, rng = plan_of(split, control, start, weeks, "gmv"), np.random.default_rng(seed)
    if pd.Timestamp(start) <= dataset.first_day:
        raise InputError(
            f"The log begins on {dataset.first_day:%Y-%m-%d}, so it has no history before --start {start}."
        )
    history = dataset.until(pd.Timestamp(start) - _DAY)
    written = menus.index.unique("shop_id")
    logged, lookalikes = index_as_logged(written, dataset.shop_ids)
    menus = menus.rename(index=dict(zip(written, logged, strict=True)), level="shop_id").sort_index()
    firsts = menus.xs(1, level="rank")
    shop_ids, treated = firsts.index, [arm for arm in split if arm != plan.control]
    if not shop_ids.isin(dataset.shop_ids).any():
        raise InputError(
            f"The log has none of the menus' shops, such as {shop_ids[0]!r}; its own are like {dataset.shop_ids[0]!r}. "
            "Give the data that the menus were made from."
        )
    sales = _weekly_sales(history, shop_ids)
    sizes = sales.iloc[:, -RECENT_WEEKS:].sum(axis="columns")
    order = firsts.assign(size=sizes).sort_values(["changes", "size"], kind="stable").index
    arms = pd.Series(deal(len(order), split, rng), index=order).sort_index()
    require_units(counts := counts_of(arms, split), "shops")

    current = spells(history.campaigns, shop_ids, history.last_day, history.last_day).set_index("shop_id")["menu"]
    adopted = {shop: menu for shop, menu in adopted.items() if shop in shop_ids}
    schedule = {shop: [adopted.get(shop, current[shop])] * weeks for shop in shop_ids}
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
        "all_campaigns": _in_money(pd.concat([*_around(dataset.campaigns, shop_ids, plan, adopted), rows])),
    }
    lifts = _predicted_lifts(menus, vary)
    if lift is None and lifts is not None and sizes.sum() > 0:
        lift = float((lifts * sizes).sum() / sizes.sum())
    # Where the menus predict no gain, the one asked about falls on the shops that change, or failing those on all.
    shapes = (lifts, firsts["changes"], sizes * 0 + 1)
    effects = next((each for each in shapes if each is not None and (each * sizes).sum() > 0), shapes[-1])
    sensitivity = sensitivity_of(
        sales.loc[order].to_numpy(), effects[order].to_numpy(float), counts, plan.control, weeks, lift
    )
    warnings = [*lookalikes, *_warnings(dataset, firsts, plan, adopted)]
    return Design(plan, "shops", tables, sensitivity, warnings, dataset.simulated)


def sensitivity_of(
    sales: np.ndarray, effects: np.ndarray, counts: Mapping[str, int], control: str, weeks: int, lift: float | None
) -> Sensitivity | None:
    """From net GMV by shop and week, and the shops' lifts in any unit, both in the order of the line."""
    sizes = sales[:, -RECENT_WEEKS:].mean(axis=1) if sales.size else np.zeros(len(sales))
    if (noise := Noise.of_shops(sales, weeks)) is None or sizes.sum() <= 0:
        return None
    return Sensitivity.of(noise, counts, control, weeks, lift, Shops(sizes, spreads_of(sales), effects))


def _weekly_sales(history: Dataset, shop_ids: pd.Index) -> pd.DataFrame:
    """Net GMV by shop in the last whole weeks, oldest first. A log of under a week counts as one."""
    log, days = ShopLog.of(history), (history.last_day - history.first_day).days + 1
    ago = (log.visits["day"].max() - log.visits["day"]) // 7
    orders = log.visits[(ago < min(max(days // 7, 1), HISTORY_WEEKS)) & log.visits["basket"].notna()]
    net = (orders["basket"] - log.discounts(orders)) / 100
    sales = net.groupby([orders["shop"], ago[orders.index]]).sum().unstack(fill_value=0)
    sales.index = log.shop_ids[sales.index]
    # A week with no order at any shop is a hole in the export, and is left out.
    return sales.reindex(shop_ids, fill_value=0).iloc[:, ::-1]


def _predicted_lifts(menus: pd.DataFrame, vary: bool) -> pd.Series | None:
    firsts = menus.xs(1, level="rank")
    lifts = (menus["lift"].groupby("shop_id").mean() if vary else firsts["lift"])[firsts["changes"]]
    return None if lifts.isna().all() and not lifts.empty else lifts.reindex(firsts.index).fillna(0)


def _campaign_rows(schedule: dict[str, list[Menu]], start: pd.Timestamp) -> pd.DataFrame:
    """The controls' rows are there too, since no row means no campaign."""
    rows = []
    for shop, menus in schedule.items():
        spans = [(0, len(menus))] if len(set(menus)) == 1 else [(week, week + 1) for week in range(len(menus))]
        for first, stop in spans:
            rows += [(shop, start + 7 * first * _DAY, start + (7 * stop - 1) * _DAY, *tier) for tier in menus[first]]
    return pd.DataFrame(rows, columns=["shop_id", "start", "end", "threshold", "discount"])


def _around(
    campaigns: pd.DataFrame, shop_ids: pd.Index, plan: TrialPlan, adopted: Mapping[str, Menu]
) -> list[pd.DataFrame]:
    """The user's own rows, with the trial's days cut out of those of its shops. Adopted menus resume after it."""
    eve, morrow = pd.Timestamp(plan.start) - _DAY, pd.Timestamp(plan.end) + _DAY
    in_trial = campaigns["shop_id"].isin(shop_ids)
    rows = campaigns[in_trial]
    earlier, later = rows[rows["start"] <= eve], rows[~(rows["end"] < morrow)]
    earlier = earlier.assign(end=earlier["end"].fillna(eve).clip(upper=eve))
    later = later[~later["shop_id"].isin(adopted) | (later["start"] >= morrow)]
    resumed = [(shop, morrow, pd.NaT, *tier) for shop, menu in adopted.items() for tier in menu]
    return [
        campaigns[~in_trial],
        earlier,
        later.assign(start=later["start"].clip(lower=morrow)),
        pd.DataFrame(resumed, columns=campaigns.columns).astype(campaigns.dtypes),
    ]


def _in_money(rows: pd.DataFrame) -> pd.DataFrame:
    days = {name: pd.to_datetime(rows[name]).dt.strftime("%Y-%m-%d") for name in ("start", "end")}
    money = {name: rows[name].astype("float64") / 100 for name in ("threshold", "discount")}
    return rows.assign(**days, **money).sort_values(["shop_id", "start", "threshold"], ignore_index=True)


def _warnings(dataset: Dataset, firsts: pd.DataFrame, plan: TrialPlan, adopted: Mapping[str, Menu]) -> list[str]:
    start, rows = pd.Timestamp(plan.start), dataset.campaigns[dataset.campaigns["shop_id"].isin(firsts.index)]
    overlapping = rows[(rows["start"] <= pd.Timestamp(plan.end)) & ~(rows["end"] < start)]
    unknown = sorted(dataset.unexplained_shops & set(firsts.index) - set(adopted))
    unseen = firsts.index.difference(dataset.shop_ids)
    warnings = {
        f"The log runs to {dataset.last_day:%Y-%m-%d}, past the trial's start. Only the days before it were used.": (
            start <= dataset.last_day
        ),
        "Some of your campaign rows reach into the trial. Replace your table with all_campaigns.csv, which cuts them "
        "short, rather than adding campaigns.csv to it.": not overlapping.empty,
        f"The current menus of {some_of(unknown)} are unknown, so their rows may be wrong if they keep them.": unknown,
        f"The current menus of {some_of(sorted(adopted))} are those that their sellers adopted. A control whose seller "
        "adopts a new one during the trial is no longer a control.": adopted,
        f"The log has no history of {some_of(unseen)}.": len(unseen),
    }
    return [warning for warning, applies in warnings.items() if applies]
