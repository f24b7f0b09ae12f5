"""What a checkout is told: for each kind of tier, and in each design of a trial."""

import hashlib
import html
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest
from flows.driving import command
from web.driving import SHOP, SHOPS, app_in_process, hidden_fields, publish, run_menus, web

from liftworks.errors import InputError
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.menus.request import Request
from liftworks.online import adoptions, calendars, menu_trials, publications, tokens
from liftworks.online.history import with_adoptions
from liftworks.tables import menu_calendar, read_dataset
from liftworks.tables.market.campaign_arms import arm_spells
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tiers import AmountOff, FreeDelivery, percent_off

DAY = timedelta(days=1)
MIXED = FreeDelivery(3500, 495), AmountOff(5000, 600), percent_off(8000, 1250, 1500)


@pytest.fixture
def client(store):
    with app_in_process(tokens.issue(store, "menus")) as client:
        yield client


def ask(client, basket, shop_id=SHOP, **more):
    return client.post("/v1/quote", json={"shop_id": shop_id, "basket": basket, **more})


def designed(dataset, folder, start, by):
    """Each shop is to try 5 off 60, 10% off 70 and free delivery from 40, in turns."""
    tiers = {"rank": [1, 2, 3], "threshold": [60, 70, 40], "discount": [5, 10, 4]}
    menus = pd.DataFrame(tiers).assign(kind=["amount", "percent", "delivery"])
    pd.DataFrame({"shop_id": SHOPS}).merge(menus, how="cross").to_csv(folder / "menus.csv", index=False)
    options = DesignOptions(weeks=2, by=by, vary=True, washout=1)
    design = design_menus(dataset, read_ranked_menus(folder / "menus.csv"), start, options)
    design.write(folder / "trial")
    return design


def test_a_quote_has_the_highest_tier_and_the_way_to_the_next(client):
    assert ask(client, 1).status_code == client.get("/v1/calendar").status_code == 404
    run_menus({SHOP: MIXED, "none": ()})
    expected = {
        0: (0, False, None, (35, 0, True)),
        34.99: (0, False, None, (0.01, 0, True)),
        35: (0, True, "delivery", (15, 6, False)),
        79.99: (6, False, "amount", (0.01, 10, False)),
        80: (10, False, "percent", None),
        99.99: (12.49, False, "percent", None),
        500: (15, False, "percent", None),
    }
    for basket, figures in expected.items():
        got = ask(client, basket).json()
        ahead = got["next"] and (got["next"]["gap"], got["next"]["discount"], got["next"]["free_delivery"])
        assert (got["discount"], got["free_delivery"], got["tier"] and got["tier"]["kind"], ahead) == figures
    assert got["tier"] == {"threshold": 80, "discount": 12.5, "kind": "percent", "cap": 15}
    assert (got["day"], got["simulated"]) == (str(date.today()), True)
    assert ask(client, 50, "none").json()["discount"] == 0
    assert ask(client, 34.7 + 0.1 + 0.2 - 1e-14).json()["free_delivery"]

    assert ask(client, 50, "unknown").status_code == 404
    for wrong in (ask(client, 34.999), ask(client, -1), ask(client, 5, day=0), ask(client, 5, day="3/2/2026")):
        assert wrong.status_code == 422
    assert ask(client, 50, day="9999-12-31").json()["discount"] == 6


def test_a_shop_whose_discounts_no_campaign_explains_gets_no_quote(client, dataset, plan):
    publish(lacking := replace(dataset, campaigns=dataset.campaigns[:0]), plan)
    shop = min(lacking.unexplained_shops)
    assert "unknown" in ask(client, 50, shop).json()["detail"]
    assert [each["tiers"] for each in client.get("/v1/calendar").json()["shops"] if each["shop_id"] == shop] == [None]


@pytest.mark.parametrize("by", ["shop", "period", "customer"])
def test_a_trials_quotes_and_history_are_those_of_its_campaigns_csv(store, client, dataset, plan, tmp_path, by):
    start = dataset.last_day.date() - 13 * DAY
    dataset = replace(dataset, campaigns=dataset.campaigns[dataset.campaigns["start"] < pd.Timestamp(start)])
    publish(before := dataset.until(start - DAY), plan)
    design = designed(before, tmp_path, start, by)
    menu_trials.start(store, tmp_path / "trial", design.plan, today=start - DAY)

    (data := tmp_path / "data").mkdir()
    (tmp_path / "trial" / "campaigns.csv").rename(data / "campaigns.csv")
    dataset.visits[["date", "shop_id"]].assign(basket=9).to_csv(data / "visits.csv", index=False)
    written, amended = read_dataset(data), with_adoptions(store, dataset).dataset
    days = pd.date_range(start, design.plan.end)

    def daily(spells):
        on = [(row, day) for row in spells.itertuples() for day in days if row.start <= day <= row.end]
        return {(row.shop_id, day.date()): row.menu for row, day in on}

    guests, treated = daily(menu_calendar(written)), daily(arm_spells(written.campaign_arms, days[0], days[-1]))
    assert daily(menu_calendar(amended)) == guests
    assert daily(arm_spells(amended.campaign_arms, days[0], days[-1])) == treated
    assert len({*guests.values(), *treated.values()}) > 3

    assigned = design.tables["assignment"]
    for number, ((shop, day), menu) in enumerate(list(guests.items())[::4]):
        customer = f"new-{number}"
        if by == "customer":
            digest = hashlib.sha256(f"{design.plan.salt}:{customer}".encode()).digest()
            arm, menu = ("control", menu) if digest[0] < 128 else ("treatment", treated[shop, day])
        else:
            (arm,) = assigned.query("shop_id == @shop and start <= @day.isoformat() <= end")["arm"]
        got = ask(client, 9999, shop, customer_id=f" {customer}", day=str(day)).json()
        top = got["tier"] and (100 * got["tier"]["threshold"], got["tier"]["kind"])
        assert (got["arm"], top) == (arm, (menu[-1].threshold, menu[-1].kind) if menu else None)
    if by == "customer":
        assert ask(client, 50, customer_id="Guest", day=str(start)).json()["arm"] is None
        listed = client.get("/v1/calendar", params={"day": str(start)}).json()["shops"]
        assert [each["arm"] for each in listed[0]["customer_arms"]] == ["control", "treatment"]


def test_a_trial_holds_its_shops_until_it_is_stopped(store, dataset, plan, tmp_path):
    def sources():
        calendar = calendars.of_shop(store, 1, SHOP)
        return [calendar.on(date.today() + ahead * DAY).source for ahead in (0, 1)]

    publish(dataset, plan)
    design, shop = designed(dataset, tmp_path, date.today(), "shop"), publications.live_shop(store, SHOP)
    with pytest.raises(InputError, match="should have begun"):
        menu_trials.start(store, tmp_path / "trial", design.plan, today=date.today() + DAY)
    assert command("web", "start-trial", tmp_path / "trial", "--control-without", "both").code == 2
    for _ in range(2):
        web("start-trial", tmp_path / "trial")
    assert (sources(), "trial of menus" in web("show")) == (["trial", "trial"], True)
    with pytest.raises(InputError, match="in a trial"):
        adoptions.adopt(store, shop, MIXED)
    web("stop-trial")
    assert sources() == ["trial", "campaigns"]
    web("start-trial", tmp_path / "trial")
    assert sources() == ["trial", "trial"]


@pytest.mark.parametrize(
    ("kind", "typed", "words"),
    [
        ("percent", {"spend": "90", "off": "12.5%"}, 'Spend 90, get <b>12.5% off</b> <span class="limit">(at most 15)'),
        ("delivery", {"spend": "40"}, "Spend 40, get <b>free delivery</b>"),
    ],
)
def test_a_seller_sees_every_kind_and_types_the_published_one(store, client, dataset, plan, kind, typed, words):
    rules = replace(plan.rules, kind=kind, cap=1500 * (kind == "percent"))
    publish(dataset, replace(plan, rules=rules, request=Request(max_change=9)))
    listing = publications.live_shop(store, SHOP).listing
    listing.offers[1].menu, listing.delivery_fee, listing.current = MIXED, 495, MIXED[1:2]
    store.execute("UPDATE listings SET record = ? WHERE shop_id = ?", listing.model_dump_json(), SHOP)
    page = client.get("/enter", params={"token": tokens.issue_for_shops(store, [SHOP])[SHOP]}).text
    assert all(each in page for each in ("Free delivery from 35", "6 off 50", "12.5% off (at most 15) from 80"))
    assert "within 900% of an offer" in page

    form = next(each for each in hidden_fields(page, "/shop/adopt") if each["rank"] == ["2"])
    client.post("/shop/adopt", data=form)
    adopted = client.get("/v1/menus", params={"shop_id": SHOP}).json()["adopted"]
    assert [tier["kind"] for tier in adopted["tiers"]] == ["delivery", "amount", "percent"]
    assert words in client.post("/shop/adopt", data=form | typed).text.partition('id="menus"')[0]

    store.execute("UPDATE listings SET record = json_set(record, '$.most_cost', 12300)")
    assert "budget allows your shop 123 a week" in html.unescape(client.get("/shop").text)
