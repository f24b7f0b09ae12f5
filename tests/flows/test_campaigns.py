import html
import json
import re
import shlex

import pandas as pd
import pytest
from flows.driving import campaigns, command, market

from liftworks.registry import versions
from liftworks.tables import read_dataset

pytestmark = pytest.mark.usefixtures("platform")

CONTRACT = "shop_id rank threshold discount net_gmv discount_cost lift lift_low lift_high evidence status orders_seen"


def test_prepare_writes_tables_that_mean_the_same(data, tmp_path):
    assert "SIMULATED" in campaigns("prepare", data, "--out", tmp_path)
    assert (tmp_path / "visits.parquet").exists()
    assert json.loads((tmp_path / "findings.json").read_text())
    assert read_dataset(tmp_path).fingerprint == read_dataset(data).fingerprint


def test_every_shop_gets_legal_menus_from_the_model_of_this_data(data, champion, tmp_path):
    rules = "--tiers", 2, "--min-gap", 10, "--step", 2, "--max-rate", 0.2
    said = campaigns("recommend", data, "--out", tmp_path, *rules)
    assert versions.champion_if_any("auto-market") is None
    assert "SIMULATED" in said
    assert (tmp_path / "report.html").exists()

    menus = pd.read_csv(tmp_path / "menus.csv")
    assert set(CONTRACT.split()) <= set(menus)
    assert set(menus.query("rank == 1")["shop_id"]) == set(read_dataset(data).shop_ids)
    proposed = menus.query("status == 'change'").dropna(subset="threshold")
    assert len(proposed)
    for _, menu in proposed.groupby(["shop_id", "rank"]):
        assert len(menu) <= 2
        assert (menu[["threshold", "discount"]] % 2 == 0).all(axis=None)
        assert (menu["discount"] <= 0.2 * menu["threshold"] + 1e-9).all()
        assert (menu["threshold"].diff().dropna() >= 10).all()
        assert (menu["discount"].diff().dropna() > 0).all()


def test_a_named_model_tells_its_last_day(data, champion, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("campaigns", "recommend", data, "--out", "menus", "--model", "tiny", "--tiers", 1)
    assert f"tiny version 1, which saw the days to {read_dataset(data).last_day:%Y-%m-%d}" in done.out
    assert "Searching menus: 100%" in done.err
    assert [file.name for file in tmp_path.iterdir()] == ["menus"]


def test_orders_alone_get_a_model_of_their_own_and_a_command_that_starts_their_trial(champion, tmp_path):
    orders = market(tmp_path / "market", orders_only=True, seed=1) / "visits.csv"
    table = pd.read_csv(orders)[["date", "shop_id", "customer_id", "basket"]]
    table.rename(columns={"basket": "Sam's sum"}).to_csv(tmp_path / "orders.csv", index=False)
    said = campaigns("recommend", tmp_path / "orders.csv", "--out", tmp_path, "--column", "basket=Sam's sum")
    assert "auto-orders version 1" in said
    assert "assumed response" in said
    firsts = pd.read_csv(tmp_path / "menus.csv").query("rank == 1").drop_duplicates("shop_id").set_index("shop_id")
    assert set(zip(firsts["evidence"], firsts["status"], strict=True)) == {("assumed", "test")}

    _, *arguments = shlex.split(
        html.unescape(re.search("<pre><code>(.*?)<", (tmp_path / "report.html").read_text())[1])
    )
    designed = command(*arguments)
    assert designed.code == 0, designed.err
    (trial,) = tmp_path.glob("trial-*/campaigns.csv")
    assert set() < set(pd.read_csv(trial)["shop_id"]) <= set(firsts.index)


def test_a_chain_gets_one_menu_of_a_kind_that_its_log_never_showed_to_test(data, champion, tmp_path):
    options = "--kind", "percent", "--cap", 20, "--one-menu", "--objective", "gmv", "--tiers", 1
    campaigns("recommend", data, "--model", "tiny", *options, "--out", tmp_path)
    firsts = pd.read_csv(tmp_path / "menus.csv").query("rank == 1")
    (shared,) = firsts[["status", "kind", "cap", "threshold", "discount"]].drop_duplicates().itertuples(index=False)
    assert (shared[:3], len(firsts)) == (("test", "percent", 20), 6)
    assert f"{shared.discount:g}% off (at most 20) from {shared.threshold:g}" in (tmp_path / "report.html").read_text()


def test_scores_keep_the_rows_and_their_order(champion, tmp_path):
    offers = pd.DataFrame(
        {
            "date": "2030-01-01",
            "shop_id": ["shop-003", "007", "shop-002", "shop-003"],
            "customer_id": ["b", "0042", "a", "a"],
            "threshold": ["900.00", "40", "30", "20"],
            "discount": "5",
            "note": ["far", "new shop", "", "near"],
        }
    )
    offers.to_csv(tmp_path / "offers.csv", index=False)
    campaigns("score", tmp_path / "offers.csv", "--model", "tiny", "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv", dtype=str, keep_default_na=False)
    chances = scores.pop("probability").astype(float)
    pd.testing.assert_frame_equal(scores, offers)
    assert chances.between(0, 1).all()
    assert chances[0] < chances[3]
