"""What a log can and cannot show about how customers respond to menus."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.batch import TierTensors
from liftworks.models.dmcnet.bunching import Bunch, unexplained_bunches
from liftworks.models.dmcnet.exposures import ExposureLog
from liftworks.tiers import as_tier

Label = Literal["learned", "bunching", "pooled", "assumed"]

MIN_OWN_ORDERS = 100  # under other menus than its usual one, or near its thresholds, for a shop's own history to count
NEAR = 0.3  # of a threshold
LEEWAY = 1.15  # how far beyond what the logs have seen a menu may go


@dataclass(frozen=True)
class Evidence:
    why_assumed: str = ""  # empty when the log has shown how customers respond
    learned_shops: list[str] = field(default_factory=list)
    lowest: float = 0.0  # thresholds that the logs vouch for, in typical baskets of their shop; zero if there are none
    highest: float = 0.0
    deepest: float = 0.0  # the largest discount that they vouch for, as a share of its threshold
    bunching_shops: list[str] = field(default_factory=list)
    bunches: dict[str, list[Bunch]] = field(default_factory=dict)  # that no campaign explains, by shop
    kinds: Sequence[str] = field(default_factory=lambda: ["amount"])  # of the tiers that it shows

    @classmethod
    def of(cls, shown: ExposureLog, scales: np.ndarray) -> "Evidence":
        """`scales` is the typical basket of each exposure's shop."""
        exposures, bunches = shown.exposures, unexplained_bunches(shown)
        tiers = [
            (*tier[:2], scale)
            for menu, scale in zip(exposures["menu"], scales, strict=True)
            for tier in menu
            if tier[0]
        ]
        if not tiers:
            return cls(
                f"The log holds no campaigns{' with a threshold' if any(exposures['menu']) else ''}", bunches=bunches
            )
        thresholds, discounts, scale = np.array(tiers).T
        lowest, highest = np.quantile(thresholds / scale, [0.01, 0.99]).tolist()
        deepest = float(np.quantile(discounts / thresholds, 0.99))
        contrast, near = contrasts(shown), _near_thresholds(shown)
        learned = sorted(contrast.index[contrast >= MIN_OWN_ORDERS])
        bunching = sorted(near.index[near >= MIN_OWN_ORDERS].difference(learned))
        kinds = sorted({as_tier(tier).kind for menu in set(exposures["menu"]) for tier in menu})
        return cls("", learned, lowest / LEEWAY, highest * LEEWAY, deepest * LEEWAY, bunching, bunches, kinds)

    def label(self, shop_id: str) -> Label:
        if self.why_assumed:
            return "assumed"
        if shop_id in self.learned_shops:
            return "learned"
        return "bunching" if shop_id in self.bunching_shops else "pooled"


def contrasts(shown: ExposureLog) -> pd.Series:
    """By shop, the orders that it took under other menus than its usual one."""
    orders = np.bincount(shown.rows["exposure"][shown.rows["basket"].notna()], minlength=len(shown.exposures))
    by_menu = shown.exposures.assign(orders=orders).groupby(["shop_id", "menu"], sort=False)["orders"].sum()
    return by_menu.groupby("shop_id").sum() - by_menu.groupby("shop_id").max()


def _near_thresholds(shown: ExposureLog) -> pd.Series:
    orders = shown.rows[shown.rows["basket"].notna()]
    thresholds = TierTensors.of(shown.exposures["menu"].tolist()).thresholds.numpy()
    gaps = abs(thresholds[orders["exposure"]] - orders["basket"].to_numpy(float)[:, None])
    return orders["shop_id"][(gaps < NEAR * thresholds[orders["exposure"]]).any(1)].value_counts()
