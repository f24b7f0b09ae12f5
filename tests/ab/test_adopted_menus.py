"""Menus that sellers adopted on their page count in a trial as those of the campaigns table do."""

import shutil
from datetime import timedelta

import pandas as pd
import pytest
from ab.made_up import design_shops, said, saved
from web.driving import SHOP, at_home, plan_for, publish, write_market

from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.online import adoptions, menu_trials, publications
from liftworks.online.database import OnlineStore
from liftworks.tables import read_dataset
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tasks.ab import trial_adoptions

DAY = timedelta(days=1)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """A log without discounts or campaigns, and the day from which one seller has had 4 off 43."""
    folder = write_market(tmp_path_factory.mktemp("market"))
    (folder / "campaigns.csv").unlink()
    saved(pd.read_csv(folder / "visits.csv", dtype="str").drop(columns="discount_paid"), folder / "visits.csv")
    with at_home(tmp_path_factory.mktemp("home")):
        earlier = (dataset := read_dataset(folder)).until(day := dataset.last_day.date() - 14 * DAY)
        publish(earlier, plan_for(earlier))
        adoptions.adopt(OnlineStore(), publications.live_shop(OnlineStore(), SHOP), ((4300, 400),), today=day)
        yield folder, dataset, day + DAY


def test_an_evaluation_counts_the_discounts_of_an_adopted_menu(market, tmp_path):
    folder, dataset, start = market
    arms = pd.DataFrame({"shop_id": dataset.shop_ids, "start": start, "menu": "no campaign"})
    other = next(shop for shop in dataset.shop_ids if shop != SHOP)
    arms["arm"] = ["new" if shop in (SHOP, other) else "old" for shop in dataset.shop_ids]
    assignment = saved(arms, tmp_path / "assignment.csv")
    found = evaluate_trial(
        folder, "old", assignment=assignment, metrics=["discounts"], adoptions=trial_adoptions.amended
    )
    triggered = dataset.visits.query("shop_id == @SHOP and date >= @start and basket >= 4300")
    assert found.table()["observed"][0] == 4 * len(triggered) / 2 > 0
    assert f"{SHOP!r} ran menus adopted on the seller's page" in said(found)


def test_a_shop_that_changes_nothing_keeps_its_adopted_menu_through_the_trial_and_after(market, tmp_path):
    _, dataset, _ = market
    menus = pd.DataFrame({"shop_id": dataset.shop_ids, "threshold": 50, "discount": 5, "status": "keep"})
    design = design_shops(
        dataset,
        read_ranked_menus(saved(menus, tmp_path / "menus.csv")),
        {"old": 0.5, "new": 0.5},
        start := dataset.last_day.date() + DAY,
        2,
        adopted=trial_adoptions.current_menus(dataset),
    )
    assert design.tables["all_campaigns"].fillna("").to_numpy().tolist() == [
        [SHOP, str(start), str(start + 13 * DAY), 43, 4],
        [SHOP, str(start + 14 * DAY), "", 43, 4],
    ]


@pytest.mark.parametrize("by", ["shop", "customer"])
def test_a_trial_that_the_web_app_ran_is_evaluated_as_with_its_campaigns_table(market, by, tmp_path):
    folder, dataset, start = market
    menus = pd.DataFrame({"shop_id": dataset.shop_ids, "threshold": 30, "discount": 4.5, "kind": "delivery"})
    menus = read_ranked_menus(saved(menus, tmp_path / "menus.csv"))
    design = design_menus(dataset.until(start - DAY), menus, start, DesignOptions(weeks=2, by=by))
    design.write(trial := tmp_path / "trial")
    options = {"assignment": trial / "assignment.csv", "metrics": ["discounts"]}
    with at_home(tmp_path / "home"):
        publish(earlier := dataset.until(start - DAY), plan_for(earlier))
        menu_trials.start(OnlineStore(), trial, design.plan, today=start - DAY)
        served = evaluate_trial(folder, adoptions=trial_adoptions.amended, **options)
    shutil.copy(trial / "all_campaigns.csv", shutil.copytree(folder, tmp_path / "listed") / "campaigns.csv")
    listed = evaluate_trial(tmp_path / "listed", **options)
    assert served.table()["observed"][0] == listed.table()["observed"][0] > 0
    assert said(served) == said(listed)
