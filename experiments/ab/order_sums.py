"""What every trial of menus takes from a log of visits: the sums of `--preset shops` for each unit, and its days."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from liftworks.errors import InputError, NotBegunError
from liftworks.experiments.ab.metrics import NEAR
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.tables.cells.labels import some_of
from liftworks.tables.trials.assignments import Assignment
from liftworks.tables.trials.shop_log import GUEST, ShopLog, day_numbers
from liftworks.tables.trials.units import MAX_LABELS, Progress, Units
from liftworks.tiers import payouts

BEFORE_DAYS = 56  # or the trial's length, if that is more
MIN_AGREEMENT, MIN_INFORMATIVE_ORDERS = (
    0.75,
    10,
)  # of the orders on which the arms' menus pay differently, and their number
DAY = pd.Timedelta(days=1)
_SLICE = 500_000  # visits summed at a time
_MONEY = ["net_gmv", "triggered_net_gmv", "discounts", "profit"]

UnitOfOrder = Callable[[pd.DataFrame], np.ndarray]  # gives each visit's unit, or -1


@dataclass(frozen=True)
class TrialLog:
    """`margin` is that of the shops that have none in the data."""

    log: ShopLog
    plan: MenuPlan | None = None
    margin: float | None = None

    def placed(self, placer: UnitOfOrder) -> Iterator[pd.DataFrame]:
        """The visits that belong to a unit, in slices, with its `place`."""
        for start in range(0, len(self.log.visits), _SLICE):
            visits = self.log.visits[start : start + _SLICE]
            places = placer(visits)
            yield visits[places >= 0].assign(place=places[places >= 0])

    def sums(self, placer: UnitOfOrder, units: int) -> pd.DataFrame:
        """Profit is NaN for a unit with an order at a shop of unknown margin."""
        sums = pd.DataFrame(index=range(units))
        for visits in self.placed(placer):
            orders = visits[visits["basket"].notna()]
            baskets, discounts = orders["basket"].to_numpy(), self.log.discounts(orders)
            weights = {
                "net_gmv": baskets - discounts,
                "profit": np.round(self._margins[orders["shop"]] * baskets, 2) - discounts,
                "orders": None,
                "triggered_net_gmv": (baskets - discounts) * (discounts > 0),
                "triggered_orders": discounts > 0,
                "discounts": discounts,
                "recorded_discounts": orders["discount_paid"].notna(),
            }
            if self._thresholds.size:
                near, reaching = near_thresholds(baskets, self._thresholds[orders["shop"], self._turns(orders)])
                weights |= {"near_orders": near, "reaching_orders": reaching}
            for name, each in weights.items():
                sums[name] = sums.get(name, 0.0) + np.bincount(orders["place"], each, units)
            sums["visits"] = sums.get("visits", 0.0) + np.bincount(visits["place"], minlength=units)
        sums[_MONEY] = sums[_MONEY].round(2) / 100  # so that the order of the rows leaves no trace
        return sums

    def units(self, arms: pd.Series, after: pd.DataFrame, before: pd.DataFrame | None, rows: Assignment) -> Units:
        unknown = (
            bool(np.isnan(self._margins).all())
            or after["profit"].hasnans
            or (before is not None and before["profit"].hasnans)
        )
        names = after.columns.drop(["recorded_discounts", *["visits"] * self.log.orders_only, *["profit"] * unknown])
        return Units(
            pd.Categorical(arms),
            {name: after[name].to_numpy() for name in names},
            {} if before is None else {name: before[name].to_numpy() for name in names},
            findings=[*self.log.findings, *rows.findings],
            simulated=self.log.simulated,
            progress=self.progress(rows),
        )

    def require_days(self, assignment: Assignment, start: pd.Series, end: pd.Series) -> None:
        if (start > self.log.last_day).any() or (end < self.log.first_day).any():
            raise (NotBegunError if (start > self.log.last_day).all() else InputError)(
                f"The log runs from {self.log.first_day:%Y-%m-%d} to {self.log.last_day:%Y-%m-%d}, and misses the "
                f"trial of {assignment.path}. Export the trial's days too, and some weeks before them."
            )

    def windows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with their days as far as the log goes: `first` of the before period, `start` and `end`."""
        start = rows["start"].fillna(self.log.first_day).clip(lower=self.log.first_day)
        end = rows["end"].fillna(self.log.last_day).clip(upper=self.log.last_day)
        days = ((end - start).dt.days + 1).clip(lower=BEFORE_DAYS).clip(upper=(start - self.log.first_day).dt.days)
        whole_weeks = days.where(days < 7, days - days % 7)  # so that every weekday counts alike
        return rows.assign(start=start, end=end, first=start - whole_weeks * DAY)

    def segment(self, name: str, shops: pd.DataFrame) -> pd.Categorical:
        """Each shop's label, from these rows or else from the shops table."""
        profiles = self.log.shops.set_index("shop_id").reindex(shops.index).dropna(axis="columns", how="all")
        if name not in shops and name not in profiles:
            raise InputError(f"Neither the assignment nor the shops table has a column {name!r} for --segment. Add it.")
        labels = pd.Categorical((shops if name in shops else profiles)[name])
        if len(labels.categories) > MAX_LABELS:
            raise InputError(f"The shops have over {MAX_LABELS} values of {name}. Choose a coarser --segment.")
        return labels

    def by_segment(self, names: list[str], shop_ids: pd.Index, of: Callable[[pd.Index], Units]) -> Units:
        """For designs in which every shop has all the arms."""
        labels = {name: pd.Series(self.segment(name, pd.DataFrame(index=shop_ids)), shop_ids) for name in names}
        groups = {name: shop_ids.groupby(each.astype(object).fillna("(empty)")) for name, each in labels.items()}
        parts = {f"{name}={value}": of(ids) for name in names for value, ids in groups[name].items()}
        return replace(of(shop_ids), parts=parts)

    def not_as_planned(self, placer: UnitOfOrder, arms: np.ndarray) -> list[str]:
        """A fault, if the discounts show that units did not get their arm's menu. `arms` is by place."""
        if (plan := self.plan) is None:
            return []
        orders = pd.concat(visits[visits["basket"].notna()] for visits in self.placed(placer))
        due = {arm: self._due(arm, orders) for arm in plan.split}
        paid, arm_of = self.log.discounts(orders), arms[orders["place"]]
        for arm in plan.split:
            self._require_waivers(arm, orders[arm_of == arm])
            other = due[next(name for name in (plan.control, *plan.split) if name != arm)]
            telling = (arm_of == arm) & (due[arm] != other)
            agrees = (abs(paid - due[arm]) < abs(paid - other))[telling]
            recorded = orders["discount_paid"][arm_of == arm].notna().any()
            if len(agrees) >= (MIN_INFORMATIVE_ORDERS if recorded else 1) and agrees.mean() < MIN_AGREEMENT:
                if not recorded:
                    shops = some_of(self.log.shop_ids[orders["shop"][telling].unique()])
                    raise InputError(
                        f"The campaigns table lacks the trial's menus at {shops}, and the log has no discount_paid, so "
                        "net GMV would be wrong. Use all_campaigns.csv from ab design as the campaigns table."
                    )
                return [
                    f"Only {agrees.mean():.0%} of the {len(agrees):,} orders in the arm {arm} that tell the menus "
                    "apart got that arm's discount. The checkout did not follow the assignment."
                ]
        return []

    def shared_customers(self, placer: UnitOfOrder, arms: pd.Series) -> list[str]:
        arm_of = pd.Categorical(arms).codes
        bits = np.zeros(self.log.visits["customer"].max() + 1, dtype=np.uint64)  # one for each arm bought in
        for visits in self.placed(placer):
            orders = visits[visits["basket"].notna() & (visits["customer"] != GUEST)]
            np.bitwise_or.at(bits, orders["customer"].to_numpy(), np.uint64(1) << arm_of[orders["place"]].astype("u8"))
        if not (shared := int(np.sum(np.bitwise_count(bits) > 1))):
            return []
        buyers = np.count_nonzero(bits)
        return [
            f"{shared:,} of {buyers:,} customers ({shared / buyers:.0%}) bought in more than one arm. Sales "
            "that moved between the arms look like gain, so the effect on the whole market may be smaller."
        ]

    def progress(self, assignment: Assignment) -> Progress | None:
        """Last days of the trial on which nobody ever trades are not waited for."""
        start, end = assignment.rows["start"].min(), assignment.rows["end"].max()
        if pd.isna(end):
            return Progress.if_fresh(
                self.log.first_day.date() if pd.isna(start) else start.date(), self.log.last_day.date()
            )
        start, last = self.log.first_day if pd.isna(start) else start, self.log.last_day
        left = day_numbers(pd.date_range(last + DAY, end).to_series()) % 7
        trades = np.bincount(self.log.visits["day"] % 7, minlength=7) > 0
        waiting = trades[left].any() or (len(left) and (last - self.log.first_day).days < 13)
        return Progress(((last if waiting else end) - start).days + 1, (end - start).days + 1)

    @cached_property
    def _margins(self) -> np.ndarray:
        own = self.log.shops.set_index("shop_id")["margin"].reindex(self.log.shop_ids)
        return own.fillna(np.nan if self.margin is None else self.margin).to_numpy()

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return self.plan.thresholds(self.log.shop_ids) if self.plan else np.empty(0)

    def _turns(self, orders: pd.DataFrame) -> np.ndarray:
        assert self.plan
        return (
            (orders["day"].to_numpy() - np.datetime64(self.plan.start).astype(int))
            // self.plan.turn_days
            % self.plan.turns
        )

    def _require_waivers(self, arm: str, orders: pd.DataFrame) -> None:
        if self.plan and "delivery" in self.plan.kinds:
            planned = orders[self._due(arm, orders) > self._due(arm, orders, delivery=False)]
            lacking = self.log.waived(planned) == 0
            if lacking.sum() > (1 - MIN_AGREEMENT) * len(planned):
                raise missing_waivers(self.log.shop_ids[planned["shop"][lacking].unique()])

    def _due(self, arm: str, orders: pd.DataFrame, delivery: bool = True) -> np.ndarray:
        plan = self.plan
        assert plan
        menus = [plan.menu(shop, arm, turn) for shop in self.log.shop_ids for turn in range(plan.turns)]
        numbers = orders["shop"].to_numpy() * plan.turns + self._turns(orders)
        return payouts(numbers, menus, orders["basket"].to_numpy(), delivery=delivery)


def missing_waivers(shop_ids: pd.Index, otherwise: str = "") -> InputError:
    return InputError(
        f"The campaigns table lacks the trial's free delivery at {some_of(shop_ids)}. The log does not show the fees "
        "that were waived, so net GMV and profit would leave them out. Use all_campaigns.csv from ab design as the "
        f"campaigns table.{otherwise}"
    )


def near_thresholds(baskets: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which baskets are near one of their row's thresholds, and which of those reach the nearest. Padding is NaN."""
    gaps = np.nan_to_num(baskets[:, None] / thresholds - 1, nan=np.inf)
    gap = np.take_along_axis(gaps, abs(gaps).argmin(axis=1, keepdims=True), axis=1)[:, 0]
    return abs(gap) < NEAR, (gap >= 0) & (gap < NEAR)
