"""A menu tier by tier: who reaches each, what it pays, and what nearby thresholds would bring."""

from typing import NamedTuple

from liftworks.menus.shop import Shortlist, TierWeek, ValuedMenu
from liftworks.tiers import Tier


class NearbyThreshold(NamedTuple):
    threshold: int
    difference: float  # in the objective, a week, against the menu as it stands
    lowers_profit: bool  # which rules it out under the default objective


class TierRow(NamedTuple):
    tier: Tier
    week: TierWeek
    nearby: list[NearbyThreshold]


def tier_rows(shortlist: Shortlist, option: ValuedMenu) -> list[TierRow]:
    """Empty if the model knows nothing of top-ups."""
    floor = shortlist.as_it_is.profit
    return [
        TierRow(
            tier,
            week,
            [
                NearbyThreshold(
                    other.menu[i][0], other.value - option.value, shortlist.guarded and other.profit < floor
                )
                for other in shortlist.nearby.get(option.menu, [])
                if other.menu[i] != tier
            ],
        )
        for i, (tier, week) in enumerate(zip(option.menu, option.tiers, strict=False))
    ]
