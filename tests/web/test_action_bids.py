"""Bids for actions, through the app's routes. Each request follows a refresh, as the app's own thread would make."""

import shutil

import pandas as pd
import pytest
from flows.driving import command
from web.driving import app_in_process, measure, web

from liftworks.online.champions import Champions
from liftworks.online.serving_config import Advertiser
from liftworks.web.app import create_app

ADS = [
    {"ad_id": "click", "advertiser": "acme", "bid": 1, "ctr": 0.1},
    {"ad_id": "action", "advertiser": "acme", "bid": 8, "ctr": 0.2, "bid_for": "action"},
]


@pytest.fixture
def client(store):
    store.execute(
        "INSERT INTO advertisers VALUES ('acme', ?)", Advertiser(name="acme").model_dump_json()
    )  # no registry
    app = create_app()
    with app_in_process(web("token", "ads"), app) as client:
        client.event_hooks["request"] = [lambda _: app.state.services.champions.refresh()]
        yield client


def ask(client):
    return client.post("/v1/ads", json={"user": "jo", "ads": ADS, "slots": 2}).raise_for_status().json()


def outcome(client):
    """The action's CVR or why it is rejected, and the advertiser's problems. The bid for a click is always ranked."""
    answer, (status,) = ask(client), client.get("/v1/advertisers").json()
    cvrs = {ad["ad_id"]: ad["cvr"] for ad in answer["ads"]}
    assert (cvrs["click"], len(cvrs) + len(answer["rejected"]), status["cvr"]) == (None, 2, cvrs.get("action"))
    return cvrs.get("action") or answer["rejected"][0]["reason"], " ".join(status["problems"])


def test_an_action_is_ranked_and_charged_by_the_cvr_of_when_it_was_shown(client, tmp_path):
    web("add-advertiser", "acme", "--conversions", measure(tmp_path, 50))
    first = ask(client)
    assert [(ad["bid_for"], ad["cvr"], ad["score"]) for ad in first["ads"]] == [
        ("click", None, pytest.approx(0.1)),
        ("action", 0.05, pytest.approx(0.08)),
    ]
    measure(tmp_path, 100)
    second = ask(client)
    assert [(ad["ad_id"], ad["score"]) for ad in second["ads"]] == [("action", pytest.approx(0.16)), ("click", 0.1)]

    for ad, more in [*((ad, {}) for ad in first["ads"]), (second["ads"][0], {"cost": 0.3})]:
        client.post("/v1/events", json={"impression": ad["impression"], "event": "click"} | more).raise_for_status()
    web("export-events", "--out", tmp_path / "log")
    assert pd.read_csv(tmp_path / "log" / "events.csv")["cost"].dropna().tolist() == [1, 0.4, 0.3]
    assert not first["simulated"]
    assert not (tmp_path / "log" / "SIMULATED.txt").exists()

    measure(tmp_path, 100, simulated=True)
    third = ask(client)
    client.post("/v1/events", json={"impression": third["ads"][0]["impression"], "event": "click"})
    web("export-events", "--out", tmp_path / "log")
    assert third["simulated"]
    assert (tmp_path / "log" / "SIMULATED.txt").exists()
    assert "a simulated CVR of 10.00%" in web("show")


def test_an_action_without_a_usable_cvr_is_rejected(client, tmp_path):
    assert outcome(client) == ("no cvr", "")
    web("add-advertiser", "acme", "--conversions", measure(tmp_path, age=90))
    assert outcome(client) == (0.05, "")
    for settings, reason, words in [
        ({"age": 91}, "cvr too old", "more than 90 days old"),
        ({"conversions": 3}, "cvr inconclusive", "too few conversions"),
    ]:
        measure(tmp_path, **settings)
        found, problems = outcome(client)
        assert (found, words in problems, words in web("show")) == (reason, True, True)


def test_the_last_good_cvr_outlasts_its_folder_and_the_app(client, store, tmp_path):
    web("add-advertiser", "acme", "--conversions", folder := measure(tmp_path / "measured", 50))
    measure(folder, 80, advertiser="")
    assert outcome(client) == (0.08, "")
    for words, mishap in {
        "measures the ads of 'rival'": lambda: measure(folder, 500, advertiser="rival"),
        "is damaged": lambda: (folder / "measurement.json").write_text('{"format": 1'),
        "Cannot read": lambda: shutil.rmtree(folder),
    }.items():
        mishap()
        cvr, problems = outcome(client)
        assert (cvr, words in problems, words in web("show")) == (0.08, True, True)
    (restarted := Champions(store)).refresh()
    assert restarted.served["acme"].cvr() == 0.08
    measure(folder, 60)
    assert outcome(client) == (0.06, "")

    web("remove-advertiser", "acme")
    store.execute("INSERT INTO advertisers VALUES ('acme', ?)", Advertiser(name="acme").model_dump_json())
    assert outcome(client) == ("no cvr", "")


def test_a_measurement_that_cannot_price_this_advertisers_ads_is_refused(client, tmp_path):
    rivals = measure(tmp_path / "rival", advertiser="rival")
    for arguments, words in [
        (("acme", "--conversions", rivals), "measures the ads of 'rival', and not those of 'acme'"),
        (("acme", "--conversions", rivals, "--audience=customers"), "measures the ads of 'rival'"),
        (("acme", "--conversions", tmp_path), "Give the folder that `liftworks conversions measure` wrote"),
        (("acme", "--conversions", measure(tmp_path / "ahead", age=-2)), "which lies ahead"),
        (("rival", "--conversions", rivals), "There is no advertiser 'rival' yet"),
    ]:
        ended = command("web", "add-advertiser", *arguments)
        assert (ended.code, words in ended.err) == (2, True)
    assert outcome(client) == ("no cvr", "")
