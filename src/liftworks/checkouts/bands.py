"""A menu as ranges of subtotals that do not overlap, each with a reward that has no cap. Money is in cents.

No checkout has a cap on a percentage, and some stack every promotion whose minimum is met. Bands need neither.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from liftworks.checkouts.selection import Selection
from liftworks.errors import InputError
from liftworks.tiers import AmountOff, Kind, Menu, PercentOff, Tier, describe, money, percent_off, reward_in_words

PREFIX = "liftworks"  # of every code and tag, by which a later export finds what this one made

Json = dict[str, Any]


class Band(NamedTuple):
    code: str
    tier: Tier
    below: int | None  # the subtotal at which the next band takes over

    @property
    def kind(self) -> Kind:
        return self.tier.kind

    @property
    def value(self) -> Decimal:
        """An amount or a fee in money, or a percentage."""
        return in_money(self.tier.basis_points if isinstance(self.tier, PercentOff) else self.tier.discount)

    def title(self, simulated: bool) -> str:
        words = f"{reward_in_words(self.tier)} from {money(self.tier.threshold)}"
        return "SIMULATED: " * simulated + words[0].upper() + words[1:]


class InexpressibleError(Exception):
    """A system would pay differently from the menu. The message gives the cause and the remedy."""


def in_money(cents: int) -> Decimal:
    return Decimal(int(cents)).scaleb(-2)


def bands_of(menu: Menu) -> list[Band]:
    """A capped percentage becomes two: the percentage, and from where it reaches its cap, that amount off."""
    tiers: list[Tier] = []
    for tier, above in zip_longest(menu, menu[1:]):
        if isinstance(tier, PercentOff) and tier.cap:
            capped_from = max(tier.threshold, -(-tier.cap * 10_000 // tier.basis_points))
            if capped_from > tier.threshold:
                tiers.append(percent_off(tier.threshold, tier.basis_points))
            if not above or capped_from < above.threshold:
                tiers.append(AmountOff(capped_from, tier.cap))
        elif tier.kind == "amount" and tier.discount >= tier.threshold:
            raise InexpressibleError(
                f"{reward_in_words(tier)} would make a basket of {money(tier.threshold)} free. Check that the "
                "threshold and the discount are not swapped, or raise the threshold."
            )
        else:
            tiers.append(tier)
    return [
        Band(f"{PREFIX}-{number}", tier, above.threshold if above else None)
        for number, (tier, above) in enumerate(zip_longest(tiers, tiers[1:]), 1)
    ]


def translated(selection: Selection, translate: Callable[[list[Band]], Any]) -> dict[str, Any]:
    """By shop. One menu that cannot be expressed refuses all, since a shop left out would keep its old menu."""
    done, refused = {}, []
    for shop, menu in selection.menus.items():
        try:
            done[shop] = translate(bands_of(menu))
        except InexpressibleError as cause:
            refused.append(f"The menu of {shop!r} ({describe(menu)}) cannot be exported: {cause}")
    if refused:
        others = f" {len(refused):,} of the {len(selection.menus):,} menus are refused; --shop exports the others."
        raise InputError(refused[0] + others * bool(done))
    return done


def write_requests(file: Path, selection: Selection, ending: Json, translate: Callable[[list[Band]], Any]) -> None:
    """The layout that the systems with an API share: how to end any shop's old menu, and each shop's new one."""
    requests = translated(selection, translate)
    shops = {shop: {"menu": describe(menu), "create": requests[shop]} for shop, menu in selection.menus.items()}
    content = {"simulated": selection.simulated, **ending, "shops": shops}
    file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
