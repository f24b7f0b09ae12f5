import pandas as pd
import pytest
from flows.driving import campaigns, command

from liftworks.registry import versions
from liftworks.tables import read_dataset

pytestmark = pytest.mark.usefixtures("platform")


def test_ideas_stand_beside_today_and_ours_and_past_campaigns_follow(platform, data, champion, tmp_path):
    (tmp_path / "ideas.csv").write_text("idea,threshold,discount\n=<i>mild,50,5\nwild,10,9\n")
    said = campaigns("forecast", data, "--menus", tmp_path / "ideas.csv", "--out", tmp_path, "--tiers", 1)
    assert versions.champion_if_any("auto-market") is None
    assert all(words in said for words in ("SIMULATED", "  ours: net GMV", "Breaks the rules at 6 of 6", "estimates"))

    table = pd.read_csv(tmp_path / "forecast.csv")
    totals = table.query("scope == 'total'").set_index("name")
    assert totals.index.tolist() == ["today", "ours", "'=<i>mild", "wild", "the log's campaigns"]
    figures = ["net_gmv", "discount_cost", "profit", "net_gmv_change", "profit_change"]
    sums = table.query("scope == 'shop'").groupby("name", sort=False)[figures].sum()
    pd.testing.assert_frame_equal(totals[figures], sums, atol=0.2, rtol=0)
    assert totals["discount_cost"].iloc[-1] == read_dataset(data).visits["discount_paid"].sum() / 100
    assert totals.loc["wild", "profit_change_high"] < 0
    assert table["simulated"].all()

    page = (tmp_path / "report.html").read_text()
    assert "<b>x" not in page
    assert "=&lt;i&gt;mild" in page
    assert "Breaks the rules at 6 of 6" in platform.latest_artifact("forecast")


def test_another_report_is_not_replaced(data, tmp_path):
    (tmp_path / "report.html").write_text("Campaign menus")
    ended = command("campaigns", "forecast", data, "--out", tmp_path)
    assert (ended.code, (tmp_path / "report.html").read_text()) == (2, "Campaign menus")
    assert "another command's report" in ended.err
