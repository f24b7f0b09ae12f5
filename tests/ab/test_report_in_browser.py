import shutil

import pytest
from ab.made_up import evaluated, users
from playwright.sync_api import sync_playwright

from liftworks.reports.trial_files import write_evaluation
from liftworks.tables.trials.units import Progress

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
def test_on_a_phone_the_first_screen_says_what_to_do_and_no_label_of_the_chart_covers_another(tmp_path):
    frame = users(lift=0.1).rename(columns={"spend": "net_gmv"}).assign(orders=2, city=["Leeds", "York"] * 200)
    frame = frame.assign(discounts=frame["net_gmv"] * (frame["arm"] == "new") // 5)
    long_name = "a_metric_with_a_very_long_name=orders"
    options = {
        "margin": 0.3,
        "progress": Progress(5, 14),
        "segments": ["city"],
        "preset": "shops",
        "metrics": [long_name],
    }
    page = write_evaluation(evaluated(frame, tmp_path, **options), tmp_path / "out")[1]
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 360, "height": 640})
        tab.goto(page.as_uri())
        assert tab.inner_text("h1") == "Stop new: it lowers profit"
        assert "Day 5 of 14" in tab.inner_text("#decision")
        assert tab.evaluate("decision.getBoundingClientRect().bottom") < 640
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.evaluate("[...document.querySelectorAll('.wide')].every(box => box.scrollWidth <= box.clientWidth)")
        assert "The margin on baskets, less discounts." in tab.inner_text("#figures")
        assert "discount_cost" in tab.inner_text("#mechanical")
        boxes = [text.bounding_box() for text in tab.locator("svg.intervals text").all()]
    assert all(box["height"] >= 12 and 0 <= box["x"] <= 360 - box["width"] for box in boxes)
    for one in boxes:
        beside = [other for other in boxes if abs(other["y"] - one["y"]) < 6 and other["x"] > one["x"]]
        assert all(other["x"] > one["x"] + one["width"] for other in beside)
