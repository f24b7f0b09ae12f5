"""Markets whose files have one name, a sample and rollbacks, in any order. Stored weights stand in for training."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.experiments.market import Market
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.model import DMCNet
from liftworks.privacy.screening import Audience
from liftworks.registry import audiences, dmcnet, markets, versions
from liftworks.registry.store import client
from liftworks.registry.tracking import start_run
from liftworks.tables import read_dataset, write_dataset
from liftworks.tables.digest import DIGEST
from liftworks.tables.ids import digester
from liftworks.tables.market.log_overlap import overlap
from liftworks.tasks import reporting
from liftworks.tasks.audience import matching
from liftworks.tasks.campaigns import model_selection, retraining
from liftworks.tasks.campaigns.data import Prepared

SEEDS = {"berlin": 1, "paris": 2, "sample": 1}  # the sample even has Berlin's orders


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Each market's log as it stood in three weeks. All have the same shop ids, customer ids and days."""
    root, found = tmp_path_factory.mktemp("exports"), {}
    for city, seed in SEEDS.items():
        Market(shops=3, weeks=6, seed=seed, visits_per_week=80).write(root / city)
        whole = replace(read_dataset(root / city), simulated=city == "sample")
        for week in range(3):
            write_dataset(whole.until(whole.last_day - pd.Timedelta(weeks=2 - week)), root / f"{city}{week}")
            found[city, week] = root / f"{city}{week}"
    return found


@pytest.fixture(scope="module")
def weights():
    return DMCNet.load(Path(__file__).parents[1] / "models" / "stored" / "intent-3")


@pytest.fixture
def train(weights):
    def train(prepared, name, seed=0, **tags):
        data = prepared.open()
        about = {"last_day": f"{data.last_day:%Y-%m-%d}", "fingerprint": data.fingerprint, "simulated": data.simulated}
        card = replace(weights.card, config=replace(weights.card.config, seed=seed), **about)
        with start_run("markets", f"{name}: intent") as run:
            version = dmcnet.register(name, run, replace(weights, card=card, memory=Context.of(data)), tags)
        versions.promote(version)
        return version

    return train


@pytest.fixture(autouse=True)
def empty_registry():
    for model in client().search_registered_models():
        if model.name.startswith(("dmcnet-", "auto-", "audience-")):
            client().delete_registered_model(model.name)


@pytest.mark.parametrize("seed", range(3))
def test_markets_a_sample_and_rollbacks_never_cross(exports, train, seed):
    rng, rolled_back, trained = random.Random(seed), set(), {}
    for _ in range(22):
        city, week = rng.choice(list(exports))
        place = rng.choice([city, f"{city}/{rng.random()}", "inbox"])  # its own, a new one, or one that all use
        prepared, action = Prepared(exports[city, week], Path("/", place, "orders.csv")), rng.randrange(4)
        if action == 0:  # recommend
            found = model_selection.model_of_this_data(prepared.open(), 0)
            found = found or train(prepared, model_selection.name_for(prepared, "auto"), city=city)
            assert (found.tags["city"], found in rolled_back) == (city, False)
        elif action == 1 and (name := trained.get(city)) and versions.champion(name).number > 1:
            incumbent = versions.champion(name)
            assert versions.rollback(name).tags["city"] == city
            rolled_back.add(incumbent)
        else:  # train, or retrain
            name = model_selection.name_for(prepared, "dmcnet")
            champion = retraining.champion_to_beat(prepared, name)
            assert (champion and champion.tags["city"]) == (city if city in trained else None)
            assert trained.setdefault(city, name) == name
            train(prepared, name, rng.randrange(2), city=city)
    assert len(set(trained.values())) == len(trained) > 1


def test_another_seed_changes_no_answer_and_a_rollback_does(exports, train):
    earlier, later = (Prepared(exports["berlin", week], Path("orders.csv")) for week in (0, 2))
    first, second = train(earlier, "dmcnet-seeds"), train(later, "dmcnet-seeds")
    train(later, "dmcnet-other", seed=1)
    assert model_selection.model_of_this_data(later.open(), 0) == second
    versions.rollback("dmcnet-seeds")
    assert model_selection.model_of_this_data(later.open(), 0) == first


def test_a_name_from_before_markets_were_told_apart_stays_with_its_market(exports, train):
    berlin, later, paris = (
        Prepared(exports[key], Path("/", key[0], "orders.csv")) for key in [("berlin", 0), ("berlin", 2), ("paris", 2)]
    )
    train(berlin, "dmcnet-orders")
    assert [model_selection.name_for(each, "dmcnet") for each in (paris, later)] == [
        "dmcnet-orders-paris",
        "dmcnet-orders",
    ]


def test_a_name_is_taken_before_its_training_ends(exports):
    berlin, paris = (Prepared(exports[city, 0], Path("/", city, "orders.csv")) for city in ("berlin", "paris"))
    names = [model_selection.name_for(each, "dmcnet") for each in (berlin, paris, berlin)]
    assert names == ["dmcnet-orders", "dmcnet-orders-paris", "dmcnet-orders"]


def test_a_named_model_refuses_another_market_and_a_simulated_successor(exports, train):
    berlin, paris, sample = (Prepared(exports[city, 1], Path("orders.csv")) for city in SEEDS)
    train(sample, "dmcnet-named")
    assert retraining.champion_to_beat(berlin, "dmcnet-named") is None
    real = train(berlin, "dmcnet-named")
    with pytest.raises(InputError, match="another market"):
        retraining.champion_to_beat(paris, "dmcnet-named")
    with pytest.raises(InputError, match="SIMULATED"):
        train(sample, "dmcnet-named")
    with pytest.raises(InputError, match="no earlier champion"):
        versions.rollback("dmcnet-named")
    assert versions.champion("dmcnet-named") == real


@pytest.mark.parametrize("prices", [12, 100_000])
@pytest.mark.parametrize("ids", [False, True])
def test_a_corrected_export_is_known_and_a_twin_market_is_not(prices, ids):
    def log(seed):
        rng, size = np.random.default_rng(seed), 600
        days = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(30, size=size), "D")
        people = rng.integers(200, size=size).astype(str) if ids else None
        return pd.DataFrame(
            {"date": days, "shop_id": "1", "customer_id": people, "basket": rng.integers(prices, size=size)}
        )

    ours = log(0)
    assert overlap(ours, ours.sample(frac=0.85, random_state=0)).agree
    assert not any(overlap(ours, log(seed)).agree for seed in range(1, 20))
    assert overlap(ours, ours.assign(basket=ours["basket"] + 10**6)).agree == ids
    assert overlap(ours, ours.assign(shop_id="2")).shops == 0
    assert overlap(ours, ours.assign(date=ours["date"] + pd.Timedelta(days=40))) == (None, None)


def test_only_dates_are_left_out_of_a_place():
    def places(*folders):
        return {markets.Origin.of(Path("/", each, "orders.csv")).place for each in folders}

    assert len(places("a/2026-01-05", "a/20260112", "a/2026-W03", "a/week 4", "a/2026/02")) == 1
    assert len(places("store-2041", "store-2042", "shop1", "shop2")) == 4


def test_audiences_with_one_file_name_are_told_apart_by_whom_they_match(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "say", print)
    report = dict.fromkeys((*audiences._SETTINGS, *audiences._MEASURES), 0)
    report |= {"simulated": False, "parties": {"publisher": "p", "advertiser": "a"}}

    def match(place, users, wanted):
        (folder := tmp_path / place).mkdir(exist_ok=True)
        (file := folder / "users.csv").write_text("\n".join(["id", *(f"u{each}" for each in users)]))
        digests = np.frombuffer(b"".join(digester("raw", "id", "")(f"u{each}") for each in wanted), DIGEST)
        Audience.build(digests, None, kind="id", profile="raw").save(folder)
        origin = markets.Origin.of(folder / "prospects.csv", file)
        name = matching.default_audience_name("audience-prospects", origin, file, folder, report)
        return audiences.register(name, folder, report).name

    assert match("berlin", range(1000), range(300)) == "audience-prospects"
    assert match("paris", range(1000, 2000), range(1000, 1300)) == "audience-prospects-paris"
    assert match("rival", range(1000), range(200, 500)) == "audience-prospects-rival"
    assert match("moved", range(1000), range(10, 310)) == "audience-prospects"
    assert match("berlin", range(1000), range(600, 900)) == "audience-prospects"
