"""Users' own files, through the commands: their names stay text, and their answers reach the reader."""

import csv
import shutil

import pandas as pd
import pytest
from flows.driving import campaigns, command

from liftworks.tables import read_dataset, read_offers
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tables.trials.assignments import read_assignment

pytestmark = pytest.mark.usefixtures("platform")

NAMES = {"shop-002": "=1+1", "shop-003": "007", "shop-004": "@SUM(A1)"}


def test_names_stay_text_and_come_back_unchanged(platform, data, champion, tmp_path):
    market, out = shutil.copytree(data, tmp_path / "market"), tmp_path / "out"
    for table in market.glob("*.csv"):
        pd.read_csv(table, dtype=str).replace(NAMES).to_csv(table, index=False)
    dataset = read_dataset(market)
    shops, day = dataset.shop_ids, f"{dataset.last_day + pd.Timedelta(days=1):%Y-%m-%d}"
    assert {"<b>x</b>", *NAMES.values()} <= set(shops)

    campaigns("recommend", market, "--model", "tiny", "--tiers", 1, "--out", out)
    assert sorted(read_ranked_menus(out / "menus.csv").index.unique("shop_id")) == shops
    for page in ((out / "report.html").read_text(), platform.latest_artifact("menus")):
        assert "<b>x" not in page

    design = command("ab", "design", market, "--menus", out / "menus.csv", "--start", day, "--weeks", 2, "--out", out)
    assert design.code == 0, design.err
    assert read_assignment(out / "assignment.csv").rows.index.tolist() == shops

    offers = pd.DataFrame({"date": day, "shop_id": shops, "customer_id": "-a", "threshold": 50, "discount": 5})
    offers.to_csv(tmp_path / "offers.csv", index=False)
    campaigns("score", tmp_path / "offers.csv", "--model", "tiny", "--out", out / "scores.csv")
    assert read_offers(out / "scores.csv")[1]["shop_id"].tolist() == shops
    assert "<b>x" not in platform.latest_artifact("scores")

    for name in ("menus", "assignment", "campaigns", "scores"):
        cells = {cell for row in csv.reader((out / f"{name}.csv").read_text().splitlines()) for cell in row}
        assert cells & {"'=1+1", "'@SUM(A1)"}  # a shop with no campaign has no row in one of them
        assert not [cell for cell in cells if cell.startswith(("=", "@", "-a"))]


def test_the_remedy_that_a_refusal_names_works(tmp_path):
    (log := tmp_path / "export.csv").write_text("Placed,basket\n01/02/2026 23:00 UTC,1.250\n")
    arguments = ["prepare", log, "--out", tmp_path / "out", "--column", "date=Placed", "--decimal", "comma"]
    refused = command("campaigns", *arguments)
    assert refused.code == 2
    assert "--dates dmy" in refused.err
    campaigns(*arguments, "--dates", "dmy", "--time-zone", "Asia/Tokyo")
    visits = pd.read_parquet(tmp_path / "out/visits.parquet")
    assert (str(visits["date"][0].date()), visits["basket"][0]) == ("2026-02-02", 1250)
    assert "visits,2,Times in 'Placed' fall on another day" in (tmp_path / "out/findings.csv").read_text()
