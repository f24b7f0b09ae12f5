"""What the analyst asks of a recommendation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Literal, NoReturn, get_args

from liftworks.errors import InputError
from liftworks.menus.rules import SLACK, Rules, usual_step, usual_threshold_step
from liftworks.menus.search import SEARCHES, SearchName
from liftworks.tables import Dataset, Menu, to_cents
from liftworks.tables.cells.labels import some_of

Objective = Literal["gmv-no-loss", "gmv", "profit"]

DEFAULT_MARGIN = 0.3
MAX_TIERS = 8
MAX_STEPS = 2000  # in a typical basket; a finer grid only slows the search
GAP_IN_STEPS = 5
MAX_VALUE = 10**13  # beyond this a float no longer holds an amount to the cent
REACH = 1.5  # no threshold is of use beyond this multiple of the largest ordinary basket


@dataclass(frozen=True)
class Request:
    """Amounts are in money, as the user types them. Each field is the command-line option of the same name."""

    search: SearchName = "best"
    tiers: int = 3
    exact_tiers: bool = False
    min_gap: float | None = None
    step: float | None = None
    max_rate: float = 0.3
    objective: Objective = "gmv-no-loss"
    margin: float | None = None
    budget: float | None = None
    max_change: float | None = None
    max_changed_shops: int | None = None
    explore: bool = False
    seed: int = 0
    current: Mapping[str, Menu] = field(default_factory=dict)
    locked: tuple[str, ...] = ()
    threshold_step: float | None = None

    def __post_init__(self) -> None:
        for name in ("min_gap", "step", "threshold_step", "budget", "max_change"):
            if MAX_VALUE <= (getattr(self, name) or 0) < math.inf:
                self._refuse(name, f"below {MAX_VALUE:,}")

        def at_least(value: float | None, least: float) -> bool:
            return value is None or least <= value < math.inf

        def whole(value: int | None, least: int, most: float = math.inf) -> bool:
            return value is None or (isinstance(value, Integral) and least <= value <= most)

        def cents(value: float | None) -> bool:
            return value is None or math.isclose(value * 100, round(value * 100), rel_tol=1e-15, abs_tol=SLACK)

        checks = {
            "search": (self.search in SEARCHES, f"one of {', '.join(SEARCHES)}"),
            "tiers": (whole(self.tiers, 1, MAX_TIERS), f"a whole number from 1 to {MAX_TIERS}"),
            "min_gap": (at_least(self.min_gap, 0) and cents(self.min_gap), "an amount of 0 or more, in whole cents"),
            "step": (at_least(self.step, 0.01) and cents(self.step), "an amount of 0.01 or more, in whole cents"),
            "threshold_step": (
                at_least(self.threshold_step, 0.01) and cents(self.threshold_step),
                "an amount of 0.01 or more, in whole cents",
            ),
            "max_rate": (0 < self.max_rate < 1, "a share above 0 and below 1, such as 0.3"),
            "objective": (self.objective in get_args(Objective), "gmv-no-loss, gmv or profit"),
            "margin": (self.margin is None or 0 < self.margin <= 1, "a share above 0 and up to 1, such as 0.25"),
            "budget": (at_least(self.budget, 0), "an amount of 0 or more"),
            "max_change": (at_least(self.max_change, 0), "a share of 0 or more, such as 0.2"),
            "max_changed_shops": (whole(self.max_changed_shops, 0), "a whole number, 0 or more"),
            "seed": (whole(self.seed, 0, 2**32 - 1), "a whole number from 0 to 4294967295"),
        }
        for name, (met, wanted) in checks.items():
            if not met:
                self._refuse(name, wanted)

    def _refuse(self, name: str, wanted: str) -> NoReturn:
        raise InputError(f"--{name.replace('_', '-')} must be {wanted}, not {getattr(self, name)}.")

    def binding(self, rules: Rules) -> Rules:
        """Those that a shop's own menu must keep. Round thresholds are our habit, and a rule only if asked for."""
        return rules if self.threshold_step else replace(rules, threshold_step=rules.step)

    def rules_for(self, dataset: Dataset) -> Rules:
        """The rules in this data's currency. Refuses what the data cannot answer, before any training."""
        if dataset.visits is None:
            raise InputError(
                "This is a log of offers, without baskets: enough for train and score, but menus are valued by their "
                "baskets. Give recommend a table of visits or orders."
            )
        for option, shops in (("--current", self.current), ("--locks", self.locked)):
            if unknown := sorted(set(shops) - set(dataset.shop_ids)):
                raise InputError(f"{option} names shops that the data does not hold: {some_of(unknown)}.")
        with_margin = set(dataset.shops.dropna(subset="margin")["shop_id"])
        if self.objective == "profit" and self.margin is None and (lacking := set(dataset.shop_ids) - with_margin):
            raise InputError(
                f"--objective profit needs margins, and there is none for {some_of(sorted(lacking))}. "
                "Add a margin column to the shops table, or give --margin for the shops without one."
            )

        orders = dataset.visits[(dataset.visits["basket"] > 0).fillna(False)]
        if orders.empty:
            raise InputError("The log holds no orders: column basket is empty or zero throughout.")
        typical = float(orders["basket"].median())
        usual = usual_step(typical, dataset.campaigns[["threshold", "discount"]].to_numpy().ravel().tolist())
        step = usual if self.step is None else to_cents(self.step)
        printed = usual_threshold_step(typical, step) if self.threshold_step is None else to_cents(self.threshold_step)
        for option, cents in (("--step", step), ("--threshold-step", printed)):
            if typical / cents > MAX_STEPS:
                raise InputError(
                    f"{option} {cents / 100:g} is too fine for baskets of about {typical / 100:,.0f}. "
                    f"Try {usual / 100:.15g}."
                )
        min_gap = GAP_IN_STEPS * usual if self.min_gap is None else to_cents(self.min_gap)
        rules = Rules(self.tiers, min_gap, step, self.max_rate, self.exact_tiers, printed)
        rules.check_possible(REACH * float(orders["basket"].quantile(0.999)))
        return rules
