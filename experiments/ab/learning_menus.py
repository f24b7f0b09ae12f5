"""The menus of a trial that is run to learn from, as the table that a design takes."""

import pandas as pd

from liftworks.errors import InputError
from liftworks.experiments.ab.candidates import SalesHistory
from liftworks.experiments.ab.design import control_of
from liftworks.experiments.ab.menu_design import LEARNING_WEEKS, DesignOptions
from liftworks.menus.learning import USUAL_BUDGET, most_informative_menus
from liftworks.menus.request import Request
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import one_thread
from liftworks.tables import Dataset
from liftworks.tables.trials.shop_log import ShopLog
from liftworks.tiers import money


def learning_menus(
    model: DMCNet, dataset: Dataset, options: DesignOptions, request: Request, budget: float | None
) -> tuple[pd.DataFrame, str]:
    """And a sentence on their cost. `budget` is for a week's extra discounts at all shops, in money."""
    request = request.model_copy(update={"explore": True, "current": options.adopted})
    rules, history = request.rules_for(dataset), SalesHistory.of(ShopLog.of(dataset))
    sales, treated = (
        history.recent["net"].sum() / history.recent_weeks,
        1 - options.split[control_of(options.split, options.control)],
    )
    allowance = (USUAL_BUDGET if budget is None else 100 * budget / sales) / treated
    limits = {"allowance": allowance, "exposure": treated * (options.weeks or LEARNING_WEEKS)}
    with one_thread():
        shops = ShopForecaster(model, dataset).of(dataset.shop_ids, request)
        found = {
            shop.id: most_informative_menus(shop, each, rules, request, **limits) for shop, each in shops if shop.active
        }
    rows = [(shop, rank, *candidate) for shop, own in found.items() for rank, candidate in enumerate(own, 1)]
    if not rows:
        raise InputError("No shop has recent orders and a menu within the budget to learn from. Raise --budget.")
    table = pd.DataFrame(rows, columns=["shop_id", "rank", "menu", "lift", "cost"]).set_index(["shop_id", "rank"])
    cost = max(treated * table.pop("cost").groupby("shop_id").mean().sum(), 0)
    said = (
        f"The menus were chosen to teach the model. They are expected to add {money(round(cost, -2))} a week to "
        f"discounts, or {cost / sales:.1%} of sales; --budget sets the limit."
    )
    return table.assign(changes=True), said
