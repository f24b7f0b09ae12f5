"""Matches from files to filters, between real processes over TLS."""

import base64
import hashlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
from flows.driving import LIFTWORKS, process, read_until
from jobs.organisations import acquainted, eventually, is_gone

from liftworks.errors import InputError, PeerError
from liftworks.jobs.audiences import match_files, match_tables
from liftworks.jobs.contracts import agree
from liftworks.jobs.language.program import Limits
from liftworks.jobs.match.plan import Match
from liftworks.jobs.runtime.supervision import Listener
from liftworks.privacy.screening import Audience
from liftworks.tables.ids import read_ids
from liftworks.transport import timeouts
from liftworks.transport.tls import TlsWire


def people(numbers):
    return [f"person{number}@example.com" for number in numbers]


def listed(ids, header="email"):
    return "\n".join([header, *ids]) + "\n"


USERS, WANTED, UNWANTED = people(range(400)), people(range(250, 550)), people([*range(390, 400), *range(900, 1000)])


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def everyone(tmp_path, stack):
    news, acme, notary = acquainted(tmp_path, stack)
    news.holds("users", listed(USERS))
    acme.holds("wanted", listed(WANTED), to="news")
    acme.holds("unwanted", listed(UNWANTED), to="news")
    return news, acme, notary


def agreed(everyone, **settings):
    plan = Match(users="users", targeting="wanted", **settings)
    agree(plan, [each.party for each in everyone[: len(plan.roles())]])


def passed(folder):
    audience = Audience.load(folder)
    return {user for user in people(range(1000)) if audience.screen(user).passed}


def traces(file, ids):
    """Pieces of each id, of its SHA-256 and of its digest, in every spelling. Each is too long to occur by chance."""
    hashes = [hashlib.sha256(each.encode()).digest() for each in ids]
    digests = np.concatenate(list(read_ids(file))).tobytes()
    pieces = [whole[start : start + 8] for whole in [*hashes, digests] for start in range(0, len(whole), 8)]
    spelt = [spell(each)[:16] for each in hashes for spell in (base64.b16encode, base64.b64encode)]
    return {*pieces, *(piece[::-1] for piece in pieces), *spelt, *map(bytes.lower, spelt), b"@example.com"}


@pytest.mark.parametrize("protocol", ["ecdh", "kkrt", "matcher"])
def test_the_match_is_exact_and_nothing_inside_the_tls_or_in_a_log_gives_an_id_away(
    everyone, stack, tmp_path, monkeypatch, protocol
):
    (news, acme, notary), recorded, lines, seal = everyone, {}, [], TlsWire.seal

    def record(wire, data):
        recorded.setdefault(wire, bytearray()).extend(data)
        return seal(wire, data)

    agreed(everyone, non_targeting="unwanted", protocol=protocol)
    monkeypatch.setattr(TlsWire, "seal", record)
    acme.serve(stack)
    notary.serve(stack)
    peers = ["acme", "notary"] if protocol == "matcher" else ["acme"]
    listener = Listener(lines.append, lambda share, detail: lines.append(detail))
    out = tmp_path / "out"
    report = match_tables(news.party, peers, "users", "wanted", "unwanted", out, protocol=protocol, listener=listener)

    assert (report["matched_targeting"], report["matched_non_targeting"], report["protocol"]) == (150, 10, protocol)
    assert passed(out) == set(USERS) & set(WANTED) - set(UNWANTED)
    assert len(recorded) == (6 if protocol == "matcher" else 2)
    assert report["bytes"] == pytest.approx(sum(map(len, recorded.values())), abs=6000)

    acme.ending()
    logs = [file.read_bytes() for file in tmp_path.glob("*/logs/*")]
    said = "\n".join([*lines, *acme.log, *notary.log]).encode()
    everything = b"".join([*recorded.values(), *logs, said, *(file.read_bytes() for file in out.iterdir())])
    assert b"job.proposal" in everything
    for owner, table, ids in [(news, "users", USERS), (acme, "wanted", WANTED), (acme, "unwanted", UNWANTED)]:
        assert not [trace for trace in traces(owner.party.tables()[table].path, ids) if trace in everything]


def test_mismatched_settings_are_named_before_any_side_starts(everyone, stack, tmp_path):
    news, acme, _ = everyone
    agreed(everyone, ids="uid2")
    acme.serve(stack)
    with pytest.raises(InputError, match=r"No contract covers.*the job has ids='google', and the contract 'uid2'"):
        match_tables(news.party, ["acme"], "users", "wanted", None, tmp_path / "out", ids="google")
    assert not list(tmp_path.glob("*/logs"))


@contextmanager
def served_by_the_command(organisation):
    organisation.socket.close()
    environment = os.environ | {"LIFTWORKS_HOME": str(organisation.party.home)}
    with process(*LIFTWORKS, "party", "serve", "--port=0", env=environment, stdout=subprocess.PIPE) as server:
        address = read_until(server.stdout, "Serving").split()[-1].rstrip(".")
        yield server, organisation.party.moved_to(address).card


@pytest.mark.slow
def test_a_silent_killed_or_absent_peer_leaves_earlier_filters_whole_and_a_second_run_succeeds(
    everyone, tmp_path, monkeypatch
):
    (news, acme, _), out, helpers = everyone, tmp_path / "out", []
    agreed(everyone, protocol="ecdh")
    out.mkdir()
    (out / "filters.safetensors").write_text("earlier")

    def run(listener=None):
        return match_tables(news.party, ["acme"], "users", "wanted", None, out, protocol="ecdh", listener=listener)

    def signalling(server, number):
        def send(*_):
            if not helpers:
                helpers.extend(psutil.Process(server.pid).children())
                server.send_signal(number)

        return Listener(progress=send)

    def check_what_is_left():
        eventually(lambda: all(is_gone(helper.pid) for helper in helpers))
        assert helpers.pop()
        assert {file.name: file.read_text() for file in out.iterdir()} == {"filters.safetensors": "earlier"}
        assert not list((news.party.home / "scratch").iterdir())

    with served_by_the_command(acme) as (server, card), monkeypatch.context() as patch:
        news.party.trust(card)
        patch.setenv(timeouts.VARIABLE, "6")
        with pytest.raises(PeerError, match="The advertiser acme has been silent for 6 s"):
            run(signalling(server, signal.SIGSTOP))
        server.send_signal(signal.SIGCONT)
        check_what_is_left()
        with pytest.raises(PeerError, match="The connection to the advertiser acme was lost"):
            run(signalling(server, signal.SIGKILL))
        check_what_is_left()
    with served_by_the_command(acme) as (server, card):
        news.party.trust(card)
        assert run()["matched_targeting"] == 150


def test_an_absent_peer_is_named(everyone, closed_port, tmp_path, monkeypatch):
    news, acme, _ = everyone
    agreed(everyone)
    monkeypatch.setenv(timeouts.VARIABLE, "1")
    news.party.trust(acme.party.moved_to(f"127.0.0.1:{closed_port}").card)
    with pytest.raises(PeerError, match=f"Cannot reach the advertiser acme at 127.0.0.1:{closed_port} within 1 s"):
        match_tables(news.party, ["acme"], "users", "wanted", None, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path / "home"))

    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.slow
def test_two_local_runs_at_once_each_get_their_own_answer(saved, tmp_path):
    # The first column is not the one to match by, and the advertiser's lists are untidy or hashed.
    rows = [f"{user},+1415555{number:04d}" for number, user in enumerate(USERS)]
    users = saved("users.csv", listed(rows, "email,phone"))
    phones = saved("phones.csv", listed([f"(415) 555-{number:04d}" for number in range(370, 500)], "phone"))
    untidy = saved("untidy.csv", listed([*map(str.upper, WANTED), "", "no address", *WANTED[:3]]))
    hashed = saved("hashed.csv", listed([hashlib.sha256(user.encode()).hexdigest() for user in UNWANTED]))
    lines = []
    with ThreadPoolExecutor() as pool:
        by_phone = pool.submit(match_files, users, phones, None, tmp_path / "a", ids="google", region="us")
        by_mail = match_files(
            users, untidy, hashed, tmp_path / "b", ids="google", protocol="matcher", listener=Listener(lines.append)
        )
    assert [by_phone.result()[key] for key in ("matched_targeting", "kind", "targeting_filter")] == [30, "phone", False]
    assert Audience.load(tmp_path / "a").sizes == {"non_targeting": 0}
    assert by_mail == json.loads((tmp_path / "b" / "report.json").read_text())
    assert [by_mail[key] for key in ("matched_targeting", "blank", "invalid", "duplicate")] == [150, 1, 1, 3]
    assert passed(tmp_path / "b") == set(USERS) & set(WANTED) - set(UNWANTED)
    assert any("targeting list: Invalid ids were dropped" in line for line in lines)
    assert not list((tmp_path / "home").glob("**/scratch/*"))
    assert not (tmp_path / "home" / "party").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,city\nJo,Leeds\n", "wanted.csv has 2 columns"),
        (listed(people(range(37))), "below --min-size 100.*wanted.csv has 37 usable"),
        (
            listed(["+14155550123"], "phone"),
            "publisher's list holds e-mail addresses, and the targeting list holds phone",
        ),
    ],
    ids=["no ids", "short", "another kind"],
)
def test_on_one_machine_the_advertisers_bad_input_is_told_in_full(saved, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        match_files(saved("users.csv", listed(USERS)), saved("wanted.csv", text), None, tmp_path / "out")


def test_no_refuser_and_nobody_on_the_block_list_passes(tmp_path):
    def saved(name, header, rows):
        (tmp_path / name).write_text(listed(rows, header))
        return tmp_path / name

    says = {0: "no", 1: "", 2: ""}
    users = [f"{user},{says.get(number, 'yes')}" for number, user in enumerate(USERS)] + [f"{USERS[2]},yes"]
    wanted = [f"{user},{int(user == USERS[5])}" for user in USERS[:200]]
    unwanted = [f"{USERS[3]},1", f"{USERS[4].upper()},0", *(f"{user},0" for user in people(range(900, 1000)))]
    files = saved("users.csv", "email,gdpr_consent", users), saved("a.csv", "email,Unsubscribed", wanted)
    report = match_files(*files, saved("b.csv", "email,opt_out", unwanted), tmp_path / "out")
    assert (report["matched_targeting"], report["matched_non_targeting"]) == (197, 2)

    audience = Audience.load(tmp_path / "out")
    expected = ["no consent", "no consent", "targeted", "blocked", "blocked", "not targeted", "targeted"]
    assert [audience.screen(user.title()).reason for user in USERS[:7]] == expected
    for rule in ("targeted", "unblocked"):
        (rows,) = audience.screen_list(saved("visitors.csv", "email", USERS[:5]), rule)
        assert rows["passed"].tolist() == [0, 0, 1, 0, 0]


def test_a_list_past_the_contracts_bound_is_refused(everyone, stack, tmp_path):
    news, acme, _ = everyone
    acme.serve(stack)
    agree(Match(users="users", targeting="wanted"), [news.party, acme.party], Limits(ids=399))
    with pytest.raises(InputError, match="publisher's list has more than the contract's 399 ids"):
        match_tables(news.party, ["acme"], "users", "wanted", None, tmp_path / "out")
