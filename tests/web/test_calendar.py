"""Whatever sellers and the operator do, the page, the API, the export and the next run name the same menu."""

import csv
import random
import re
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest
from web.driving import SHOP, app_in_process, hidden_fields, publish

from liftworks.online import adoptions, history, publications, tokens
from liftworks.tables import menu_calendar
from liftworks.web import menus_api, seller

DAY = timedelta(days=1)
DAYS = 20
ACTIONS = {"adopt": 5, "undo": 4, "wait": 5, "publish": 2, "withdraw": 1}


class Shop:
    """The calendar, lived a day at a time. Menus are one tier of 4 off, and go by its threshold, or 0 for none."""

    def __init__(self, today):
        self.today, self.lived = today, {}
        self.campaigns = {today - 9 * DAY: 100}  # by first day; each lasts until the next
        self.in_force, self.coming = [], []  # stacks of (first day, menu, publication): today's and tomorrow's
        self.publication, self.is_live = 0, True

    def menu(self, ahead=0):
        """And whether it is an adopted one."""
        day, stack = self.today + ahead * DAY, self.coming if ahead else self.in_force
        if stack and not (ahead and day in self.campaigns):
            return stack[-1][1], True
        return self.campaigns[max(start for start in self.campaigns if start <= day)], False

    def can_adopt(self):
        return self.is_live and self.today + DAY not in self.campaigns

    def can_undo(self):
        return self.can_adopt() and bool(self.coming) and self.coming[-1][2] == self.publication

    def adopt(self, menu):
        if self.menu(1) != (menu, True):
            self.coming.append((self.today + DAY, menu, self.publication))

    def add_campaign(self, start, menu):
        self.campaigns[start] = menu
        if start == self.today:
            self.in_force, self.coming = [], [each for each in self.coming if each[0] > start]

    def wait(self):
        self.lived[self.today] = self.menu()
        self.today += DAY
        self.coming = [] if self.today in self.campaigns else self.coming
        self.in_force = list(self.coming)


def with_table(dataset, shop):
    starts = sorted(shop.campaigns)
    ends = [start - DAY for start in starts[1:]] + [None]
    thresholds = [100 * shop.campaigns[start] for start in starts]
    rows = pd.DataFrame({"shop_id": SHOP, "start": starts, "end": ends, "threshold": thresholds, "discount": 400})
    return replace(dataset, campaigns=rows.astype(dataset.campaigns.dtypes))


def named(tiers):
    return tiers[0]["threshold"] if tiers else 0


def on_page(page, day):
    menus = {}
    for title, tiers in re.findall(r'<div class="spell">\s*<h2>Your menu (.*?)</h2>(.*?)</div>', page, re.DOTALL):
        since = date.min if title == "today" else pd.Timestamp(title.removeprefix("from ")).date()
        menus[since] = int(found[1]) if (found := re.search(r"Spend (\d+)", tiers)) else 0
    return menus[max(since for since in menus if since <= day)]


def in_export(rows, day):
    return [float(row["threshold"] or 0) for row in rows if row["start"] <= str(day) <= (row["end"] or "9999")]


@pytest.mark.parametrize("seed", [3, 4])
def test_the_page_the_api_the_export_and_the_next_run_agree(store, dataset, plan, tmp_path, monkeypatch, seed):
    class Clock(date):
        @classmethod
        def today(cls):
            return shop.today

    for module in (adoptions, history, publications, menus_api, seller):
        monkeypatch.setattr(module, "date", Clock)
    unpaid = dataset.visits.assign(discount_paid=pd.array([None] * len(dataset.visits), "Int64"))
    dataset, draw, file = replace(dataset, visits=unpaid), random.Random(seed), tmp_path / "export.csv"
    shop = Shop(dataset.last_day.date() - (DAYS - 1) * DAY)
    live = publish(with_table(dataset, shop).until(shop.today - DAY), plan)

    with app_in_process(tokens.issue(store, "menus")) as client:
        page = client.get("/enter", params={"token": tokens.issue_for_shops(store, [SHOP])[SHOP]}).text
        key, just_undone = hidden_fields(page, "/leave")[0]["key"], False
        while len(shop.lived) < DAYS:
            match draw.choices(list(ACTIONS), list(ACTIONS.values()))[0]:
                case "adopt":
                    menu = draw.choice([0, 41, 42, 43])
                    form = {"key": key, "publication": live.id, "spend": menu or "", "off": 4 if menu else ""}
                    assert client.post("/shop/adopt", data=form).is_success == shop.can_adopt()
                    if shop.can_adopt():
                        just_undone &= shop.menu(1) == (menu, True)
                        shop.adopt(menu)
                case "undo" if shop.can_undo():
                    assert client.post("/shop/undo", data=hidden_fields(page, "/shop/undo")[0]).is_success
                    shop.coming.pop()
                    just_undone = True
                case "publish":
                    if (start := shop.today + draw.randrange(4) * DAY) not in shop.campaigns and draw.random() < 0.6:
                        shop.add_campaign(start, 100 + len(shop.campaigns))
                    live = publish(with_table(dataset, shop).until(shop.today - DAY), plan)
                    shop.publication, shop.is_live = shop.publication + 1, True
                case "withdraw" if shop.is_live:
                    publications.withdraw(store)
                    shop.is_live = False
                case "wait":
                    shop.wait()
                    just_undone = False
                case _:
                    continue

            page, api = client.get("/shop?undone=1").text, client.get("/v1/menus", params={"shop_id": SHOP}).json()
            adoptions.export(store, file)
            exported = list(csv.DictReader(file.read_text().splitlines()))
            assert bool(hidden_fields(page, "/shop/undo")) == shop.can_undo()
            assert ("Undone" in page) == (just_undone and shop.is_live)
            for ahead in (0, 1):
                day, (menu, is_adopted) = shop.today + ahead * DAY, shop.menu(ahead)
                spell = next(each for each in api["calendar"] if str(day) <= (each["end"] or "9999"))
                quoted = client.post("/v1/quote", json={"shop_id": SHOP, "basket": 999, "day": str(day)}).json()
                tier = [quoted["tier"]] * bool(quoted["tier"])
                assert on_page(page, day) == named(spell["tiers"]) == named(tier) == menu
                assert in_export(exported, day) == [menu] * is_adopted
            adopted = [menu for menu, is_adopted in map(shop.menu, (0, 1)) if is_adopted]
            assert [named(each["tiers"]) for each in filter(None, [api["adopted"]])] == adopted[:1]

        for day, (menu, is_adopted) in shop.lived.items():
            listed = client.get("/v1/calendar", params={"day": str(day)}).json()["shops"]
            assert [named(each["tiers"]) for each in listed if each["shop_id"] == SHOP] == [menu]
            assert in_export(exported, day) == [menu] * is_adopted

    next_run = history.with_adoptions(store, with_table(dataset, shop))
    spells = menu_calendar(next_run.dataset).query("shop_id == @SHOP").itertuples()
    logged = {day.date(): spell.menu for spell in spells for day in pd.date_range(spell.start, spell.end)}
    for day, (menu, _) in shop.lived.items():
        assert logged[day] == ((100 * menu, 400),) * bool(menu)
    menu, is_adopted = shop.menu(1)
    if is_adopted or shop.lived[max(shop.lived)][1]:
        assert next_run.current.get(SHOP, logged[max(logged)]) == ((100 * menu, 400),) * bool(menu)


def test_an_export_that_is_copied_into_the_table_ends_nothing(store, dataset, plan):
    publish(dataset, plan)
    made = adoptions.adopt(store, publications.live_shop(store, SHOP), ((4300, 400),))
    (shop := Shop(made.start)).campaigns[made.start] = 43
    publish(with_table(dataset, shop), plan)
    assert adoptions.calendar_of(store, publications.live_shop(store, SHOP)).on(date.max).adoption == made


def test_an_adoption_stays_ended_when_the_row_that_ended_it_leaves_the_export(store, dataset, plan):
    day = dataset.last_day.date() - 20 * DAY
    publish(with_table(dataset, shop := Shop(day)).until(day), plan)
    adoptions.adopt(store, publications.live_shop(store, SHOP), ((4300, 400),), today=day)
    shop.campaigns[day + 5 * DAY] = 101
    publish(with_table(dataset, shop), plan)
    publish(replace(dataset, campaigns=dataset.campaigns[:0]), plan)
    calendar = adoptions.calendar_of(store, publications.live_shop(store, SHOP))
    assert [(start, end) for start, end, running in calendar.spells() if running.adoption] == [
        (day + DAY, day + 4 * DAY)
    ]
