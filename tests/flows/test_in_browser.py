import shutil

import pytest
from flows.driving import campaigns, market
from playwright.sync_api import expect, sync_playwright

from liftworks.registry import tracking, versions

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


def submitted(tab):
    """The new run's id, from the server's answer, as the notice that links to it soon fades.

    A click can come to nothing while the form is being checked or SQLite is busy. A user would click again.
    """
    created = []
    tab.on("response", lambda answer: answer.ok and "/create_flow_run" in answer.url and created.append(answer))
    for tick in range(400):
        if created:
            return created[0].json()["id"]
        if tick % 80 == 0:
            tab.get_by_role("button", name="Submit").click()
        tab.wait_for_timeout(250)
    pytest.fail(f"The form made no run. It says: {tab.inner_text('body')}")


def test_a_recommendation_is_launched_from_its_form_and_shows_its_menus(tab, platform, data, champion):
    tab.goto(platform.prefect)
    tab.get_by_role("link", name="Deployments").first.click()
    tab.get_by_role("link", name="recommend-menus").first.click()
    tab.get_by_role("button", name="Run", exact=True).click()
    tab.get_by_text("Custom run").click()
    tab.get_by_role("textbox", name="data (Optional)").fill(str(data))
    tab.get_by_role("textbox", name="model (Optional)").fill("tiny")
    tab.get_by_role("spinbutton", name="tiers (Optional)").fill("2")
    run = submitted(tab)
    assert platform.final_state(run)["type"] == "COMPLETED"
    assert (platform.home / "results" / "menus" / "menus.csv").exists()

    # Not by way of the run's page, whose animated graph takes every core of a machine without a GPU.
    (menus,) = (artifact for artifact in platform.artifacts(run) if artifact["key"] == "menus")
    tab.goto(f"{platform.prefect}/v2/artifacts/artifact/{menus['id']}")
    tab.get_by_role("heading", name="Recommended menus (simulated)").wait_for()
    tab.get_by_role("cell", name="<b>x</b>").wait_for()
    link = tab.get_by_role("link", name="run in MLflow")
    expect(link).to_have_attribute("href", tracking.run_url(champion.run_id))


def test_two_trainings_are_compared_in_mlflow(tab, platform, champion, tmp_path):
    assert "first champion" in campaigns("retrain", market(tmp_path, weeks=2), "--model", "rival")
    tab.goto(tracking.run_url(champion.run_id).replace(f"/{champion.run_id}", ""))
    for name in ("tiny", "rival"):
        row = tab.get_by_role("row").filter(has_text=f"{name}: intent").first
        row.get_by_role("checkbox", name="toggle row selection").click()
    tab.get_by_role("button", name="Compare").click()
    for run in (champion.run_id, versions.champion("rival").run_id):
        tab.get_by_role("link", name=run).wait_for()
    tab.get_by_text("baseline_auc").last.wait_for()
