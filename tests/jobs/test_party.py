"""Identities, trust and catalogues, by the commands; and what `authorise` lets through."""

import json
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
from flows.driving import command
from jobs.organisations import acquainted

from liftworks.jobs.authorise import authorise
from liftworks.jobs.match import Match
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, RefusalError

STORED = Path(__file__).with_name("party_1")


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """Commands run as the advertiser, in a folder with a list and two cards of one name."""
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path / "acme"))
    monkeypatch.chdir(tmp_path)
    for file in ("news", "impostor"):
        card = Party.create("news", "publisher", home=tmp_path / file).card
        Path(f"{file}.json").write_text(card.model_dump_json(), encoding="utf-16")  # as PowerShell saves output
    Path("list.csv").write_text("id\n")
    assert command("party", "init", "acme", "--role", "advertiser").code == 0
    assert command("party", "trust", "news.json").code == 0
    return Party.open()


def test_the_key_is_private_and_not_on_the_card(acme):
    assert stat.S_IMODE(acme.identity.stat().st_mode) == 0o600
    assert stat.S_IMODE(acme.folder.stat().st_mode) == 0o700
    card = command("party", "card", "--address", "ads.example.com:9000").out
    assert "PRIVATE" not in card
    assert json.loads(card)["address"] == Party.open().card.address == "ads.example.com:9000"


def test_a_table_is_offered_to_nobody_until_a_peer_is_named_and_not_after_it_is_distrusted(acme):
    command("party", "register", "buyers", "list.csv")
    assert "offered to no peer" in command("party", "show").out
    command("party", "register", "buyers", "list.csv", "--to", "news", "--for", "match,train")
    assert "offered to news for match, train" in command("party", "show").out
    command("party", "distrust", "news")
    assert command("party", "trust", "impostor.json").code == 0
    assert acme.tables()["buyers"].offered_to == ()
    command("party", "unregister", "buyers")
    assert acme.tables() == {}


def test_a_certificate_is_replaced_only_on_purpose(acme):
    before = acme.peer("news").member.fingerprint
    assert command("party", "trust", "news.json", "--fingerprint", before.upper()).code == 0
    assert command("party", "trust", "impostor.json", "--replace").code == 0
    assert acme.peer("news").member.fingerprint != before


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("init again --role publisher", "There is a party in"),
        ("init ../up --role publisher", "'../up' cannot name a party"),
        ("card --address example.com", "'example.com' is not an address"),
        ("trust impostor.json", "add --replace"),
        ("trust impostor.json --replace --fingerprint abcd", "not abcd"),
        ("trust acme/party/card.json", "this party's own"),
        ("trust list.csv", "list.csv is not a party's card"),
        ("trust nothing.json", "Cannot read nothing.json"),
        ("register buyers nothing.csv", "nothing.csv does not exist"),
        ("register buyers list.csv --to nobody", "'nobody' is not a trusted peer. Choose one of news"),
        ("register a/b list.csv", "cannot name a table"),
        ("unregister ../card", "No table is registered as"),
        ("serve --port 70000", "Cannot listen on 127.0.0.1:70000"),
    ],
)
def test_mistakes_exit_2_and_change_nothing(acme, arguments, complaint):
    before = {file: file.read_bytes() for file in acme.folder.rglob("*.*")}
    ended = command("party", *arguments.split())
    assert (ended.code, complaint in ended.err) == (2, True), ended.err
    assert {file: file.read_bytes() for file in acme.folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"format": 2}, "Upgrade liftworks"), ({"certificate": "x"}, "'certificate'"), ({"name": "../x"}, "'name'")],
)
def test_a_damaged_or_newer_card_is_refused(acme, change, complaint):
    Path("card.json").write_text(json.dumps(json.loads(Path("news.json").read_bytes()) | change))
    assert complaint in command("party", "trust", "card.json").err


def test_a_party_of_format_1_still_opens():
    party = Party.open(folder=STORED)
    assert (party.card.name, party.peer("news").role) == ("acme", "publisher")
    assert party.tables()["buyers"].model_dump(include={"ids", "min_size", "offered_to", "uses"}) == {
        "ids": "google",
        "min_size": 1000,
        "offered_to": ("news",),
        "uses": ("match",),
    }


@pytest.fixture
def everyone(tmp_path):
    with ExitStack() as stack:
        news, acme, notary = acquainted(tmp_path, stack)
        news.holds("users", "")
        acme.holds("buyers", "", to=["news"], ids="google", min_size=50)
        acme.holds("guarded", "", to=["news"], protocol="ecdh")
        acme.holds("secret", "")
        acme.holds("features", "", to=["news"], uses=["train"])
        yield {each.party.card.name: each.party for each in (news, acme, notary)}


def job_of(*members, **settings):
    plan = Match(**{"users": "users", "targeting": "buyers", "ids": "google"} | settings)
    return Job(id="0" * 16, plan=plan, members=members)


def test_a_side_is_granted_only_the_tables_that_its_plan_reads(everyone):
    job = job_of(*(party.card.member for party in everyone.values()), protocol="matcher")
    for name, tables in {"news": ["users"], "acme": ["buyers"], "notary": []}.items():
        with authorise(everyone[name], job) as grant:
            assert list(grant.tables) == tables


@pytest.mark.parametrize(
    ("judge", "members", "settings", "complaint"),
    [
        (
            "acme",
            "news acme",
            {"targeting": "secret"},
            "offers news no table 'secret' for match.*has: buyers, guarded.$",
        ),
        (
            "acme",
            "news acme",
            {"targeting": "absent"},
            "offers news no table 'absent' for match.*has: buyers, guarded.$",
        ),
        ("acme", "news acme", {"targeting": "features"}, "offers news no table 'features' for match"),
        ("acme", "news acme", {"ids": "meta", "min_size": 9}, "--ids meta.*--ids google; .*--min-size 9.*at least 50"),
        (
            "acme",
            "news acme",
            {"targeting": "guarded"},
            "--protocol auto, and the table 'guarded' needs --protocol ecdh",
        ),
        ("acme", "news acme", {"protocol": "matcher"}, "one party in each of the roles"),
        ("acme", "notary news acme", {"protocol": "matcher"}, "A matcher cannot start"),
        ("news", "news acme", {"users": "absent"}, "has registered no table 'absent'"),
        ("news", "acme news", {}, "offers acme no table 'users'"),
        ("notary", "news acme", {}, "does not name the matcher notary"),
    ],
)
def test_authorise_refuses(everyone, judge, members, settings, complaint):
    job = job_of(*(everyone[name].card.member for name in members.split()), **settings)
    with pytest.raises(RefusalError, match=complaint), authorise(everyone[judge], job):
        pass


def test_a_publisher_cannot_stand_in_as_the_matcher(everyone):
    news, acme = everyone["news"].card.member, everyone["acme"].card.member
    job = job_of(news, acme, news.model_copy(update={"role": "matcher"}), protocol="matcher")
    with pytest.raises(RefusalError, match="does not trust the matcher news"), authorise(everyone["acme"], job):
        pass
