"""A switchback: each shop alternates between its two menus, in an order drawn for each pair of periods.

Those who stock up under one menu buy less under the next. So each period begins with a washout, which is not counted,
and which is long enough for most customers who come back to have done so.
"""

import math
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from liftworks.experiments.ab.candidates import Randomization, SalesHistory
from liftworks.experiments.ab.comparison import ALPHA
from liftworks.experiments.ab.customer_design import MIN_IDENTIFIED
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import POWER, Sensitivity
from liftworks.experiments.ab.split import ArmShares
from liftworks.experiments.ab.switchback_logs import scales_of, weekday_weights
from liftworks.tables.trials.assignments import COUNTED_FROM

MIN_PAIRS, MIN_SHORT_PAIRS = 4, 6  # over all shops: of the usual periods, and of shortened ones
MIN_COUNTED = 0.1  # of the orders
USUAL_WASHOUT = 3  # days, where the log cannot tell
LATE_RETURNS = 0.1  # the share of orders whose customer may come back only after the washout


class SwitchbackSchedule(NamedTuple):
    period: int  # in days, with the washout
    washout: int
    pairs: int  # at each shop


class ByPeriod:
    unit = "periods"

    def __init__(
        self, history: SalesHistory, shop_ids: pd.Index, split: ArmShares, start: date, washout: int | None
    ) -> None:
        self.shop_ids, self._history, self._split, self._given = shop_ids, history.at(shop_ids), split, washout
        self._start = np.datetime64(start)

    def unsuitable_reason(self, weeks: int) -> str:
        if len(self._split) != 2 or not math.isclose(*self._split.values()):
            return "a switchback has two equal arms"
        if self._schedule(weeks):
            return "the washouts would cover nearly all trade; start on another weekday" * (
                self.counted(weeks) < MIN_COUNTED
            )
        washout = self._washout or USUAL_WASHOUT
        needed = next(length for length in range(weeks, 9999) if self._schedule(length))
        why = "customers take long to come back, so " * (self._given is None and washout > USUAL_WASHOUT)
        return f"{why}with a washout of {washout} days it would take {needed} weeks"

    def sensitivity(self, weeks: int, lift: float | None) -> Sensitivity | None:
        return None if math.isnan(self._detectable(weeks)) else Sensitivity.by_length(self._detectable, weeks, lift)

    def counted(self, weeks: int) -> float:
        period, washout, pairs = self._schedule(weeks) or (1, 1, 0)
        days, weekdays = np.arange(2 * pairs * period), weekday_weights(self._history.orders)
        counted = weekdays[(self._start.astype(int) + days[days % period >= washout]) % 7]
        return float(counted.sum() / weekdays.sum() / weeks)

    def draw(self, plan: MenuPlan, rng: np.random.Generator) -> Randomization:
        start = self._start
        period, washout, pairs = self._schedule((int((np.datetime64(plan.end) - start).astype(int)) + 1) // 7) or (
            1,
            0,
            0,
        )
        starts = np.tile(start + period * np.arange(2 * pairs), len(self.shop_ids))
        first = rng.integers(2, size=len(starts) // 2)
        days = {"start": starts, "end": starts + period - 1, COUNTED_FROM: starts + washout}
        rows = pd.DataFrame(
            {
                "shop_id": self.shop_ids.repeat(2 * pairs),
                "arm": np.array(list(plan.split))[np.column_stack([first, 1 - first]).ravel()],
                **{name: each.astype(str) for name, each in days.items()},
            }
        )
        plan = replace(plan, end=rows["end"].max(), turn_days=2 * period)
        remarks = [
            f"Menus switch as assignment.csv lists, in periods of {period} days. "
            f"Each counts from its day {washout + 1}."
        ]
        if self._washout is None:
            remarks.append(
                "Without customer ids, the log cannot show how soon customers come back. If regulars stock up for "
                "longer than the washout, the lift will look too good: give --washout DAYS."
            )
        return Randomization(plan, plan.with_menus(rows), rows.drop(columns=COUNTED_FROM), tuple(remarks))

    @cached_property
    def _washout(self) -> int | None:
        orders = self._history.identified
        if self._given is not None or len(orders) < MIN_IDENTIFIED * max(len(self._history.orders), 1):
            return self._given
        orders = orders.sort_values("day")
        gaps = (orders.groupby(["customer", "shop"])["day"].shift(-1) - orders["day"]).fillna(0)
        early = orders["day"] <= orders["day"].median()  # the log's end hides the return of the others
        return max(int(gaps[early].quantile(1 - LATE_RETURNS, interpolation="higher")), 1)

    def _schedule(self, weeks: int) -> SwitchbackSchedule | None:
        """Whole weeks, so that weekdays cancel. A short trial has shorter periods, but never a shorter washout."""
        washout = USUAL_WASHOUT if self._washout is None else self._washout
        usual, shops = 7 * max(math.ceil(2 * washout / 7), 1), len(self.shop_ids)
        if (period := usual) > 7 * weeks // (2 * math.ceil(MIN_PAIRS / shops)):
            period = min(usual, 7 * weeks // (2 * math.ceil(MIN_SHORT_PAIRS / shops)))
        fits = period >= max(2 * washout, 2)
        return SwitchbackSchedule(period, washout, 7 * weeks // (2 * period)) if fits else None

    @cached_property
    def _daily(self) -> tuple[np.ndarray, np.ndarray]:
        """Each shop's running total of sales by day, and the numbers of those days."""
        orders = self._history.orders
        days = np.arange(orders["day"].min(), orders["day"].max() + 1) if len(orders) else np.empty(0, int)
        sales = orders.groupby(["shop", "day"])["net"].sum().unstack(fill_value=0).reindex(columns=days, fill_value=0)
        return np.pad(sales.to_numpy(float).cumsum(axis=1), ((0, 0), (1, 0))), days

    def _detectable(self, weeks: int) -> float:
        """By the differences between such periods in the history, wherever they might have begun."""
        if (schedule := self._schedule(weeks)) is None:
            return math.inf
        (totals, days), length = self._daily, schedule.period - schedule.washout
        if len(days) < max(14, schedule.period + 2 * length):
            return math.nan
        scales = scales_of(weekday_weights(self._history.orders), days[: len(days) - length + 1], days[length - 1 :])
        sums = (totals[:, length:] - totals[:, :-length]) * scales
        if schedule.period % 7 == 0:  # then every period counts the same weekdays
            sums[:, (days[: sums.shape[1]] - self._start.astype(int) - schedule.washout) % 7 != 0] = np.nan
        differences = sums[:, schedule.period :] - sums[:, : -schedule.period]
        usable = ~np.isnan(differences[0])
        if not usable.any() or not (variances := np.mean(differences[:, usable] ** 2, axis=1)).any():
            return math.nan
        pairs = schedule.pairs * (1 if schedule.period % 7 == 0 else usable.mean())
        error = math.sqrt(variances.sum() / pairs) / np.nanmean(sums, axis=1).sum()
        # A few large shops leave fewer degrees of freedom in the estimated error than the test takes it to have.
        freedom = max(pairs * variances.sum() ** 2 / np.sum(variances**2) - 1, 1)
        bar = special.stdtrit(max(pairs * len(sums) - 1, 1), 1 - ALPHA / 2)
        errors = optimize.brentq(lambda shift: stats.nct.sf(bar, freedom, shift) - POWER, 0, 4 * bar)
        # Effects grow with a shop's size, which the test sees as noise; and a lift widens its own periods' spread.
        levels = np.nanmean(sums, axis=1) / np.nanmean(sums, axis=1).sum()
        uneven, lift = (np.sum(levels**2) - 1 / len(levels)) / pairs, 0.0
        for _ in range(30):
            noise = error**2 * (1 + (1 + lift) ** 2) / 2
            lift = min(bar * math.sqrt(noise + uneven * lift**2) + (errors - bar) * math.sqrt(noise), 9)
        return lift
