"""What the analyst asks of a recommendation."""

from collections.abc import Mapping
from dataclasses import replace

from liftworks.errors import InputError
from liftworks.menus.options import MenuOptions
from liftworks.menus.rules import Rules, usual_step, usual_threshold_step
from liftworks.settings import Seed
from liftworks.tables import Dataset, to_cents
from liftworks.tables.cells.labels import some_of
from liftworks.tiers import Kind, Menu

MAX_STEPS = 2000  # in a typical basket; a finer grid only slows the search
GAP_IN_STEPS = 5
REACH = 1.5  # no threshold is of use beyond this multiple of the largest ordinary basket


class Request(MenuOptions):
    """The search's options, with today's menus where they are not the log's, and the shops that must keep theirs."""

    seed: Seed = 0
    current: Mapping[str, Menu] = {}
    locked: tuple[str, ...] = ()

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
        kind, cap = usual_kind(dataset) if self.kind == "auto" else self.kind, to_cents(self.cap or 0)
        if cap and kind != "percent":
            raise InputError("--cap limits a percentage, so it needs --kind percent.")
        if kind == "delivery" and not any(map(dataset.delivery_fee, dataset.shop_ids)):
            raise InputError(
                "Free delivery is worth the fee that it waives, and the data has none. Give --delivery-fee, or add a "
                "delivery_paid column to the log."
            )
        if self.one_menu and (self.max_change is not None or self.max_changed_shops is not None):
            raise InputError("--one-menu gives all shops one menu, so it takes no --max-change or --max-changed-shops.")
        rules = Rules(self.tiers, min_gap, step, self.max_rate, self.exact_tiers, printed, kind, cap)
        rules.check_possible(REACH * float(orders["basket"].quantile(0.999)))
        return rules


def usual_kind(dataset: Dataset) -> Kind:
    """That of most of the log's campaigns."""
    rows = dataset.tables["campaigns"]
    return rows["kind"].fillna("amount").mode()[0] if "kind" in rows and len(rows) else "amount"
