"""A seller's whole visit, between two runs of the real flow."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from web.driving import MARKUP, MODEL, SLASH, App, at_home, web

from liftworks.flows.recommend import recommend
from liftworks.models.dmcnet.model import DMCNet
from liftworks.online import publications
from liftworks.online.database import Store
from liftworks.registry import dmcnet, tracking, versions

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")


def try_menu(tab, *tiers):
    for line, (spend, off) in enumerate(tiers, 1):
        tab.get_by_label(f"Spend, line {line}").fill(spend)
        tab.get_by_label(f"Get off, line {line}").fill(off)
    tab.get_by_role("button", name="See what it would bring").click()


def visit(browser, app, shop, width):
    tab, asked = browser.new_page(viewport={"width": width, "height": 800}, java_script_enabled=False), []
    tab.set_default_timeout(120_000)
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(web("link", shop))
    assert tab.url == f"{app.url}/shop"
    assert tab.locator("h1").inner_text() == f"Offers for {shop}"
    assert tab.locator("#menus article").count() == 3
    assert "not from real sales" in tab.locator(".simulated").inner_text()
    expect(tab.locator(".coupons").first).to_be_visible()
    before = tab.locator("#now .tiers").inner_text()

    tab.get_by_role("button", name="Adopt this menu").first.click()
    assert tab.locator("#now .tiers").inner_text() != before
    tab.get_by_role("button", name="Undo").click()
    assert tab.locator("#now .tiers").inner_text() == before

    try_menu(tab, ("40", "20"))
    assert "at most 30% of the spend, which is 12 here" in tab.get_by_role("alert").inner_text()
    assert tab.locator("#own").get_by_role("button", name="Adopt").count() == 0

    try_menu(tab, ("71", "9"), ("43", "4"))
    assert "a week" in tab.locator("#own .gain").inner_text()
    boxes = [each.bounding_box() for each in tab.locator("h1, article, button, input:visible").all()]
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)
    tab.locator("#own").get_by_role("button", name="Adopt this menu").click()
    assert tab.locator("#now li").all_inner_texts() == ["Spend 43, get 4 off", "Spend 71, get 9 off"]
    assert all(url.startswith(f"{app.url}/") for url in asked)


def test_a_menu_adopted_on_a_desktop_or_a_phone_is_in_the_next_run(prefect_api, market, tmp_path):
    with at_home(tmp_path / "home") as home, App.started(home) as app:
        with tracking.start_run("campaigns", "tiny") as run:
            versions.promote(dmcnet.register("tiny", run, DMCNet.load(MODEL), {}))
        first = recommend(str(market), str(tmp_path / "first"), "tiny", publish=True)
        assert "the sellers of 4 shops now see these menus" in str(first)
        live = publications.live(Store())

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            visit(browser, app, MARKUP, 1280)
            visit(browser, app, SLASH, 360)

        # A locked shop's only row is its current menu.
        (tmp_path / "locks.csv").write_text(f"shop_id\n{MARKUP}\n{SLASH}\n")
        second = recommend(str(market), str(tmp_path / "second"), "tiny", locks=str(tmp_path / "locks.csv"))
        assert "Shops whose current menu is one that their seller adopted: 2." in second.lines
        menus = pd.read_csv(tmp_path / "second" / "menus.csv").set_index("shop_id")
        for shop in (MARKUP, SLASH):
            assert menus.loc[shop, ["threshold", "discount"]].values.tolist() == [[43, 4], [71, 9]]
        assert "Not published" in str(second)
        assert publications.live(Store()) == live
