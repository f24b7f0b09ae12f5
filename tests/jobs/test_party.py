"""Identities, trust and catalogues, by the commands; and what `authorise` lets through."""

import json
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
from flows.driving import command
from jobs.organisations import acquainted

from liftworks.jobs.authorise import authorise
from liftworks.jobs.contracts import agree
from liftworks.jobs.match.plan import Match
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
    Path("list.csv").write_text("id,age,city,consent\nu1,30,Leeds,yes\n")
    Path("names.csv").write_text("Jo,Leeds\nAl,York\n")
    assert command("party", "init", "acme", "--role", "advertiser").code == 0
    assert command("party", "trust", "news.json").code == 0
    return Party.open()


def test_the_key_is_private_and_not_on_the_card(acme):
    assert stat.S_IMODE(acme.identity.stat().st_mode) == 0o600
    assert stat.S_IMODE(acme.folder.stat().st_mode) == 0o700
    card = command("party", "card", "--address", "ads.example.com:9000").out
    assert "PRIVATE" not in card
    assert json.loads(card)["address"] == Party.open().card.address == "ads.example.com:9000"


def test_a_table_is_granted_to_nobody_until_a_peer_is_named_and_not_after_it_is_distrusted(acme):
    registered = command("party", "register", "buyers", "list.csv").out
    assert "'id' (id), 'age' (number), 'city' (text), 'consent' (consent)\n  granted to no peer" in registered
    command("party", "grant", "buyers", "--to", "news", "--for", "match,train")
    command("party", "grant", "buyers", "--to", "news", "--for", "train", "--columns", "id, age")
    command("party", "register", "buyers", "list.csv")
    assert "to news for match: every column\n  to news for train: 'id', 'age'" in command("party", "show").out
    command("party", "withdraw", "buyers", "--from", "news", "--for", "match")
    assert [grant.use for grant in acme.table("buyers").grants] == ["train"]
    command("party", "distrust", "news")
    assert command("party", "trust", "impostor.json").code == 0
    assert acme.table("buyers").grants == ()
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
        ("trust nothing.json", "/nothing.json: No such file"),
        ("register buyers nothing.csv", "nothing.csv does not exist"),
        ("register buyers names.csv", "has no column headed 'id'"),
        ("grant held --to nobody --for match", "'nobody' is not a trusted peer. Choose one of news"),
        ("grant held --to news --for spam", "'spam' is not a use. Choose among match, train"),
        ("grant held --to news --for train --columns id,agee", "has no column 'agee'. It has 'id', 'age'"),
        ("grant held --to news --for train --columns age", "must include 'id'"),
        ("withdraw absent --from news", "No table is registered as 'absent'"),
        ("register a/b list.csv", "cannot name a table"),
        ("unregister ../card", "No table is registered as"),
        ("serve --port 70000", "Cannot listen on 127.0.0.1:70000"),
    ],
)
def test_mistakes_exit_2_and_change_nothing(acme, arguments, complaint):
    acme.register("held", Path("list.csv"))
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
    assert party.table("buyers").model_dump(include={"columns", "grants"}) == {
        "columns": {"email": "id", "age": "number"},
        "grants": ({"peer": "news", "use": "match", "columns": ("email",)},),
    }


@pytest.fixture
def everyone(tmp_path):
    with ExitStack() as stack:
        news, acme, notary = acquainted(tmp_path, stack)
        news.holds("users", "id\n1\n")
        acme.holds("buyers", "id\n1\n", to="news")
        acme.holds("others", "id\n1\n", to="news")
        yield {each.party.card.name: each.party for each in (news, acme, notary)}


def job_of(*members, contract="0" * 64, **settings):
    plan = Match(users="users", targeting="buyers", **settings)
    return Job(id="0" * 16, plan=plan, members=members, contract=contract, step=1)


def test_a_side_is_granted_only_the_tables_that_its_plan_reads(everyone):
    contract = agree(Match(users="users", targeting="buyers", protocol="matcher"), list(everyone.values()))
    job = job_of(*contract.terms.members, contract=contract.id, protocol="matcher")
    for name, tables in {"news": ["users"], "acme": ["buyers"], "notary": []}.items():
        with authorise(everyone[name], job) as grant:
            assert list(grant.tables) == tables


@pytest.mark.parametrize(
    ("judge", "members", "settings", "complaint"),
    [
        ("acme", "news acme", {"protocol": "matcher"}, "one party in each of the roles"),
        ("acme", "notary news acme", {"protocol": "matcher"}, "Only the publisher can start"),
        ("news", "acme news", {}, "Only the publisher can start"),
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
