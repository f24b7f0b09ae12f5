"""Which menus are live, and what becomes of sellers' choices."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from web.driving import MARKUP, SHOP, SHOPS, TESTS, ZEROS, as_real, dataset_in, publish, web, write_market

from liftworks.errors import InputError
from liftworks.online import adoptions, events, publications, serving_config, tokens
from liftworks.online.adoptions import Adoption, OutdatedError
from liftworks.online.database import OnlineStore
from liftworks.online.history import with_adoptions
from liftworks.tables import menu_calendar, read_dataset

ONE, TWO = ((4300, 400),), ((4300, 400), (7100, 900))


def days(count):
    return timedelta(days=count)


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
    publish(dataset.until(day), plan)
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

    adoptions.undo(store, shop, adoptions.standing(store, shop).id, today=day + days(30))
    undone = with_adoptions(store, later)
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


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=8))
def test_spells_agree_with_a_stack_of_choices(actions):
    first = day = date(2026, 1, 1)
    made, stack, tops = [], [], {}
    for wait, is_undo in actions:
        day += days(wait)
        if not is_undo:
            stack.append(len(made))
            made.append(Adoption(len(made), "p", "s", ONE, None, "", day, None, None))
        elif stack:
            last = stack.pop()
            made[last] = replace(made[last], undone_from=day)
        tops |= {day + days(n): stack[-1:] for n in range(20)}
    spells = list(adoptions.spells(made))
    for day in (first + days(n) for n in range(20)):
        assert [spell.adoption.id for spell in spells if spell.start <= day <= spell.end] == tops.get(day, [])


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
    assert adoptions.standing(store, shop) == first
    publish(dataset, plan)
    with pytest.raises(OutdatedError):
        adoptions.adopt(store, shop, TWO)


def test_an_export_reads_back_with_every_shops_name(store, market, dataset, plan, tmp_path):
    publish(dataset, plan)
    for shop in SHOPS:
        adoptions.adopt(store, publications.live_shop(store, shop), ONE)
    shutil.copy(market / "visits.csv", tmp_path)
    web("export-adoptions", "--out", tmp_path / "campaigns.csv")
    assert sorted(read_dataset(tmp_path).campaigns["shop_id"]) == sorted(SHOPS)


def test_a_publication_that_fails_leaves_the_live_menus_and_none_of_its_files(store, dataset, plan, tmp_path):
    live = publish(dataset, plan)
    with pytest.raises(FileNotFoundError):
        publications.publish(store, plan, dataset, tmp_path / "gone", source="", model_name="", simulated=True)
    assert publications.live(store) == live
    assert [folder.name for folder in (store.folder / "published").iterdir()] == [live.id]


def test_a_store_of_format_2_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    (tmp_path / "online").mkdir()
    with closing(sqlite3.connect(tmp_path / "online" / "online.db")) as connection:
        connection.executescript((TESTS / "web" / "format_2" / "online.sql").read_text())
    publication, listing = publications.live_shop(OnlineStore(), "shop-001")
    assert (publication.request.objective, listing.status, len(listing.offers)) == ("gmv-no-loss", "test", 3)
    assert listing.offers[0].interval[0] < 0 < listing.offers[0].interval[1]
    assert listing.offers[0].break_even.margin > 0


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
    assert adoptions.standing(old, shop).menu == TWO
    assert [each.state for each in tokens.every(old)] == ["revoked"]
    assert [each.name for each in serving_config.advertisers(old)] == ["acme"]
    assert events.export(tmp_path / "events", serving_config.trial(old).plan) == 2

    old.execute("PRAGMA user_version=3")
    with pytest.raises(InputError, match="Upgrade liftworks"):
        OnlineStore()
    shutil.copy(__file__, folder / "events.db")
    with pytest.raises(InputError, match="Restore it"):
        events.Events()
