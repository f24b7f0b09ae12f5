"""A seller's whole visit, on a running `liftworks up`, between two recommendations."""

import shutil

import pandas as pd
import pytest
from flows.driving import campaigns
from playwright.sync_api import expect, sync_playwright
from web.driving import MARKUP, web

from liftworks.online import publications
from liftworks.online.database import OnlineStore

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")


@pytest.fixture
def store(platform):
    yield (store := OnlineStore())
    for table in ("adoptions", "publication", "calendars"):  # the other tests' runs on this home must not meet them
        store.execute(f"DELETE FROM {table}")


def try_menu(tab, *tiers):
    for line, (spend, off) in enumerate(tiers, 1):
        tab.get_by_label(f"Spend, line {line}").fill(spend)
        tab.get_by_label(f"Get off, line {line}").fill(off)
    tab.get_by_role("button", name="See what it would bring").click()


def visit(browser, url, shop, width):
    tab, asked = browser.new_page(viewport={"width": width, "height": 800}, java_script_enabled=False), []
    tab.set_default_timeout(120_000)
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(web("link", shop))
    assert tab.url == f"{url}/shop"
    assert tab.locator("h1").inner_text() == f"Offers for {shop}"
    assert tab.locator("#menus article").count() == 3
    assert "not from real sales" in tab.locator(".simulated").inner_text()
    expect(tab.locator(".coupons").first).to_be_visible()
    before = tab.locator("#now .tiers").all_inner_texts()

    tab.get_by_role("button", name="this menu").first.click()
    assert tab.locator("#now .tiers").all_inner_texts() != before
    tab.get_by_role("button", name="Undo").click()
    assert tab.locator("#now .tiers").all_inner_texts() == before

    try_menu(tab, ("40", "20"))
    assert "at most 30% of the spend, so up to 12 here" in tab.get_by_role("alert").inner_text()
    assert tab.locator("#own").get_by_role("button", name="this menu").count() == 0

    try_menu(tab, ("71", "9"), ("43", "4"))
    assert "a week" in tab.locator("#own .gain").inner_text()
    assert "Your profit: about" in tab.locator("#own .profit").inner_text()
    boxes = [each.bounding_box() for each in tab.locator("h1, article, button, input:visible").all()]
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)
    tab.locator("#own").get_by_role("button", name="this menu").click()
    assert tab.locator("#now .spell").last.locator("li").all_inner_texts() == [
        "Spend 43, get 4 off",
        "Spend 71, get 9 off",
    ]
    assert all(each.startswith(f"{url}/") for each in asked)


def test_a_menu_adopted_on_a_desktop_or_a_phone_is_in_the_next_run(platform, store, data, champion, tmp_path):
    assert "the sellers of 6 shops now see" in campaigns("recommend", data, "--out", tmp_path, "--publish")
    live, widths = publications.live(store), {MARKUP: 1280, "shop-002": 360}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for shop, width in widths.items():
            visit(browser, platform.web, shop, width)

    # A locked shop's only rows are its current menu.
    (tmp_path / "locks.csv").write_text("\n".join(["shop_id", *widths]))
    said = campaigns("recommend", data, "--out", tmp_path, "--locks", tmp_path / "locks.csv")
    assert "Shops whose current menu is one that their seller adopted: 2." in said
    menus = pd.read_csv(tmp_path / "menus.csv").set_index("shop_id")
    for shop in widths:
        assert menus.loc[shop, ["threshold", "discount"]].values.tolist() == [[43, 4], [71, 9]]
    assert f"Model: {live.model}," in said  # the log is the same, so its model is too
    assert "Not published" in said
    assert publications.live(store) == live
