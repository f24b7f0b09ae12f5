"""Trials of percentages and free delivery."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ab.made_up import row_of, saved

from liftworks.errors import InputError
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables import read_dataset
from liftworks.tables.market.ranked_menus import read_ranked_menus

START, SHOPS = date(2026, 2, 2), list("abcd")
MENU = ((4000, 400, "delivery"), (8000, 800, "percent", 1000, 900))


@pytest.fixture(scope="module")
def orders():
    """Every day, each shop sells baskets of 20, 50 and 100, whatever is on offer."""
    days = pd.date_range("2026-01-05", periods=42).strftime("%Y-%m-%d")
    log = pd.MultiIndex.from_product([days, SHOPS, [20, 50, 100]], names=["date", "shop_id", "basket"]).to_frame(False)
    return log.assign(customer_id=np.random.default_rng(0).integers(1, 100, len(log)), delivery_paid=4)


def designed(orders, folder, by):
    saved(orders, folder / "orders.csv")
    (folder / "campaigns.csv").write_text("start,end,threshold,discount\n2026-01-05,2026-01-06,500,0.5%\n")
    (file := folder / "ideas.txt").write_text("threshold,discount,cap\n40,free delivery,\n80,10%,9\n")
    dataset = read_dataset(folder)
    menus = read_ranked_menus(file, dataset.shop_ids, dataset.delivery_fee)
    design = design_menus(dataset, menus, START, DesignOptions(weeks=2, by=by))
    return design, design.write(folder / "trial")[0]


def test_a_waived_fee_counts_as_a_discount(orders, tmp_path):
    design, assignment = designed(orders, tmp_path, "shop")
    assert f"it costs {2 * 14 * (4 + 9)} in discounts" in " ".join(design.summary())
    assert json.loads((tmp_path / "trial/design.json").read_text())["format"] == 3
    for folder in (tmp_path / "trial", Path(__file__).parent / "format_3"):
        assert TrialPlan.load(folder).menus == {shop: {"control": [()], "treatment": [MENU]} for shop in SHOPS}

    treated = pd.read_csv(assignment).query("arm == 'treatment'")["shop_id"]
    on_trial = orders["shop_id"].isin(treated) & (orders["date"] >= str(START))
    saved(orders.assign(discount_paid=9 * (on_trial & (orders["basket"] == 100))), tmp_path / "orders.csv")
    with pytest.raises(InputError, match="lacks the trial's free delivery"):
        evaluate_trial(tmp_path, assignment=assignment)
    (tmp_path / "trial/all_campaigns.csv").replace(tmp_path / "campaigns.csv")
    evaluation = evaluate_trial(tmp_path, assignment=assignment, margin=0.5)
    values = [row_of(evaluation, metric)["value"] for metric in ("gmv", "discount_cost", "profit")]
    assert values == pytest.approx([14 * (170 - 13), 14 * 13, 14 * (85 - 13)])


def test_a_trial_by_customer_keeps_each_arms_kinds(orders, tmp_path):
    _, assignment = designed(orders, tmp_path, "customer")
    rows = pd.read_csv(tmp_path / "trial/campaigns.csv")
    assert list(rows)[-4:] == ["arm", "hash_range", "kind", "cap"]
    with pytest.raises(InputError, match="lacks the trial's free delivery"):
        evaluate_trial(tmp_path, assignment=assignment)
    (tmp_path / "trial/all_campaigns.csv").replace(tmp_path / "campaigns.csv")
    cost = row_of(evaluate_trial(tmp_path, assignment=assignment), "discount_cost")

    seen = orders[orders["date"] >= str(START)]
    seen = seen[TrialPlan.load(tmp_path / "trial").arms_of(seen["customer_id"].astype(str)) == "treatment"]
    paid = seen["basket"].map({20: 0, 50: 4, 100: 9}).sum()
    assert (cost["control_value"], cost["value"]) == pytest.approx((0, paid / 0.5))
