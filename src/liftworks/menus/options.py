"""The options of the search for menus. Amounts are in money, as the user types them."""

import math
from typing import Annotated, Literal

from pydantic import Field

from liftworks.settings import MustBe, Settings, whole_number

SearchName = Literal["best", "usm", "greedy", "exhaustive"]
Objective = Literal["gmv-no-loss", "gmv", "profit"]

DEFAULT_MARGIN = 0.3
MAX_TIERS = 8
MAX_AMOUNT = 10**13  # beyond this a float no longer holds an amount to the cent


def amount(least: float, in_cents: bool = True) -> MustBe:
    def is_amount(value: float) -> bool:
        if not least <= value < MAX_AMOUNT:
            return False
        return not in_cents or math.isclose(value * 100, round(value * 100), rel_tol=1e-15, abs_tol=1e-6)

    return MustBe(f"an amount of {least:g} or more{', in whole cents,' * in_cents} and below {MAX_AMOUNT:,}", is_amount)


Margin = Annotated[float | None, MustBe("a share above 0 and up to 1, such as 0.25", lambda share: 0 < share <= 1)]


class DiscountLimit(Settings):
    max_rate: Annotated[float, MustBe("a share above 0 and below 1, such as 0.3", lambda share: 0 < share < 1)] = 0.3
    """The largest discount, as a share of its threshold."""


class MenuOptions(DiscountLimit):
    search: SearchName = "best"
    """The search for menus. best is ours, usm and greedy are the paper's, and exhaustive tries every legal menu."""

    kind: Literal["auto", "amount", "percent", "delivery"] = "auto"
    """The kind of tier to propose: an amount off, a whole percentage off, or free delivery. auto is the kind of most of
    the log's campaigns, or an amount if it has none."""

    cap: Annotated[float | None, amount(0.01)] = None
    """With the kind percent: the most that one order gets off. Unset is no limit."""

    one_menu: bool = False
    """Find the best single menu for all shops, as a chain would run."""

    tiers: Annotated[int, whole_number(1, MAX_TIERS)] = 3
    """The most tiers in a menu."""

    exact_tiers: bool = False
    """A campaign must have exactly that many tiers."""

    min_gap: Annotated[float | None, amount(0)] = None
    """The least distance between thresholds. Unset is 5, or more in a currency with large numbers."""

    step: Annotated[float | None, amount(0.01)] = None
    """Discounts are multiples of this. Unset is 1, or more in a currency with large numbers."""

    threshold_step: Annotated[float | None, amount(0.01)] = None
    """Thresholds are multiples of this. Unset is a round amount, such as 5 for baskets of 40."""

    objective: Objective = "gmv-no-loss"
    """The most net GMV without lowering a shop's profit, the most at any cost to it, or the most profit."""

    margin: Annotated[
        Margin,
        Field(description=f"The margin on baskets of shops that have none in the data. Unset is {DEFAULT_MARGIN}."),
    ] = None

    budget: Annotated[float | None, amount(0, in_cents=False)] = None
    """The most that all shops' discounts may be expected to cost in a week."""

    max_change: Annotated[float | None, MustBe("a share of 0 or more, such as 0.2", lambda x: 0 <= x < MAX_AMOUNT)] = (
        None
    )
    """Each new tier's threshold and discount stay within this share of a current tier's. Tiers may be dropped, and a
    shop with no campaign is not limited."""

    max_changed_shops: Annotated[int | None, MustBe("a whole number, 0 or more", lambda count: count >= 0)] = None
    """The most shops whose first menu is a change or a test."""

    explore: bool = False
    """Allow rates beyond those that the log has seen and, if it has campaigns, thresholds too."""
