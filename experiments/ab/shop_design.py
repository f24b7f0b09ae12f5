"""A trial by shop: each shop runs one arm's menus throughout."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from liftworks.experiments.ab.candidates import RECENT_WEEKS, Randomization, SalesHistory, too_few_units_reason
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ab.power import Sensitivity, VarianceModel, spreads_of
from liftworks.experiments.ab.power_simulation import ShopSales
from liftworks.experiments.ab.split import ArmShares
from liftworks.experiments.ab.stratification import assign_stratified, quotas


class ByShop:
    """`changes` tells by shop whether its menu would, and `effects` gives its lift in any unit."""

    unit = "shops"

    def __init__(
        self, history: SalesHistory, changes: pd.Series, effects: pd.Series, split: ArmShares, control: str
    ) -> None:
        sales = history.weekly_sales(changes.index)
        line = pd.DataFrame({"changes": changes, "size": sales.iloc[:, -RECENT_WEEKS:].sum(axis="columns")})
        self.shop_ids = line.sort_values(["changes", "size"], kind="stable").index
        self._sales, self._effects = sales.loc[self.shop_ids].to_numpy(), effects[self.shop_ids].to_numpy(float)
        self._counts, self._control = dict(zip(split, quotas(len(line), split).tolist(), strict=True)), control

    def unsuitable_reason(self, weeks: int) -> str:
        return too_few_units_reason(self._counts, "shops")

    def sensitivity(self, weeks: int, lift: float | None) -> Sensitivity | None:
        return sensitivity_of(self._sales, self._effects, self._counts, self._control, weeks, lift)

    def counted(self, weeks: int) -> float:
        return 1.0

    def draw(self, plan: MenuPlan, rng: np.random.Generator) -> Randomization:
        arms = pd.Series(assign_stratified(len(self.shop_ids), plan.split, rng), self.shop_ids).sort_index()
        rows = pd.DataFrame({"shop_id": arms.index, "arm": arms.to_numpy(), "start": plan.start, "end": plan.end})
        return Randomization(plan, plan.with_menus(rows), rows)


def sensitivity_of(
    sales: np.ndarray, effects: np.ndarray, counts: Mapping[str, int], control: str, weeks: int, lift: float | None
) -> Sensitivity | None:
    """From net GMV by shop and week, and the shops' lifts in any unit, both in the order of the line."""
    sizes = sales[:, -RECENT_WEEKS:].mean(axis=1) if sales.size else np.zeros(len(sales))
    if (noise := VarianceModel.of_shops(sales, weeks)) is None or sizes.sum() <= 0:
        return None
    return Sensitivity.of(noise, counts, control, weeks, lift, ShopSales(sizes, spreads_of(sales), effects))
