"""Ads, from the app's own process and a local advertiser's, under real encryption."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import psutil
import pytest
from feddnn.pairs import predict_pair
from flows.driving import command
from jobs.organisations import Organisation
from web.driving import TESTS, App, at_home, eventually, measure, web

from liftworks.conventions import Conventions
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.jobs.measure.clickers import clickers_of
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.party import Party
from liftworks.jobs.runtime.local import home_of, name_of
from liftworks.models.feddnn.calibration import Calibration
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf
from liftworks.online.database import OnlineStore
from liftworks.online.loaded_advertisers import Filters, LoadedAdvertiser
from liftworks.online.ranking import screen
from liftworks.online.serving_config import Advertiser, advertisers
from liftworks.privacy.match_keys import MatchKeys
from liftworks.privacy.screening import Audience
from liftworks.registry import audiences, feddnn, tracking, versions
from liftworks.tables.digest import DIGEST
from liftworks.tables.ids import digester, read_ids
from liftworks.tables.trials.ad_clicks import read_clicks
from liftworks.tables.trials.ad_events import EventOptions, read_events

STORED = TESTS / "feddnn" / "stored"
ROWS = pd.read_csv(STORED / "publisher.csv").drop(columns=["date", "expected_ctr"])
SHARED, STRANGER, BLOCKED = (f"user{number:07}@example.com" for number in (8, 137, 116))
ADS = pd.concat([ROWS, ROWS[:2].assign(ad_id=["new", "newer"])])[["ad_id", "topic", "ad_format"]]


def request_for(user, **more):
    features = json.loads(ROWS.drop(columns=["id", *ADS]).iloc[0].to_json())
    ads = [
        {"ad_id": ad.pop("ad_id"), "advertiser": "acme", "bid": 1 + number % 3, "features": ad}
        for number, ad in enumerate(ADS.assign(ad_id=[*ADS["ad_id"][:6], "a", "b", "c", "d"]).to_dict("records"))
    ]
    return {"user": user, "features": features, "ads": ads} | more


def register_audience(folder, blocked, name="customers", **settings):
    digests = np.frombuffer(b"".join(map(digester("raw", "email"), blocked)), DIGEST)
    Audience.build(None, digests, **{"kind": "email", "profile": "raw"} | settings).save(folder)
    counts = ["matched_targeting", "matched_non_targeting", "seconds", "bytes", "blank", "invalid", "duplicate"]
    about = dict.fromkeys(["protocol", "ids", "kind", "min_size", "expires"], "") | {"simulated": True, "parties": {}}
    audiences.register(name, folder, dict.fromkeys(counts, 0) | about)


def register_publisher(half):
    with tracking.start_run("clicks", "tiny") as run:
        versions.promote(version := feddnn.register_publisher("clicks", run, half, {"simulated": True}))
    return version


@pytest.fixture(scope="module")
def halves():
    ours, theirs = PublisherHalf.load(STORED / "publisher-1"), AdvertiserHalf.load(STORED / "advertiser-1")
    terms = {"encryption": "seal", "max_leakage": 1.0}
    return (
        replace(ours, config=ours.config.model_copy(update=terms)),
        replace(theirs, terms=theirs.terms.model_copy(update=terms), noise=[0.0], rebuilt=1.0),
    )


@pytest.fixture(scope="module")
def app(tmp_path_factory, halves):
    with at_home(tmp_path_factory.mktemp("ads")) as home:
        register_audience(home / "match", [BLOCKED])
        register_publisher(halves[0])
        with tracking.start_run("clicks", "tiny") as run:
            feddnn.register_advertiser("clicks", run, halves[1], name_of("publisher"))
        home_of("advertiser").mkdir(parents=True)
        (home_of("advertiser") / "mlflow").symlink_to(home / "mlflow")  # a second registry takes seconds to make
        files = "--publisher", STORED / "publisher.csv", "--advertiser", STORED / "advertiser.csv"
        web("add-advertiser", "acme", "--audience=customers", "--model=clicks", "--deadline-ms=2000", *files)
        web("add-advertiser", "plain", "--audience=customers")
        with App.started(home) as app:
            yield app


@pytest.fixture(scope="module")
def client(app):
    with app.client(web("token", "ads")) as client:
        eventually(lambda: is_linked(client))
        yield client


def state_of(client, name="acme"):
    return next((each for each in client.get("/v1/advertisers").json() if each["name"] == name), {})


def is_linked(client):
    return state_of(client).get("shared_users") == 4


def ask(client, user, **more):
    return client.post("/v1/ads", json=request_for(user, **more)).raise_for_status().json()


def sources(answer):
    return {(ad["source"], ad["fallback"]) for ad in answer["ads"]}


def last_click_on(client, answer, folder):
    """Its row in the export."""
    client.post("/v1/events", json={"impression": answer["ads"][0]["impression"], "event": "click"}).raise_for_status()
    web("export-events", "--out", folder)
    return pd.read_csv(folder / "events.csv", keep_default_na=False).query("event == 'click'").iloc[-1]


def test_the_app_is_healthy_only_once_it_can_serve_ads(app):
    with app.client(web("token", "ads")) as client:
        eventually(lambda: client.get("/health").status_code == 200)
        assert is_linked(client)
        assert sources(ask(client, SHARED)) == {("federated", None)}


def advertisers_processes(app):
    return psutil.Process(app.process.pid).children(recursive=True)


@pytest.mark.parametrize(
    ("user", "source"), [(SHARED, ("federated", None)), (STRANGER, ("publisher", "user not shared"))]
)
def test_ten_ads_get_the_batch_prediction_and_are_ranked_by_bid_times_ctr(client, halves, tmp_path, user, source):
    asked = request_for(user)
    rows = pd.DataFrame(
        {"id": user, "ad_id": ad["ad_id"], **asked["features"], **ad["features"]} for ad in asked["ads"]
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    batch, _ = predict_pair(*halves, tmp_path / "rows.csv", STORED / "advertiser.csv", tmp_path)

    answer = ask(client, user, slots=2)
    order = np.argsort(-batch * [ad["bid"] for ad in asked["ads"]], kind="stable")
    assert [ad["ad_id"] for ad in answer["ads"]] == rows["ad_id"][order].tolist()
    assert [ad["ctr"] for ad in answer["ads"]] == pytest.approx(batch[order], abs=1e-6)
    assert sources(answer) == {source}
    assert [bool(ad["impression"]) for ad in answer["ads"]] == [True] * 2 + [False] * 8
    assert answer["simulated"]


def test_each_advertiser_is_screened_and_scored_in_its_own_way(client):
    ads = [{"ad_id": name, "advertiser": name, "bid": 1} for name in ("acme", "plain", "gone")]
    ads.append({"ad_id": "given", "advertiser": "plain", "bid": 100, "ctr": 0.5})
    answer = ask(client, SHARED, ads=ads)
    assert [(ad["ad_id"], ad["source"]) for ad in answer["ads"]] == [("given", "request"), ("acme", "federated")]
    assert "topic" in answer["ads"][1]["missing_features"]
    assert {ad["ad_id"]: ad["reason"] for ad in answer["rejected"]} == {"plain": "no ctr", "gone": "unknown advertiser"}
    assert {ad["reason"] for ad in ask(client, BLOCKED)["rejected"]} == {"blocked"}
    refused = client.post("/v1/ads", json=request_for(SHARED, features={"age": "old"}))
    assert (refused.status_code, "'age' must be a number" in refused.text) == (422, True)


def test_a_trials_log_is_what_evaluate_reads_and_holds_no_id(app, client, tmp_path):
    today = str(date.today())
    plan = TrialPlan({"old": 0.5, "new": 0.5}, "old", today, str(date.today() + timedelta(7)), "ctr", salt="b")
    (tmp_path / "design.json").write_text(plan.to_json())
    assert command("web", "export-events", "--trial", tmp_path, "--out", tmp_path).code == 2
    users = [BLOCKED, SHARED, *(f"visitor{number}@example.com" for number in range(10))]
    arms = dict(zip(users, plan.arms_of(users), strict=True))
    web("start-trial", tmp_path, "--control-without", "both")
    eventually(lambda: ask(client, BLOCKED, slots=0)["arm"])

    for user, arm in arms.items():
        answer = ask(client, user)
        assert answer["arm"] == arm
        assert (sources(answer) == {("publisher", "control arm")}) == (arm == "old")
        for shown in answer["ads"][:1]:
            click = {"impression": shown["impression"], "event": "click", "cost": 0.25}
            assert [client.post("/v1/events", json=click).json()["repeated"] for _ in range(2)] == [False, True]
    client.post("/v1/events", json={"impression": shown["impression"], "event": "conversion"}).raise_for_status()
    web("stop-trial")
    eventually(lambda: not ask(client, BLOCKED, slots=0)["arm"])

    web("export-events", "--trial", tmp_path, "--out", tmp_path / "log")
    log = pd.read_csv(tmp_path / "log" / "events.csv").query("id in id[event == 'click']")
    assert arms[BLOCKED] == "old"  # so it was not screened
    assert (log["event"] == "click").sum() == 12
    units = read_events([tmp_path / "log" / "events.csv"], {}, EventOptions())
    totals = {name: values.sum() for name, values in units.after.items()}
    assert totals | {"clicks": 12, "conversions": 1, "income": 3, "non_target_clicks": 1} == totals
    assert (sorted(units.arms), units.simulated) == (sorted(arms.values()), True)

    # Its clicks match a list of the same users, read as the audience was.
    (tmp_path / "clickers.csv").write_text("\n".join(["email", *users]))
    opened = MatchKeys(app.log.parent).open(log["match_key"].fillna("").tolist())
    assert opened.valid.tolist() == (log["event"] == "click").tolist()
    assert (
        opened.digests[opened.valid].tolist() == np.concatenate([*read_ids(tmp_path / "clickers.csv", "raw")]).tolist()
    )
    assert opened[2:] == ("raw", "", "email")
    clicks = read_clicks(tmp_path / "log" / "events.csv", {}, Conventions())
    found = clickers_of(clicks, Measure(events="e", conversions="c", ids="raw"), app.log.parent, date.today(), "old")
    assert set(found.users.tolist()) == set(opened.digests[opened.valid].tolist())

    logs = [app.log, *(app.log.parent / "online").glob("*.db*"), *app.log.parent.rglob("logs/*.log")]
    assert not any(b"@example.com" in file.read_bytes() for file in logs)


def test_the_running_app_follows_a_measurement_that_is_added_to_an_advertiser(client, tmp_path):
    before = advertisers(OnlineStore())
    assert "CVR of 5.00%" in web("add-advertiser", "acme", "--conversions", measure(tmp_path, 50))
    assert advertisers(OnlineStore()) == before
    measure(tmp_path, 100)
    eventually(lambda: state_of(client)["cvr"] == 0.1)

    for_clicks = ask(client, SHARED)["ads"]
    answer = ask(client, SHARED, ads=[ad | {"bid_for": "action"} for ad in request_for(SHARED)["ads"]])
    assert sources(answer) == {("federated", None)}
    assert [ad["score"] for ad in answer["ads"]] == pytest.approx([ad["score"] / 10 for ad in for_clicks], abs=1e-6)
    assert float(last_click_on(client, answer, tmp_path)["cost"]) == pytest.approx(for_clicks[0]["bid"] / 10)
    assert "CVR of 10.00%" in web(
        "add-advertiser",
        "plain",
        "--audience=customers",
        "--conversions",
        measure(tmp_path / "plain", 100, advertiser="plain"),
    )
    assert "CVR of 10.00%" in web("add-advertiser", "plain", "--audience=customers")


def test_a_remote_advertiser_answers_only_while_a_contract_allows_it(app, client, halves, tmp_path):
    def at_acme(*arguments):
        with at_home(acme.party.home):
            assert command(*arguments).code == 0

    def answer(user=SHARED):
        return ask(client, user, ads=[ad | {"advertiser": "remote"} for ad in request_for(SHARED)["ads"]])

    def problems():
        return " ".join(state_of(client, "remote").get("problems", ()))

    news, acme = Party.create("news", "publisher"), Organisation("sports", "advertiser", tmp_path)
    news.trust(acme.party.card)
    ROWS.assign(consent=ROWS["id"] != STRANGER).to_csv(tmp_path / "visitors.csv", index=False)
    news.register("visitors", tmp_path / "visitors.csv")
    acme.party.trust(news.card)
    acme.holds("members", (STORED / "advertiser.csv").read_text(), to="news", uses=["serve"])
    with tracking.start_run("clicks", "tiny") as run:
        feddnn.register_advertiser("clicks", run, halves[1], "news")
    (acme.party.home / "mlflow").symlink_to(news.home / "mlflow")
    add = "add-advertiser", "remote", "--model=clicks", "--peer=sports", "--publisher=visitors", "--advertiser=members"
    with ExitStack() as stack:
        acme.serve(stack)
        stack.callback(web, "remove-advertiser", "remote")
        (program,) = re.findall(r"job propose (\S+) --days 30 --runs 300 ", web(*add))
        eventually(lambda: "No contract covers" in problems())
        assert sources(answer()) == {("publisher", "advertiser down")}
        # Without an audience, the model says how ids are read and its table who has refused, linked or not.
        keys = [last_click_on(client, answer(user), tmp_path)["match_key"] for user in (SHARED, STRANGER, "")]
        opened = MatchKeys(news.home).open(keys)
        assert (opened.valid.tolist(), opened.profile, opened.kind) == ([True, False, False], "raw", "email")
        assert opened.digests.tolist()[0] == digester("raw", "email")(SHARED)

        contract = tmp_path / "contract.json"
        assert command("job", "propose", program, "--out", contract).code == 0
        at_acme("job", "sign", contract, "--yes")
        assert command("job", "sign", contract, "--yes").code == 0
        assert "contract" not in web(*add, "--deadline-ms=2000")
        eventually(lambda: sources(answer()) == {("federated", None)})
        local = [ad["ctr"] for ad in ask(client, SHARED)["ads"]]
        assert [ad["ctr"] for ad in answer()["ads"]] == pytest.approx(local, abs=1e-6)

        at_acme("job", "revoke", contract)
        eventually(lambda: "revoked" in problems())
        assert sources(answer()) == {("publisher", "advertiser down")}
    eventually(lambda: not state_of(client, "remote"))


def test_a_frozen_advertiser_is_waited_for_once(app, client):
    frozen = advertisers_processes(app)
    for each in frozen:
        each.send_signal(signal.SIGSTOP)
    try:
        assert [sources(ask(client, SHARED)) for _ in range(3)] == [{("publisher", "advertiser slow")}] * 3
    finally:
        for each in frozen:
            each.send_signal(signal.SIGCONT)
    eventually(lambda: sources(ask(client, SHARED)) == {("federated", None)})


def test_no_request_fails_when_the_advertiser_is_killed_under_load(app, client):
    alone, together = ([ad["ctr"] for ad in ask(client, user)["ads"]] for user in (STRANGER, SHARED))
    answers, stop = [], threading.Event()

    def keep_asking():
        while not stop.wait(0.02):
            answers.append(ask(client, SHARED))

    with ThreadPoolExecutor(4) as threads:
        askers = [threads.submit(keep_asking) for _ in range(4)]
        try:
            eventually(lambda: len(answers) >= 20 or any(each.done() for each in askers))
            for each in advertisers_processes(app):
                each.kill()
            killed_at = len(answers)
            eventually(lambda: len(answers) >= killed_at + 20 or any(each.done() for each in askers))
        finally:
            stop.set()
    assert [each.exception() for each in askers] == [None] * 4
    assert sources(answers[0]) == {("federated", None)}
    assert sources(answers[killed_at + 10]) == {("publisher", "advertiser down")}
    for answer in answers:
        expected = together if answer["ads"][0]["source"] == "federated" else alone
        assert [ad["ctr"] for ad in answer["ads"]] == pytest.approx(expected, abs=1e-6)

    eventually(lambda: is_linked(client))
    assert sources(ask(client, SHARED)) == {("federated", None)}


def test_new_champions_are_picked_up_and_expired_filters_pass_nobody(app, client, halves, tmp_path):
    def reasons():
        screenings = (client.post("/v1/screenings", json={"user": user}).json() for user in (SHARED, BLOCKED))
        return [{verdict["reason"] for verdict in each["verdicts"]} for each in screenings]

    assert reasons() == [{"not blocked"}, {"blocked"}]
    register_audience(tmp_path / "second", [SHARED])
    eventually(lambda: reasons() == [{"blocked"}, {"not blocked"}])
    register_audience(tmp_path / "third", [SHARED], lifetime=timedelta(0))
    eventually(lambda: reasons() == [{"expired"}] * 2)
    assert ask(client, BLOCKED)["ads"] == []
    assert "expired" in state_of(client)["problems"][0]
    versions.rollback("customers")
    eventually(lambda: reasons() == [{"blocked"}, {"not blocked"}])

    before = ask(client, STRANGER)["ads"][0]["ctr"]
    version = register_publisher(replace(halves[0], alone_calibration=Calibration(intercept=-9)))
    for each in advertisers_processes(app):  # or the old version would serve until the new one had connected
        each.kill()
    eventually(lambda: state_of(client)["model"] == f"clicks version {version.number}")
    assert ask(client, STRANGER)["ads"][0]["ctr"] < before / 10


def test_an_audience_and_a_model_that_would_disagree_on_ids_are_refused(app, tmp_path):
    files = "--publisher", STORED / "publisher.csv", "--advertiser", STORED / "advertiser.csv"
    cases = {"was matched with --ids google": ("email", "google"), "knows users by phone numbers": ("phone", "raw")}
    for cause, (kind, profile) in cases.items():
        register_audience(tmp_path / kind, [BLOCKED], "other", kind=kind, profile=profile)
        ended = command("web", "add-advertiser", "odd", "--audience=other", "--model=clicks", *files)
        assert (ended.code, cause in ended.err) == (2, True)


def test_a_trials_control_arm_is_not_screened_but_for_consent():
    refuser, blocked = (np.frombuffer(digester("auto", "email")(user), DIGEST) for user in (SHARED, BLOCKED))
    audience = Audience.build(None, blocked, refused=refuser, kind="email", profile="auto")
    served = LoadedAdvertiser(Advertiser(name="acme", audience="customers"), Filters(None, audience))
    assert [screen(served, user, unscreened=True).reason for user in (SHARED, BLOCKED)] == [
        "no consent",
        "not screened",
    ]
    assert [served.identify(user) for user in (SHARED, "no address")] == [None, None]
    assert served.identify(f" {BLOCKED.upper()}") == (blocked.tobytes(), "auto", "", "email")
    assert replace(served, filters=None).identify(BLOCKED) is None  # consent is unknown until the filters load
    expired = replace(served, filters=Filters(None, replace(audience, expires=audience.expires - timedelta(days=99))))
    assert not screen(expired, SHARED, unscreened=True)
