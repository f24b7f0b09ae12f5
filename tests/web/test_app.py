"""The app's own process: who may ask what, and what it answers to nonsense."""

import copy
import csv
import html
import json
import re
import resource

import jsonschema
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from web.driving import MARKUP, SHOP, SHOPS, SLASH, ZEROS, App, at_home, bearer, eventually, hidden_fields, publish, web

from liftworks.online import publications, tokens
from liftworks.online.database import OnlineStore
from liftworks.online.serving_config import Advertiser
from liftworks.online.valuation_worker import ValuationWorker
from liftworks.web.middleware import MAX_BYTES

AD = {"ad_id": "a", "advertiser": "acme", "bid": 1.5, "bid_for": "click", "features": {"topic": "x"}, "ctr": 0.1}
AMOUNT = {"kind": "amount", "cap": None}
BODIES = {
    "/v1/ads": {"user": "jo", "features": {"age": 3}, "ads": [AD], "slots": 1},
    "/v1/quote": {"shop_id": SHOP, "basket": 54.5, "customer_id": "jo", "day": "2026-03-02"},
    "/v1/screenings": {"user": "jo", "advertisers": ["acme"]},
    "/v1/events": {"impression": "none", "event": "click", "cost": 1},
}
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["\ud800", 10**400])
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("\ud800"), inner), max_leaves=4
)


@pytest.fixture(scope="module")
def app(tmp_path_factory, dataset, plan):
    with at_home(tmp_path_factory.mktemp("app")) as home, App.started(home) as app:
        publish(dataset, plan)
        yield app


@pytest.fixture(scope="module")
def client(app):
    with app.client() as client:
        yield client


@pytest.fixture(scope="module")
def keys(app):
    return {scope: web("token", scope) for scope in ("ads", "menus")} | {"shop": web("link", SHOP).partition("=")[2]}


@pytest.fixture(scope="module")
def schema(client):
    return client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def status(schema):
    """An answer's status, provided that the schema lists it and describes its body."""

    def status(answer):
        call = schema["paths"][answer.url.path][answer.request.method.lower()]
        described = call["responses"][str(answer.status_code)]["content"][answer.headers["content-type"]]["schema"]
        jsonschema.Draft202012Validator(schema | described).validate(answer.json())
        return answer.status_code

    return status


def scope_of(path):
    return "menus" if path in ("/v1/quote", "/v1/calendar") else "ads"


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("shop", SHOPS)
def test_a_shops_menus_are_those_of_menus_csv(client, keys, status, plan, shop):
    answer = client.get("/v1/menus", params={"shop_id": shop}, headers=bearer(keys["menus"]))
    assert status(answer) == 200
    assert answer.json()["simulated"]
    columns = ["rank", "threshold", "discount", "net_gmv", "discount_cost", "lift", "lift_low", "lift_high"]
    columns += ["profit_change"]
    rows = [menu | tier for menu in answer.json()["menus"] for tier in menu["tiers"]]
    expected = plan.table().dropna(subset="threshold").query("shop_id == @shop")[columns].to_numpy(float).ravel()
    found = [row[name] for row in rows for name in columns]
    assert found == pytest.approx(expected, abs=1e-5)
    assert answer.json()["status"] == plan.table().query("shop_id == @shop")["status"].iloc[0]


def test_every_route_needs_a_token_of_its_own_scope(client, keys, schema, status):
    revoked, expired = web("token", "ads"), web("token", "ads", "--days", 1)
    assert status(client.get("/v1/advertisers", headers=bearer(revoked))) == 200
    web("revoke", tokens.id_of(revoked))
    OnlineStore().execute("UPDATE tokens SET expires_at = created_at WHERE id = ?", tokens.id_of(expired))
    strangers = [{}, {"Authorization": "Basic eDp5"}, {"Authorization": b"Bearer \xff"}]
    strangers += map(bearer, [revoked, expired, keys["ads"][:-1]])
    for path, methods in schema["paths"].items():
        (method,) = methods
        for headers in strangers:
            assert status(client.request(method, path, headers=headers, content=b"{")) == 401
        for scope in {"/v1/menus": ["ads"]}.get(path) or {"ads", "menus", "shop"} - {scope_of(path)}:
            assert status(client.request(method, path, headers=bearer(keys[scope]), content=b"{")) == 403


def test_a_seller_reaches_only_their_own_shop(client, keys, status):
    def ask(scope, shop):
        return status(client.get("/v1/menus", params={"shop_id": shop}, headers=bearer(keys[scope])))

    assert [ask("shop", shop) for shop in (SHOP, ZEROS, "no such shop")] == [200, 403, 403]
    assert [ask("menus", shop) for shop in ("7", "", "\0", "x" * 9000)] == [404, 404, 404, 414]
    assert status(client.get("/v1/menus", headers=bearer(keys["menus"]))) == 422
    assert [client.get(path).status_code for path in ("/shop", f"/enter?token={keys['menus']}")] == [401, 401]

    OnlineStore().execute("UPDATE tokens SET market = market + 1 WHERE scope = 'shop'")
    assert ask("shop", SHOP) == 404
    OnlineStore().execute("UPDATE tokens SET market = market - 1 WHERE scope = 'shop'")


@pytest.mark.parametrize("path", BODIES)
def test_malformed_and_oversized_bodies_are_refused(client, keys, status, path):
    def post(content, **headers):
        headers = bearer(keys[scope_of(path)]) | {"Content-Type": "application/json"} | headers
        return status(client.post(path, content=content, headers=headers))

    good = json.dumps(BODIES[path]).encode()
    assert post(good) == (404 if path == "/v1/events" else 200)
    for broken in (b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b"9" * 9000, good[:-1] + b', "extra": 1}'):
        assert post(broken) in (400, 422)
    assert post(good, **{"Content-Type": "text/plain"}) == 422
    assert post(good.ljust(MAX_BYTES + 1)) == 413
    assert post(iter([good, b" " * MAX_BYTES])) == 413  # with no length stated
    assert post(good, Host="elsewhere.invalid") == 403
    assert post(good, Origin="http://elsewhere.invalid") == post(good, Origin="null") == 403


@settings(max_examples=80)
@given(st.data())
def test_what_the_schema_forbids_is_refused_and_nothing_fails(client, keys, schema, status, data):
    path = data.draw(st.sampled_from(list(BODIES)))
    holder = body = [copy.deepcopy(BODIES[path])]
    *steps, last = 0, *data.draw(st.sampled_from(list(places(body[0]))))
    for step in steps:
        holder = holder[step]
    holder[last] = data.draw(JSON)
    headers = bearer(keys[scope_of(path)]) | {"Content-Type": "application/json"}
    code = status(client.post(path, content=json.dumps(body[0]), headers=headers))
    wanted = schema["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert code == 422 or jsonschema.Draft202012Validator(schema | wanted).is_valid(body[0])


def test_slots_are_whole_however_they_are_written(client, keys):
    for slots, code in [(2.0, 200), (2.5, 422), (101.0, 422), (True, 422), ("2", 422)]:
        answer = client.post("/v1/ads", json=BODIES["/v1/ads"] | {"slots": slots}, headers=bearer(keys["ads"]))
        assert answer.status_code == code


def test_forms_from_elsewhere_and_illegal_menus_change_nothing(app, client, keys):
    with app.client() as seller, app.client() as rival:
        form, theirs = (
            hidden_fields(who.get(web("link", shop), follow_redirects=True).text, "/shop/adopt")[0]
            for who, shop in [(seller, ZEROS), (rival, SLASH)]
        )
        refused = [
            ({"key": ""}, 403),
            ({"key": theirs["key"]}, 403),
            ({"publication": "older"}, 409),
            ({"spend": "40", "off": "39"}, 422),
            ({"spend": "<script>", "off": "1"}, 422),
            ({"spend": ["1"] * 50}, 422),
            ({"rank": 4}, 422),
        ]
        for change, code in refused:
            answer = seller.post("/shop/adopt", data=form | change)
            assert answer.status_code == code
            assert "<script>" not in answer.text
        assert seller.post("/shop/adopt", data=form, headers={"Origin": "http://elsewhere.invalid"}).status_code == 403
        assert seller.post("/shop/undo", data=form | {"adoption": 10**30}).status_code == 409
        web("revoke", "--shop", ZEROS)
        assert seller.post("/shop/adopt", data=form).status_code == 401
        assert seller.get("/", follow_redirects=True).status_code == 200  # where that refusal's link leads
    assert client.get("/v1/menus", params={"shop_id": ZEROS}, headers=bearer(keys["menus"])).json()["adopted"] is None


def test_the_docs_name_every_route_and_no_other_host(client, schema):
    docs = client.get("/docs")
    assert all(path in docs.text for path in schema["paths"])
    assert not re.search(r"<script|https?:|//", docs.text)
    assert docs.headers["content-security-policy"].startswith("default-src 'none'")


def test_an_own_menu_is_valued_as_the_recommendation_would(app):
    shop, valuation_worker = publications.live_shop(OnlineStore(), MARKUP), ValuationWorker(OnlineStore())
    offer = shop.listing.offers[0]
    try:
        tried = valuation_worker.value(
            shop._replace(listing=shop.listing.model_copy(update={"offers": []})), offer.menu
        )
    finally:
        valuation_worker.close()
    assert tried.menu == offer.menu
    figures = {"net_gmv", "discount_cost", "gain", "current_value"}
    assert tried.model_dump(include=figures) == pytest.approx(offer.model_dump(include=figures), rel=1e-3)


def test_shops_names_stay_text_in_links_pages_and_exports(app, tmp_path):
    web("links", "--out", tmp_path / "links.csv")
    links = dict(list(csv.reader((tmp_path / "links.csv").read_text(encoding="utf-8").splitlines()))[1:])
    as_written = {shop: f"'{shop}" if shop.startswith("=") else shop for shop in SHOPS}
    for shop in SHOPS:
        with app.client() as seller:
            page = seller.get(links[as_written[shop]], follow_redirects=True).text
            assert f"<h1>Offers for <bdi>{html.escape(shop)}</bdi></h1>" in page
            assert MARKUP not in page
            form = hidden_fields(page, "/shop/adopt")[0] | {"spend": "50", "off": "5"}
            assert seller.post("/shop/adopt", data=form).status_code == 303

    web("export-adoptions", "--out", tmp_path / "data" / "campaigns.csv")
    rows = csv.DictReader((tmp_path / "data" / "campaigns.csv").read_text(encoding="utf-8").splitlines())
    assert {row["shop_id"] for row in rows} == set(as_written.values())


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process's files")
def test_a_disk_that_takes_no_more_is_named_and_loses_nothing_confirmed(app, client, keys, status):
    def adopted():
        return client.get("/v1/menus", params={"shop_id": SHOP}, headers=bearer(keys["menus"])).json()["adopted"]

    def adopt(spend):
        return seller.post("/shop/adopt", data=form | {"spend": spend, "off": "6"})

    process, ads = psutil.Process(app.process.pid), bearer(keys["ads"])
    OnlineStore().execute("REPLACE INTO advertisers VALUES ('acme', ?)", Advertiser(name="acme").model_dump_json())
    (shown,) = eventually(lambda: client.post("/v1/ads", json=BODIES["/v1/ads"], headers=ads).json()["ads"])
    click = {"impression": shown["impression"], "event": "click"}
    assert status(client.post("/v1/events", json=click | {"event": "conversion"}, headers=ads)) == 200
    with app.client() as seller:
        form = hidden_fields(seller.get(web("link", SHOP), follow_redirects=True).text, "/shop/adopt")[0]
        assert adopt("60").status_code == 303
        usual = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (1, usual[1]))
        try:
            refused = adopt("70")
            assert (refused.status_code, "nothing was changed" in refused.text) == (503, True)
            assert adopted()["tiers"] == [{"threshold": 60, "discount": 6, **AMOUNT}]
            assert status(client.post("/v1/ads", json=BODIES["/v1/ads"], headers=ads)) == 200
            assert status(client.post("/v1/events", json=click, headers=ads)) == 503
            assert "not logged since the app started: 1." in client.get("/v1/advertisers", headers=ads).text
        finally:
            process.rlimit(resource.RLIMIT_FSIZE, usual)
        assert adopt("70").status_code == 303
    assert adopted()["tiers"] == [{"threshold": 70, "discount": 6, **AMOUNT}]
    assert client.post("/v1/events", json=click, headers=ads).json() == {"repeated": False}


def test_a_confirmed_adoption_survives_a_kill(app, keys):
    with app.client() as seller:
        form = hidden_fields(seller.get(web("link", SHOP), follow_redirects=True).text, "/shop/adopt")[0]
        assert not [each for each in psutil.Process(app.process.pid).memory_maps() if "torch" in each.path]
        assert seller.post("/shop/adopt", data=form | {"spend": "43", "off": "4"}).status_code == 303
        app.process.kill()
    with App.started(app.log.parent) as again, again.client(keys["shop"]) as client:
        adopted = client.get("/v1/menus", params={"shop_id": SHOP}).json()["adopted"]
    assert adopted["tiers"] == [{"threshold": 43, "discount": 4, **AMOUNT}]

    stored = b"".join(file.read_bytes() for file in app.log.parent.rglob("*") if file.is_file())
    assert not any(token[-30:].encode() in stored for token in keys.values())
    assert "failed" not in app.log.read_text()
