import shutil
from itertools import combinations

import pytest
from playwright.sync_api import sync_playwright
from reports.toy_plans import HOSTILE, page, plan, shop

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")

IDS = [*HOSTILE, "long" * 40]
MENUS = [(), None, ((200, 20), (10**8, 10**5), (10**9, 10**6)), tuple((i * 600, i * 50) for i in range(1, 11)), (), ()]
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    shops = [shop(id, current=menu) for id, menu in zip(IDS, MENUS, strict=True)]
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(page(plan(*shops, objective="profit", budget=2000), source=HOSTILE[2]), encoding="utf-8")
    return path.as_uri()


def test_the_page_asks_for_nothing_and_ids_stay_text(browser, report):
    tab, requests, surprises = browser.new_page(offline=True), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    tab.on("pageerror", lambda error: surprises.append(error))
    tab.goto(report)
    assert sorted(tab.locator("article h3").all_inner_texts()) == sorted(IDS)
    assert tab.locator("img, h3 *").count() == 0
    assert tab.title() == f"Campaign menus for {HOSTILE[2]}"

    tab.get_by_label("Filter by shop id").fill("<B>")
    assert tab.locator("article:visible h3").all_inner_texts() == ["<b>x</b>"]
    assert (requests, surprises) == ([report], [])


def test_the_page_is_whole_without_scripts(browser, report):
    tab = browser.new_page(java_script_enabled=False)
    tab.goto(report)
    assert tab.locator("article:visible").count() == len(IDS)
    assert tab.get_by_label("Filter by shop id").is_hidden()


@pytest.mark.parametrize("width", [360, 1200])
def test_nothing_overflows_and_no_labels_collide(browser, report, width):
    tab = browser.new_page(viewport={"width": width, "height": 800})
    tab.goto(report)
    assert tab.locator("html, .wide").evaluate_all("nodes => nodes.every(n => n.scrollWidth <= n.clientWidth)")
    for figure in tab.locator("figure").all():
        [frame], labels = figure.evaluate_all(BOXES), figure.locator("text").evaluate_all(BOXES)
        # The first tick is centred on the edge.
        assert all(frame["left"] - 8 <= label["left"] and label["right"] <= frame["right"] + 8 for label in labels)
        assert not any(overlap(*pair) for pair in combinations(labels, 2))


def test_the_printed_page_gives_every_inactive_shop_its_room(browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(page(plan(*(shop(f"s{i}", active=False) for i in range(40)))), encoding="utf-8")
    tab = browser.new_page()
    tab.goto(path.as_uri())
    tab.emulate_media(media="print")
    [last_row], [next_section] = (tab.locator(part).last.evaluate_all(BOXES) for part in ("#inactive tr", "#rules"))
    assert last_row["bottom"] <= next_section["top"]


def overlap(one, other):
    """By more than the white halos around the letters."""
    sides = (("left", "right"), ("top", "bottom"))
    return all(min(one[end], other[end]) - max(one[start], other[start]) > 4 for start, end in sides)
