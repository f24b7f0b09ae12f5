"""Users' own files, through the commands: their names stay text, and their answers reach the reader."""

import csv
import shutil
from contextlib import suppress

import pandas as pd
import pytest
from flows.driving import campaigns, command
from sqlalchemy import create_engine, make_url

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

    when = "--start", day, "--weeks", 2
    design = command("ab", "design", market, "--menus", out / "menus.csv", "--by", "shop", *when, "--out", out)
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


def test_remembered_answers_serve_the_next_run_and_the_totals_reconcile(tmp_path):
    (log := tmp_path / "till.csv").write_text("Placed,basket,status\n2026-03-02,5,Bagged\n2026-03-02,7,void\n")
    asked = command("campaigns", "prepare", log, "--out", tmp_path / "out", "--column", "date=Placed")
    assert (asked.code, "--answer sale=status:Bagged" in asked.err) == (2, True)
    campaigns("prepare", log, "--out", tmp_path / "out", "--column=date=Placed", "--answer=sale=Bagged", "--remember")
    again = command("campaigns", "prepare", log, "--out", tmp_path / "out")
    assert "Read 2 rows of 12.00 in all.\n1 row, -7.00: Cancelled" in again.err
    assert "Kept 1 order of 5.00 in all." in again.err


def test_a_databases_password_is_stored_and_shown_nowhere(platform, postgres, tmp_path):
    url, secret = postgres("trial"), make_url(postgres("unused")).password
    spend = pd.DataFrame({"user_id": range(40), "arm": ["old", "new"] * 20, "spend": range(40)})
    with create_engine(url).begin() as connection:
        spend.to_sql("spend", connection)
        pd.DataFrame({"date": ["2026-03-02"], "basket": [5]}).to_sql("orders", connection)
    runs = [
        command("ab", "evaluate", f"{url}#spend", "--control=old", "--metric=spend", "--out", tmp_path / "trial"),
        command("campaigns", "prepare", url, "--out", tmp_path / "prepared"),
        command("campaigns", "prepare", url.replace("/trial", "/none"), "--out", tmp_path / "none"),
    ]
    assert [run.code for run in runs] == [0, 0, 2]
    texts = [(run.out + run.err).encode() for run in runs]
    for file in [*platform.home.rglob("*"), *tmp_path.rglob("*")]:
        with suppress(IsADirectoryError, FileNotFoundError):  # the worker deletes the leases of runs that have ended
            texts.append(file.read_bytes())
    assert any(b":***@127.0.0.1" in text for text in texts)
    assert not any(secret.encode() in text for text in texts)


def test_a_deployment_refuses_a_password_and_its_run_forgets_it(platform, closed_port):
    run = platform.launch("prepare/prepare-data", data=f"postgresql://ann:hunter2@127.0.0.1:{closed_port}/shop")
    assert "LIFTWORKS_DATA_PASSWORD" in platform.final_state(run)["message"]
    assert "hunter2" not in str(platform.api("GET", f"/flow_runs/{run}"))
