"""What a log can and cannot show about how customers respond to menus."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from liftworks.models.dmcnet.showings import Shown

Label = Literal["learned", "pooled", "assumed"]

LEAST_CONTRAST = 200  # orders, across the market, made under another menu than their shop's usual one
LEAST_TIERS = 3  # different tiers ever shown
LEAST_OWN_CONTRAST = 100  # such orders at one shop, for its own history to count
LEEWAY = 1.15  # how far beyond what the logs have seen a menu may go


@dataclass(frozen=True)
class Evidence:
    why_assumed: str  # empty when the response is learned
    learned_shops: list[str]
    lowest: float  # thresholds that the logs vouch for, in typical baskets of their shop
    highest: float
    deepest: float  # the largest discount that they vouch for, as a share of its threshold

    @classmethod
    def of(cls, shown: Shown, scales: np.ndarray) -> "Evidence":
        """`scales` is the typical basket of each showing's shop."""
        showings = shown.showings
        orders = np.bincount(shown.rows["showing"][shown.rows["basket"].notna()], minlength=len(showings))
        by_menu = showings.assign(orders=orders).groupby(["shop_id", "menu"], sort=False)["orders"].sum()
        contrast = by_menu.groupby("shop_id").sum() - by_menu.groupby("shop_id").max()
        tiers = [
            (*tier, scale) for menu, scale in zip(showings["menu"], scales, strict=True) for tier in menu if tier[0]
        ]

        if not tiers:
            return cls.assumed(f"The log holds no campaigns{' with a threshold' if any(showings['menu']) else ''}")
        if contrast.sum() < LEAST_CONTRAST:
            return cls.assumed(
                f"Campaigns hardly changed in the log ({contrast.sum()} orders were made under another menu than "
                f"their shop's usual one, and learning needs {LEAST_CONTRAST})"
            )
        if (different := len({tier[:2] for tier in tiers})) < LEAST_TIERS:
            return cls.assumed(f"The log's campaigns are too alike ({different} of the {LEAST_TIERS} tiers needed)")
        thresholds, discounts, scale = np.array(tiers).T
        lowest, highest = np.quantile(thresholds / scale, [0.01, 0.99]).tolist()
        deepest = float(np.quantile(discounts / thresholds, 0.99))
        learned = sorted(contrast.index[contrast >= LEAST_OWN_CONTRAST])
        return cls("", learned, lowest / LEEWAY, highest * LEEWAY, deepest * LEEWAY)

    @classmethod
    def assumed(cls, why: str) -> "Evidence":
        return cls(why, [], 0.0, 0.0, 0.0)

    def label(self, shop_id: str) -> Label:
        if self.why_assumed:
            return "assumed"
        return "learned" if shop_id in self.learned_shops else "pooled"
