"""Tiers and dated menus, as the API gives them. Amounts are in money, as in menus.csv."""

import math
from datetime import date

from pydantic import BaseModel, Field

from liftworks.online.calendars import Source, Spell
from liftworks.tiers import Kind, Menu, Tier, as_cells

SOURCE = "Where the menu is from: a `trial`, an `adoption`, or the `campaigns` table as it was last published."
SIMULATED = "Whether the menus were made from simulated data."


class TierBody(BaseModel):
    threshold: float
    discount: float = Field(description="By `kind`: the amount off, the percentage off, or the fee that is waived.")
    kind: Kind
    cap: float | None = Field(description="The most that a percentage takes off, if there is a limit.")

    @classmethod
    def of(cls, tier: Tier) -> "TierBody":
        cells = as_cells(tier)
        return cls.model_validate(cells | {"cap": None if math.isnan(cells["cap"]) else cells["cap"]})


class DatedMenu(BaseModel):
    tiers: list[TierBody] | None = Field(description="Empty for no campaign, and null if the menu is unknown.")
    start: date
    end: date | None = Field(description="Its last day, if one is set.")
    source: Source = Field(description=SOURCE)
    arm: str | None = Field(description="The shop's, in a trial by shop or by period.")

    @classmethod
    def of(cls, spell: Spell, since: date) -> "DatedMenu":
        menu, source, _, arm = spell.running
        tiers = None if menu is None else tiers_of(menu)
        return cls(tiers=tiers, start=max(spell.start, since), end=end_of(spell), source=source, arm=arm)


def tiers_of(menu: Menu) -> list[TierBody]:
    return [TierBody.of(tier) for tier in menu]


def end_of(spell: Spell) -> date | None:
    return None if spell.end == date.max else spell.end
