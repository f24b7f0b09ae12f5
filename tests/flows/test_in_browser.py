import io
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from liftworks.flows.campaigns.train import train
from liftworks.launcher import prefect_server
from liftworks.registry import dmcnet, tracking, versions
from liftworks.tasks.campaigns.data import SAMPLE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 120_000  # milliseconds

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def tab(platform):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"]).new_page(
            reduced_motion="reduce"
        )
        tab.set_default_timeout(PATIENCE)
        yield tab


@pytest.fixture
def sample_model(platform):
    """Trained here and briefly, so that the Quick run finds it."""
    with prefect_server():
        train()


def submitted(tab, control):
    """The new run's id, from the server's answer, as the notice that links to it soon fades."""
    with tab.expect_response(lambda answer: "/create_flow_run" in answer.url) as created:
        control.click()
    assert created.value.status == 201
    return created.value.json()["id"]


def open_the_menus(tab, platform, run):
    """Not by way of the run's page, whose animated graph takes every core of a machine without a GPU."""
    assert platform.final_state(run)["type"] == "COMPLETED"
    (menus,) = (artifact for artifact in platform.artifacts(run) if artifact["key"] == "menus")
    tab.goto(f"{platform.prefect}/v2/artifacts/artifact/{menus['id']}")


def downloaded(tab):
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download menus.csv").click()
    assert download.value.suggested_filename == "menus.csv"
    return download.value.path().read_bytes()


def open_the_run_menu(tab, platform):
    tab.goto(platform.prefect)
    tab.get_by_role("link", name="Deployments").first.click()
    tab.get_by_role("link", name="recommend-menus").first.click()
    tab.get_by_role("button", name="Run", exact=True).click()


def test_a_recommendation_hands_over_its_files_and_a_quick_run_leaves_them(tab, platform, data, champion, sample_model):
    open_the_run_menu(tab, platform)
    tab.get_by_text("Custom run").click()
    tab.get_by_role("textbox", name="data (Optional)").fill(f" {data} ")
    tab.get_by_role("textbox", name="model (Optional)").fill("tiny")
    tab.get_by_role("spinbutton", name="tiers (Optional)").fill("2")
    run = submitted(tab, tab.get_by_role("button", name="Submit"))
    open_the_menus(tab, platform, run)
    tab.get_by_role("heading", name="Recommended menus (simulated)").wait_for()
    tab.get_by_role("cell", name="<b>x</b>").wait_for()
    link = tab.get_by_role("link", name="model's run in MLflow")
    expect(link).to_have_attribute("href", tracking.run_url(champion.run_id))
    first, written = downloaded(tab), platform.home / "results" / "menus" / "menus.csv"
    assert first == written.read_bytes()

    open_the_run_menu(tab, platform)
    open_the_menus(tab, platform, submitted(tab, tab.get_by_text("Quick run")))
    sample = pd.read_csv(io.BytesIO(downloaded(tab)))
    assert (sample["simulated"].all(), sample["shop_id"].nunique()) == (True, SAMPLE["shops"])
    assert written.read_bytes() == first

    written.unlink()
    open_the_menus(tab, platform, run)
    assert downloaded(tab) == first
    tab.get_by_role("link", name="Open report.html").click()
    tab.get_by_text("<b>x</b>").first.wait_for()
    assert tab.evaluate("origin") == "null"  # so that it cannot act as MLflow's UI


def test_mlflows_address_leads_to_a_comparison_that_names_the_champion(tab, platform, champion):
    for _ in range(2):
        with tracking.start_run(dmcnet.EXPERIMENT, "rivals: intent") as run:
            run.log_metrics({"baseline_auc": 0.5})
            versions.promote(dmcnet.register("rivals", run, dmcnet.load(champion), {}))
    versions.rollback("rivals")
    names = "rivals v1 (champion): intent", "rivals v2: intent"
    tab.goto(platform.mlflow)
    for name in names:
        row = tab.get_by_role("row").filter(has_text=name).first
        row.get_by_role("checkbox", name="toggle row selection").click()
    tab.get_by_role("button", name="Compare").click()
    tab.get_by_role("heading", name="Comparing 2 Runs").wait_for()
    for text in (*names, "baseline_auc"):
        tab.get_by_text(text).last.wait_for()
    expect(tab.get_by_role("link", name="Judges")).to_have_count(0)  # of the GenAI view
