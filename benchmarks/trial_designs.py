"""False verdicts, coverage and power of whole simulated trials, from `design` to `evaluate`.

python -m benchmarks.trial_designs [--only NAME...] [--runs 1000] [--seed 0]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import show
from liftworks.experiments.ab.customer_logs import customer_units
from liftworks.experiments.ab.design import Design
from liftworks.experiments.ab.evaluation import BETTER, UNKNOWN, Result, evaluate_units
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.metrics import PRESETS, Metric, parse_metric
from liftworks.experiments.ab.order_sums import TrialLog
from liftworks.experiments.ab.switchback_logs import switchback_units
from liftworks.tables import Dataset
from liftworks.tables.market import schemas
from liftworks.tables.trials.assignments import COUNTED_FROM, Assignment
from liftworks.tables.trials.shop_log import ShopLog
from liftworks.tables.trials.units import Progress, Units

START, HISTORY_DAYS = date(2026, 3, 2), 112
WEEKDAYS = np.array([0.8, 0.8, 0.85, 0.95, 1.25, 1.5, 0.85])
UNREACHED = ((10**9, 100),)  # a menu that pays nothing, so that the planted effect is the only one

Looks = list[Result]  # the primary metric's, at each look


@dataclass(frozen=True)
class Shops:
    """Regulars of uneven habits, one-time customers, weekdays, and weeks that are busier or slower for all."""

    by: str
    weeks: int
    shops: int = 1
    days_between_orders: float = 14
    stocking_up: float = 0.0  # the share that a regular adds to a treated order, and takes from their next
    ids: bool = True

    def orders(self, rng: np.random.Generator) -> pd.DataFrame:
        days = np.arange(-HISTORY_DAYS, 7 * self.weeks)
        busy = WEEKDAYS[days % 7] * rng.lognormal(0, 0.05, len(days) // 7).repeat(7)
        regulars = round(300 * self.shops * self.days_between_orders / 7)
        counts = rng.poisson(rng.gamma(2, 0.5, regulars) * len(days) / self.days_between_orders)
        who = np.append(np.repeat(np.arange(regulars), counts), regulars + np.arange(counts.sum() // 3))
        sizes = rng.lognormal(0, 0.6, self.shops)
        shop = rng.choice(self.shops, who.max() + 1, p=sizes / sizes.sum())[who]
        basket = 3000 * rng.lognormal(0, 0.4, who.max() + 1)[who] * rng.lognormal(0, 0.5, len(who))
        day = rng.choice(days, len(who), p=busy / busy.sum())
        names = {"shop_id": shop.astype(str), "customer_id": np.char.add(f"{rng.integers(10**9)}-", who.astype(str))}
        return pd.DataFrame(
            {"date": np.datetime64(START) + day, **names, "basket": basket, "regular": who < regulars}
        ).sort_values("date")

    def dataset(self, orders: pd.DataFrame) -> Dataset:
        visits = orders.drop(columns="regular").assign(basket=orders["basket"].round(), discount_paid=0, order_id=None)
        return Dataset(schemas.canonical("visits", visits if self.ids else visits.assign(customer_id=None)))

    def trials(self, rng: np.random.Generator, daily: bool) -> tuple[Looks, Looks, float]:
        """One with no effect, and one with the smallest effect that the design says it detects."""
        orders = self.orders(rng)
        index = pd.MultiIndex.from_product([orders["shop_id"].unique(), [1]], names=["shop_id", "rank"])
        menus = pd.DataFrame({"menu": [UNREACHED] * len(index), "changes": True, "lift": np.nan}, index)
        options = DesignOptions(weeks=self.weeks, by=self.by, seed=int(rng.integers(10**9)))
        design = design_menus(self.dataset(orders[orders["date"] < pd.Timestamp(START)]), menus, START, options)
        treated, lift = self.treated(design, orders), design.sensitivity.detectable_lift
        if lift is None:  # the design says that it can detect nothing, so nobody would run it
            return self.trials(rng, daily)
        stock = pd.Series(self.stocking_up * treated * orders["regular"] * orders["basket"])
        baskets = orders["basket"] + stock - stock.groupby(orders["customer_id"]).shift(fill_value=0)
        found = [
            list(self.looks(design, orders.assign(basket=baskets + each * treated * orders["basket"]), daily))
            for each in (0, lift)
        ]
        return *found, lift

    def treated(self, design: Design, orders: pd.DataFrame) -> np.ndarray:
        if self.by == "customer":
            during = orders["date"] >= pd.Timestamp(START)
            return during.to_numpy() & (design.plan.arms_of(orders["customer_id"]) == "treatment")
        rows = design.tables["assignment"].query("arm == 'treatment'")
        days = [(row.shop_id, day) for row in rows.itertuples() for day in pd.date_range(row.start, row.end)]
        return pd.MultiIndex.from_frame(orders[["shop_id", "date"]]).isin(days)

    def looks(self, design: Design, orders: pd.DataFrame, daily: bool) -> Iterator[Result]:
        rows = design.tables["assignment"]
        rows = rows.astype({name: "datetime64[us]" for name in ("start", "end", COUNTED_FROM) if name in rows})
        assignment, whole = (
            Assignment(Path(), rows.set_index(rows.columns[0]), [], ""),
            ShopLog.of(self.dataset(orders)),
        )
        first, last = np.datetime64(START).astype(int), whole.visits["day"].max()
        for day in range(first if daily else last, last + 1):
            trial = TrialLog(replace(whole, visits=whole.visits[whole.visits["day"] <= day]), design.plan)
            units = (customer_units if self.by == "customer" else switchback_units)(trial, assignment, [])
            yield result_of(units, PRESETS["shops"][0])


def result_of(units: Units, metric: Metric, **options: object) -> Result:
    return evaluate_units(units, [metric], "control", **options).results[0]


def clicks_day_by_day(rng: np.random.Generator) -> tuple[Looks, Looks, float]:
    arms, lift = pd.Categorical(np.repeat(["control", "treatment"], 2000)), 0.15
    displays, rates = rng.poisson(rng.gamma(1, 1, 4000), (14, 4000)), rng.beta(1, 30, 4000)

    def looks(effect: float) -> Looks:
        clicks = rng.binomial(displays, rates * (1 + effect * (arms == "treatment"))).cumsum(axis=0)
        days = [{"clicks": clicks[day], "displays": displays[: day + 1].sum(axis=0)} for day in range(14)]
        metric = parse_metric("ctr=clicks/displays")
        return [result_of(Units(arms, sums, progress=Progress(day, 14)), metric) for day, sums in enumerate(days, 1)]

    return looks(0), looks(lift), lift


def skewed_ninety_ten(rng: np.random.Generator) -> tuple[Looks, Looks, float]:
    """30,000 users, of whom 3% spend a lognormal(3, 2) amount."""
    arms, lift = pd.Categorical(np.repeat(["control", "treatment"], [27_000, 3000])), 0.5

    def look(effect: float) -> Looks:
        spend = (rng.random(30_000) < 0.03) * rng.lognormal(3, 2, 30_000) * (1 + effect * (arms == "treatment"))
        return [
            result_of(Units(arms, {"spend": spend}), parse_metric("spend"), split={"control": 0.9, "treatment": 0.1})
        ]

    return look(0), look(lift), lift


STOCKING = {"stocking_up": 0.1, "days_between_orders": 4}
CASES = {
    "clicks-daily": clicks_day_by_day,
    "skewed-90-10": skewed_ninety_ten,
    "customer": partial(Shops("customer", 6).trials, daily=False),
    "customer-daily": partial(Shops("customer", 2).trials, daily=True),
    "switchback": partial(Shops("period", 24, **STOCKING).trials, daily=False),
    "switchback-no-ids": partial(Shops("period", 8, ids=False, **STOCKING).trials, daily=False),
    "switchback-6-shops": partial(Shops("period", 8, shops=6, **STOCKING).trials, daily=False),
    "switchback-daily": partial(Shops("period", 8, ids=False, **STOCKING).trials, daily=True),
}


def measure(name: str, runs: int, seed: int) -> dict[str, float]:
    """A verdict at any look is false, and an interval must hold at every look. An empty one claims nothing."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(runs):
        nothing, planted, lift = CASES[name](rng)
        rows.append(
            {
                "false verdicts": any(look.verdict != UNKNOWN for look in nothing),
                "intervals that hold": not any(
                    look.estimate.lift_low > lift or look.estimate.lift_high < lift for look in planted
                ),
                "planted lift": lift,
                "found at the end": planted[-1].verdict == BETTER,
            }
        )
    return pd.DataFrame(rows).mean().to_dict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    show({f"{name} (simulated)": measure(name, options.runs, options.seed) for name in options.only})
