"""A trial of menus: compares the designs that the log allows, and draws the most sensitive."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.candidates import DesignCandidate, SalesHistory
from liftworks.experiments.ab.cost_forecast import CostForecast
from liftworks.experiments.ab.customer_design import ByCustomer
from liftworks.experiments.ab.design import Design, control_of, plan_of
from liftworks.experiments.ab.order_sums import DAY
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import MAX_WEEKS
from liftworks.experiments.ab.shop_design import ByShop
from liftworks.experiments.ab.split import ArmShares
from liftworks.experiments.ab.switchback_design import ByPeriod
from liftworks.experiments.ab.trial_campaigns import campaign_tables
from liftworks.tables import Dataset
from liftworks.tables.cells.labels import some_of
from liftworks.tables.cells.similar_ids import index_as_logged
from liftworks.tables.market.spells import spells
from liftworks.tables.trials.shop_log import ShopLog
from liftworks.tiers import Menu

USUAL_WEEKS = range(4, 13)  # a trial whose length is left open gets the first of these that is enough
LEARNING_WEEKS = 6
USUAL_SHIFT = 0.2  # of the baskets just below a threshold; public logs of real shops show 3% to 46% moved


@dataclass(frozen=True)
class DesignOptions:
    """`lift` replaces the one that the menus predict. `adopted` has the menus that sellers chose on their page."""

    split: ArmShares = field(default_factory=lambda: {"control": 0.5, "treatment": 0.5})
    weeks: int | None = None
    by: str = "auto"
    control: str = ""
    vary: bool = False
    learning: bool = False
    lift: float | None = None
    washout: int | None = None
    seed: int = 0
    adopted: Mapping[str, Menu] = field(default_factory=dict)


def design_menus(dataset: Dataset, menus: pd.DataFrame, start: date, options: DesignOptions) -> Design:
    """`menus` is as `read_ranked_menus` gives it."""
    if pd.Timestamp(start) <= dataset.first_day:
        raise InputError(
            f"The log begins on {dataset.first_day:%Y-%m-%d}, so it has no history before --start {start}."
        )
    past, rng = dataset.until(pd.Timestamp(start) - DAY), np.random.default_rng(options.seed)
    history, control = SalesHistory.of(ShopLog.of(past)), control_of(options.split, options.control)
    menus, warnings = _participating_shops(menus, dataset, history)
    changes = menus["changes"].xs(1, level="rank")
    current = spells(past.campaigns, changes.index, past.last_day, past.last_day).set_index("shop_id")["menu"]
    offered = {
        shop: _by_arm(
            menus.loc[shop, "menu"].tolist() * bool(changing),
            options.adopted.get(shop, current[shop]),
            control,
            options,
            rng,
        )
        for shop, changing in changes.items()
    }
    sizes, lifts = _sizes(history, changes.index), _predicted_lifts(menus, options.vary)
    # Where the menus predict no gain, the one asked about falls on the shops that change, or failing those on all.
    effects = next((each for each in (lifts, changes) if each is not None and (each * sizes).sum() > 0), sizes * 0 + 1)
    candidates: dict[str, DesignCandidate] = {"shop": ByShop(history, changes, effects, options.split, control)}
    if len(changing := changes.index[changes]):
        candidates["customer"] = ByCustomer(history, changing, options.split, control, options.seed)
        candidates["period"] = ByPeriod(history, changing, options.split, start, options.washout)
    elif options.by not in ("auto", "shop") or candidates["shop"].unsuitable_reason(1):
        raise InputError("Every shop of the menus keeps the one that it has. Give others, or use --learn.")

    def plan_by(by: str, weeks: int) -> MenuPlan:
        lift, own = options.lift, sizes[candidates[by].shop_ids].sort_index()
        if lift is None and lifts is not None and own.sum() > 0 and not options.learning:
            lift = float((lifts[own.index] * own).sum() / own.sum())
        basis, theirs = (
            asdict(plan_of(options.split, control, start, weeks, "gmv")),
            {shop: offered[shop] for shop in own.index},
        )
        return MenuPlan(**basis, by=by, menus=theirs, learning=options.learning, expected_lift=lift)

    if (weeks := options.weeks) is None:
        likely = plan_by(_most_sensitive(candidates, options, sizes, changing)[0], 1)
        weeks = _length(candidates[likely.by], likely.expected_lift, CostForecast.of(history, likely), options)
    by, comparison = _most_sensitive(candidates, replace(options, weeks=weeks), sizes, changing)
    chosen, plan = candidates[by], plan_by(by, weeks)
    draw = chosen.draw(plan, rng)
    adopted = {shop: menu for shop, menu in options.adopted.items() if shop in plan.menus}
    tables = {"assignment": draw.assignment, **campaign_tables(dataset, draw.plan, draw.spells, adopted)}
    remarks = [*CostForecast.of(history, draw.plan).in_words(weeks, chosen.counted(weeks)), *comparison, *draw.remarks]
    warnings += _warnings(dataset, draw.plan, adopted)
    return Design(
        draw.plan,
        chosen.unit,
        tables,
        chosen.sensitivity(weeks, plan.expected_lift),
        warnings,
        dataset.simulated,
        remarks,
    )


def _participating_shops(
    menus: pd.DataFrame, dataset: Dataset, history: SalesHistory
) -> tuple[pd.DataFrame, list[str]]:
    written = menus.index.unique("shop_id")
    logged, warnings = index_as_logged(written, dataset.shop_ids)
    menus = menus.rename(index=dict(zip(written, logged, strict=True)), level="shop_id").sort_index()
    if not logged.isin(dataset.shop_ids).any():
        raise InputError(
            f"The log has none of the menus' shops, such as {logged[0]!r}; its own are like {dataset.shop_ids[0]!r}. "
            "Give the data that the menus were made from."
        )
    if len(stopped := history.stopped().intersection(logged)) == len(logged):
        raise InputError(f"The menus' shops, {some_of(stopped)}, had all stopped trading by the end of the log.")
    left_out = [f"Shops that had stopped trading were left out: {some_of(stopped)}."] * bool(len(stopped))
    return menus.drop(index=stopped, level="shop_id"), [*warnings, *left_out]


def _by_arm(
    ranked: list[Menu], current: Menu, control: str, options: DesignOptions, rng: np.random.Generator
) -> dict[str, list[Menu]]:
    """The first treated arm gets rank 1, the second rank 2 and so on; or with `vary`, each gets all in turn."""
    treated = [arm for arm in options.split if arm != control and ranked]
    turns = {
        arm: rng.permutation(len(ranked)) if options.vary else [place if place < len(ranked) else 0]
        for place, arm in enumerate(treated)
    }
    return {arm: [ranked[turn] for turn in turns[arm]] if arm in turns else [current] for arm in options.split}


def _sizes(history: SalesHistory, shop_ids: pd.Index) -> pd.Series:
    sales = history.recent.groupby("shop")["net"].sum()
    return sales.set_axis(history.shop_ids[sales.index]).reindex(shop_ids, fill_value=0)


def _predicted_lifts(menus: pd.DataFrame, vary: bool) -> pd.Series | None:
    firsts = menus.xs(1, level="rank")
    lifts = (menus["lift"].groupby("shop_id").mean() if vary else firsts["lift"])[firsts["changes"]]
    return None if lifts.isna().all() and not lifts.empty else lifts.reindex(firsts.index).fillna(0)


def _most_sensitive(
    candidates: dict[str, DesignCandidate], options: DesignOptions, sizes: pd.Series, changing: pd.Index
) -> tuple[str, list[str]]:
    """And a sentence on them all. Of designs whose sensitivity is unknown, the simplest to run comes first."""
    weeks, found, said = options.weeks or USUAL_WEEKS[-1], {}, []
    if options.by != "auto":
        if reason := candidates[options.by].unsuitable_reason(options.weeks or MAX_WEEKS):
            shorter = " A shorter --washout would count some stocking up as gain." * ("washout" in reason)
            raise InputError(
                f"There can be no trial by {options.by}: {reason}. Leave out --by to compare the designs.{shorter}"
            )
        return options.by, []
    for by, candidate in candidates.items():
        if reason := candidate.unsuitable_reason(weeks):
            said.append(f"by {by}, none ({reason})")
        elif sensitivity := candidate.sensitivity(weeks, None):
            # Shops that keep their menus only dilute the effect.
            diluted = sizes[candidate.shop_ids].sum() / sizes[changing].sum() if sizes[changing].sum() > 0 else 1
            found[by] = (sensitivity.detectable_lift or math.inf) * diluted
            said.append(f"by {by}, {f'{found[by]:.1%}' if math.isfinite(found[by]) else 'not even a doubling'}")
        else:
            found[by] = math.inf
            said.append(f"by {by}, unknown")
    if not found:
        raise InputError(f"No design can be run in {weeks} weeks: {'; '.join(said)}. Give more --weeks, or equal arms.")
    sentence = f"The lift that each design would detect in {weeks} weeks, where menus change: {'; '.join(said)}."
    return min(found, key=lambda by: found[by]), [sentence]


def _length(chosen: DesignCandidate, lift: float | None, cost_forecast: CostForecast, options: DesignOptions) -> int:
    """Enough for the predicted lift, or where that is out of reach for a usual shift of baskets."""
    possible = [weeks for weeks in range(USUAL_WEEKS[0], MAX_WEEKS + 1) if not chosen.unsuitable_reason(weeks)]
    usual = [weeks for weeks in possible if weeks in USUAL_WEEKS and weeks >= LEARNING_WEEKS * options.learning]
    needed = found.weeks_needed if lift and (found := chosen.sensitivity(possible[0], lift)) else None
    for_lift = (weeks for weeks in usual if needed and weeks >= needed)
    for_shift = (
        weeks for weeks in usual if cost_forecast.detectable_shift(weeks * chosen.counted(weeks)) <= USUAL_SHIFT
    )
    return next(for_lift, None) or next(for_shift, None) or (usual[-1] if usual else possible[0])


def _warnings(dataset: Dataset, plan: MenuPlan, adopted: Mapping[str, Menu]) -> list[str]:
    start, rows = pd.Timestamp(plan.start), dataset.tables["campaigns"]
    overlapping = rows["shop_id"].isin(plan.menus) & (rows["start"] <= pd.Timestamp(plan.end)) & ~(rows["end"] < start)
    unknown = sorted(dataset.unexplained_shops & set(plan.menus) - set(adopted))
    unseen = sorted(set(plan.menus) - set(dataset.shop_ids))
    warnings = {
        f"The log runs to {dataset.last_day:%Y-%m-%d}, past the trial's start. Only the days before it were used.": (
            start <= dataset.last_day
        ),
        "Some of your campaign rows reach into the trial. Replace your table with all_campaigns.csv, which cuts them "
        "short, rather than adding campaigns.csv to it.": overlapping.any(),
        f"The current menus of {some_of(unknown)} are unknown, so their rows may be wrong if they keep them.": unknown,
        f"The current menus of {some_of(sorted(adopted))} are those that their sellers adopted. A control whose seller "
        "adopts a new one during the trial is no longer a control.": adopted,
        f"The log has no history of {some_of(unseen)}.": len(unseen),
    }
    return [warning for warning, applies in warnings.items() if applies]
