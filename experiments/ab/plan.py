"""What was decided before a trial began, as design.json. `evaluate` finds it beside the assignment."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.split import ArmShares
from liftworks.files import check_format
from liftworks.tables.market.campaign_arms import HashRange, hash_points
from liftworks.tiers import Kind, Menu, Tier, as_tier, describe

FORMAT = 3  # 2 added menus, and 3 percentages and free delivery. The lowest that will do is written.
MENU = "menu"  # the assignment's column for the menu planned for a row's first day
FILE = "design.json"
_KIND = "liftworks trial design"


@dataclass(frozen=True)
class TrialPlan:
    split: ArmShares
    control: str
    start: str  # as 2026-03-31
    end: str  # the last day
    primary: str  # the metric that decides the trial
    salt: str = ""  # what ids are hashed with in a split of traffic or customers

    def arms_of(self, ids: Iterable[str]) -> np.ndarray:
        """Each id's arm, which depends on no other id."""
        ranges = self.hash_ranges()
        places = np.searchsorted([own.low for own in ranges.values()], hash_points(self.salt, ids), side="right") - 1
        return np.array(list(ranges), dtype=object)[places]

    def hash_ranges(self) -> dict[str, HashRange]:
        """The arms lie from 0 to 1 in the order of their names."""
        arms = sorted(self.split)
        edges = [0.0, *np.cumsum([self.split[arm] for arm in arms[:-1]]).tolist(), 1.0]
        return {arm: HashRange(self.salt, *edges[place : place + 2]) for place, arm in enumerate(arms)}

    def to_json(self, **more: object) -> str:
        version = (3 if self.kinds - {"amount"} else 2) if isinstance(self, MenuPlan) else 1
        stored = {"kind": _KIND, "format": version, **more, **asdict(self)}
        lines = (f"  {json.dumps(name)}: {json.dumps(value, allow_nan=False)}" for name, value in stored.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def load(cls, folder: Path) -> "TrialPlan | None":
        """The plan in a folder that `design` wrote. None for any other folder."""
        file = Path(folder) / FILE
        try:
            stored = json.loads(file.read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(stored, dict) or stored.get("kind") != _KIND:
            return None
        check_format(file, stored.get("format"), FORMAT)
        try:
            split = {arm: float(share) for arm, share in stored["split"].items()}
            texts: dict[str, Any] = {name: str(stored[name]) for name in ("control", "start", "end", "primary", "salt")}
            if stored["format"] == 1:
                return TrialPlan(split, **texts)
            menus = {
                shop: {arm: [tuple(map(_stored_tier, menu)) for menu in own[arm]] for arm in split}
                for shop, own in stored["menus"].items()
            }
            rest = {name: stored[name] for name in ("by", "turn_days", "learning", "expected_lift")}
            return MenuPlan(split, **texts, **rest, menus=menus)
        except (KeyError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Design the trial again with the same seed.") from None


@dataclass(frozen=True)
class MenuPlan(TrialPlan):
    """A trial of menus.

    Attributes:
        by: What is randomised: `shop`, `customer` or `period`.
        menus: By shop and arm, those that it shows in turn, for `turn_days` each, whichever arms the shop was dealt.
        learning: Whether the menus were chosen to teach the model.
    """

    by: str = "shop"
    turn_days: int = 7
    learning: bool = False
    expected_lift: float | None = None
    menus: dict[str, dict[str, list[Menu]]] = field(default_factory=dict)

    @cached_property
    def turns(self) -> int:
        """After so many, every shop's menus repeat."""
        return math.lcm(*(len(own) for arms in self.menus.values() for own in arms.values()))

    @cached_property
    def kinds(self) -> set[Kind]:
        menus = (menu for arms in self.menus.values() for own in arms.values() for menu in own)
        return {as_tier(tier).kind for menu in menus for tier in menu}

    def menu(self, shop_id: str, arm: str, turn: int) -> Menu:
        own = self.menus[shop_id][arm] if shop_id in self.menus else [()]
        return own[turn % len(own)]

    def with_menus(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of shop_id, arm and start, with the menu of that day in words."""
        turns = (pd.to_datetime(rows["start"]) - pd.Timestamp(self.start)).dt.days // self.turn_days
        return rows.assign(**{MENU: list(map(describe, map(self.menu, rows["shop_id"], rows["arm"], turns)))})

    def thresholds(self, shop_ids: pd.Index) -> np.ndarray:
        """By shop and turn, the thresholds of the tiers that only treated arms have. Padding is NaN."""

        def on_trial(shop: str, turn: int) -> list[int]:
            tiers = {tier for arm in self.split for tier in self.menu(shop, arm, turn)}
            return sorted(
                {threshold for threshold, *_ in tiers - set(self.menu(shop, self.control, turn)) if threshold}
            )

        found = [on_trial(shop, turn) for shop in shop_ids for turn in range(self.turns)]
        width = max(map(len, found))
        return np.reshape([each + [np.nan] * (width - len(each)) for each in found], (len(shop_ids), self.turns, width))


def _stored_tier(fields: list[Any]) -> Tier:
    tier = as_tier([each if place == 2 else int(each) for place, each in enumerate(fields)])
    if tier.kind != {2: "amount", 3: "delivery", 5: "percent"}[len(tier)]:
        raise ValueError(fields)
    return tier
