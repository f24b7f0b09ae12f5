"""Which menus are live, and what becomes of sellers' choices."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest
from flows.driving import command
from web.driving import MARKUP, SHOP, SHOPS, TESTS, ZEROS, as_real, dataset_in, publish, web, write_market

from liftworks.errors import InputError
from liftworks.online import adoptions, calendars, conversion_rates, events, publications, serving_config, tokens
from liftworks.online.adoptions import OutdatedError
from liftworks.online.database import OnlineStore
from liftworks.online.history import with_adoptions
from liftworks.tables import menu_calendar, read_dataset
from liftworks.tiers import FreeDelivery, percent_off

ONE, TWO = ((4300, 400),), ((4300, 400), (7100, 900))


def days(count):
    return timedelta(days=count)


def tomorrow_at(store, shop_id):
    return calendars.of_shop(store, calendars.market(store).id, shop_id).on(date.today() + days(1))


def restored(folder, sample, *changes):
    (folder / "online").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "online" / "online.db")) as connection:
        connection.executescript(";".join([(TESTS / "web" / sample / "online.sql").read_text(), *changes]))
    return OnlineStore()


def daily_menus(dataset, shop):
    spells = menu_calendar(dataset).query("shop_id == @shop").itertuples()
    return {day.date(): spell.menu for spell in spells for day in pd.date_range(spell.start, spell.end)}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Another market, with the same shops' ids and the same days."""
    return dataset_in(write_market(tmp_path_factory.mktemp("other"), seed=1))


@pytest.fixture
def earlier(store, dataset, plan):
    """Menus are published three weeks before the log's end, and the user records no campaign after that."""
    day = dataset.last_day - days(21)
    campaigns = dataset.campaigns[dataset.campaigns["start"] <= day].reset_index(drop=True)
    publish(replace(dataset.until(day), campaigns=campaigns), plan)
    visits = dataset.visits.assign(discount_paid=pd.array([None] * len(dataset.visits), "Int64"))
    return day.date(), replace(dataset, campaigns=campaigns, visits=visits)


def test_only_the_same_market_replaces_real_menus(store, dataset, other, plan):
    publish(other, plan)
    live = publish(as_real(dataset.until(dataset.last_day - days(7))), plan)
    refused = {"SIMULATED": dataset, "another marketplace": as_real(other)}
    refused["This data ends on"] = as_real(dataset.until(dataset.last_day - days(14)))
    for why, data in refused.items():
        with pytest.raises(InputError, match=f"{why}.*web withdraw"):
            publish(data, plan)
    assert publications.live(store) == live

    # A week on: the oldest days have left the export, and one shop's orders have been corrected.
    visits = dataset.visits[dataset.visits["date"] > dataset.first_day + days(20)]
    visits = visits.assign(basket=visits["basket"].mask(visits["shop_id"] == SHOP, visits["basket"] + 1))
    newer = publish(as_real(replace(dataset, visits=visits)), plan)
    assert newer.market == live.market
    assert [folder.name for folder in (store.folder / "published").iterdir()] == [newer.id]
    web("withdraw")
    assert publish(as_real(other), plan).market != live.market


def test_a_choice_after_the_log_is_the_current_menu_and_needs_no_new_model(store, dataset, other, plan):
    publish(dataset, plan)
    adoptions.adopt(store, publications.live_shop(store, ZEROS), TWO)
    adopted = with_adoptions(store, dataset)
    assert (adopted.current, adopted.dataset.fingerprint) == ({ZEROS: TWO}, dataset.fingerprint)
    for stranger in (other, as_real(dataset)):
        left_alone = with_adoptions(store, stranger)
        assert (left_alone.current, left_alone.dataset) == ({}, stranger)
        assert "left out" in left_alone.lines[0]


def test_choices_enter_the_history_on_the_days_that_they_held(store, earlier, tmp_path):
    day, later = earlier
    shop = publications.live_shop(store, MARKUP)
    adoptions.adopt(store, shop, ONE, today=day + days(1))
    adoptions.undo(store, shop, adoptions.adopt(store, shop, (), today=day + days(3)).id, today=day + days(3))
    adoptions.undo(store, shop, adoptions.adopt(store, shop, TWO, today=day + days(5)).id, today=day + days(8))
    expected = daily_menus(later, MARKUP)
    expected |= {day + days(n): TWO if 6 <= n <= 8 else ONE for n in range(2, 22)}

    adopted = with_adoptions(store, later)
    assert daily_menus(adopted.dataset, MARKUP) == expected
    assert daily_menus(adopted.dataset, SHOP) == daily_menus(later, SHOP)
    assert adopted.dataset.fingerprint != later.fingerprint
    assert "Shops whose campaign history was amended by adoptions: 1." in adopted.lines
    assert with_adoptions(store, adopted.dataset).dataset.fingerprint == adopted.dataset.fingerprint

    web("export-adoptions", "--out", tmp_path / "data" / "campaigns.csv")
    later.visits.assign(basket=later.visits["basket"] / 100).to_csv(tmp_path / "data" / "visits.csv", index=False)
    exported = daily_menus(read_dataset(tmp_path / "data"), MARKUP)
    assert all(exported[day + days(n)] == expected[day + days(n)] for n in range(2, 22))

    adoptions.undo(store, shop, tomorrow_at(store, MARKUP).adoption.id, today=day + days(30))
    undone = with_adoptions(store, later, today=day + days(30))
    assert undone.dataset.fingerprint == adopted.dataset.fingerprint
    assert undone.current == {MARKUP: daily_menus(later, MARKUP)[day + days(21)]}


def test_newer_rows_of_the_users_own_table_end_an_adoption(store, earlier):
    day, later = earlier
    adoptions.adopt(store, publications.live_shop(store, SHOP), TWO, today=day)
    row = {"shop_id": SHOP, "start": day + days(10), "end": None, "threshold": 9900, "discount": 100}
    table = pd.concat([later.campaigns, pd.DataFrame([row]).astype(later.campaigns.dtypes)], ignore_index=True)
    recorded = replace(later, campaigns=table)
    adopted = with_adoptions(store, recorded)
    assert daily_menus(adopted.dataset, SHOP) == daily_menus(recorded, SHOP) | {
        day + days(n): TWO for n in range(1, 10)
    }
    assert not adopted.current
    assert "gave way" in adopted.lines[-1]


def test_repeats_change_nothing_and_old_pages_are_refused(store, dataset, plan):
    publish(dataset, plan)
    shop = publications.live_shop(store, SHOP)
    first = adoptions.adopt(store, shop, ONE)
    assert first.start == date.today() + days(1)
    assert adoptions.adopt(store, shop, ONE) == first
    second = adoptions.adopt(store, shop, TWO)
    for whose, adoption in [(shop, first), (publications.live_shop(store, ZEROS), second)]:
        with pytest.raises(OutdatedError):
            adoptions.undo(store, whose, adoption.id)
    adoptions.undo(store, shop, second.id)
    adoptions.undo(store, shop, second.id)
    assert tomorrow_at(store, SHOP).adoption == first
    publish(dataset, plan)
    with pytest.raises(OutdatedError):
        adoptions.adopt(store, shop, TWO)


def test_a_menu_that_the_analyst_states_as_current_ends_an_adoption(store, earlier, plan):
    day, later = earlier
    adoptions.adopt(store, publications.live_shop(store, SHOP), TWO, today=day)
    publish(later, plan, stated={SHOP: ONE})
    assert tomorrow_at(store, SHOP) == (ONE, "campaigns", None, None)
    assert "gave way" in with_adoptions(store, later).lines[-1]


def test_the_operator_approves_changes_for_all_listed_shops_or_for_none(store, dataset, plan):
    def approved():
        return {shop for shop in SHOPS if (made := tomorrow_at(store, shop).adoption) and made.by_operator}

    publish(dataset, plan)
    statuses = dict(zip(SHOPS, ["change", "change", "change", "test", "keep", "inactive"], strict=True))
    for shop, status in statuses.items():
        store.execute("UPDATE listings SET record = json_set(record, '$.status', ?) WHERE shop_id = ?", status, shop)
    store.execute("UPDATE listings SET record = json_set(record, '$.hold', 'inactive') WHERE shop_id = ?", SHOPS[5])
    for other, why in [(ZEROS, "--include-tests"), (SHOPS[5], "may not change"), ("7", "no shop '7'")]:
        ended = command("web", "approve", SHOP, other)
        assert (ended.code, why in ended.err, approved()) == (2, True, set())

    adoptions.adopt(store, publications.live_shop(store, MARKUP), ONE)
    assert "who chose otherwise: 1." in web("approve")
    assert (approved(), tomorrow_at(store, MARKUP).menu) == ({SHOP, SHOPS[2]}, ONE)
    assert tomorrow_at(store, SHOP).menu == publications.live_shop(store, SHOP).listing.offers[0].menu
    web("approve", "--include-tests", SHOP, MARKUP, ZEROS, SHOPS[4])
    assert approved() == set(SHOPS[:5])
    assert len(store.rows("SELECT * FROM adoptions")) == 6
    assert publications.lapsed(store, publications.live(store)) == [SHOPS[5]]  # its campaign ended with the log


def test_an_export_reads_back_with_every_shops_name(store, market, dataset, plan, tmp_path):
    publish(dataset, plan)
    mixed = (FreeDelivery(3500, 495), *ONE, percent_off(9000, 1250, 1500))
    for shop in SHOPS:
        adoptions.adopt(store, publications.live_shop(store, shop), mixed)
    shutil.copy(market / "visits.csv", tmp_path)
    web("export-adoptions", "--out", tmp_path / "campaigns.csv")
    rows = calendars.rows_by_shop(read_dataset(tmp_path).campaigns)
    assert {shop: tuple(row.tier for row in own) for shop, own in rows.items()} == dict.fromkeys(SHOPS, mixed)


def test_a_publication_that_fails_leaves_the_live_menus_and_none_of_its_files(store, dataset, plan, tmp_path):
    live = publish(dataset, plan)
    with pytest.raises(FileNotFoundError):
        publications.publish(store, plan, dataset, tmp_path / "gone", source="", model_name="", simulated=True)
    assert publications.live(store) == live
    assert [folder.name for folder in (store.folder / "published").iterdir()] == [live.id]


def test_a_store_of_format_2_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    publication, listing = publications.live_shop(old := restored(tmp_path, "format_2"), "shop-001")
    assert tomorrow_at(old, "shop-001") == ((), "campaigns", None, None)
    assert (publication.request.objective, listing.status, len(listing.offers)) == ("gmv-no-loss", "test", 3)
    assert listing.offers[0].interval[0] < 0 < listing.offers[0].interval[1]
    assert listing.offers[0].break_even.margin > 0


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("UPDATE adoptions SET start = '2025-03-01'", ((4100, 400),)),  # the shop had moved on by the publication
        ("UPDATE adoptions SET start = '2025-03-01', menu = '[[4100, 400]]'", "adopted"),
        ("DELETE FROM publication; DELETE FROM listings", "adopted"),
    ],
)
def test_an_old_stores_adoption_goes_on_unless_it_had_ended(tmp_path, monkeypatch, change, expected):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    running = tomorrow_at(restored(tmp_path, "format_1", change), ZEROS)
    assert ("adopted" if running.adoption else running.menu) == expected


def test_a_store_of_format_3_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    calendar = calendars.of_shop(old := restored(tmp_path, "format_3"), 1, SHOP)
    assert [(str(start), running.menu, running.source) for start, _, running in calendar.spells()[1:]] == [
        ("2025-01-06", (FreeDelivery(3500, 495),), "campaigns"),
        ("2025-03-11", (percent_off(5000, 1000, 1500),), "adoption"),
        ("2025-04-01", ONE, "trial"),
        ("2025-04-15", (percent_off(5000, 1000, 1500),), "adoption"),
    ]
    assert calendar.on(date(2025, 4, 1), "jo").menu == TWO
    assert publications.live_shop(old, SHOP).publication.rules.kind == "amount"


def test_a_store_of_format_4_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    rate, problem = conversion_rates.current(restored(tmp_path, "format_4"), "acme")
    assert (rate.cvr, rate.last_day, rate.simulated) == (0.05, date(2026, 12, 20), True)
    assert "The last good measurement stands" in problem


def test_stores_of_format_1_open_and_newer_ones_are_refused(store, tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path / "old"))
    (folder := tmp_path / "old" / "online").mkdir(parents=True)
    for name in ("online", "events"):
        with closing(sqlite3.connect(folder / f"{name}.db")) as connection:
            connection.executescript((TESTS / "web" / "format_1" / f"{name}.sql").read_text())
    old = OnlineStore()
    shop = publications.live_shop(old, ZEROS)
    assert (shop.publication.rules.tiers, len(shop.listing.offers)) == (3, 3)
    assert (shop.publication.rules.threshold_step, shop.listing.status) == (100, "keep")
    second = shop.listing.offers[1]
    assert (second.menu[0], second.net_gmv, second.profit_change) == ((14900, 2800), 85859, None)
    assert second.interval == pytest.approx((12050.822 - 33102.580, 12050.822 + 33102.580))
    assert tomorrow_at(old, ZEROS).menu == TWO
    assert calendars.of_shop(old, 1, ZEROS).on(date(2026, 12, 25)).menu == ((4100, 400),)
    assert [each.state for each in tokens.every(old)] == ["revoked"]
    assert [each.name for each in serving_config.advertisers(old)] == ["acme"]
    assert conversion_rates.current(old, "acme") == (None, "")
    assert events.export(tmp_path / "events", serving_config.trial(old).plan) == 2

    old.execute("PRAGMA user_version=5")
    with pytest.raises(InputError, match="Upgrade liftworks"):
        OnlineStore()
    shutil.copy(__file__, folder / "events.db")
    with pytest.raises(InputError, match="Restore it"):
        events.Events()
