"""Jobs that are stopped while they run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from jobs.organisations import eventually, is_gone, order, toy_parties
from jobs.toy_plans import Echo, Greet

from liftworks.errors import PeerError
from liftworks.jobs.contracts import agree, record, revoke
from liftworks.jobs.language.program import Limits
from liftworks.jobs.plans import RefusalError
from liftworks.jobs.runtime.client import connected, start
from liftworks.jobs.runtime.supervision import Listener


@pytest.fixture
def pair(tmp_path, monkeypatch):
    with ExitStack() as stack:
        yield toy_parties(tmp_path, stack, monkeypatch)[:2]


def kept(pair):
    """Every file of both homes, but the logs and the records, which grow."""
    files = (file for each in pair for file in each.party.home.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if file.suffix not in (".log", ".jsonl")}


def check_both_stopped(pair, lines, cause):
    assert cause in str(pair[1].ending())
    pids = [int(pid) for line in (*lines, *pair[1].log) if "waiting" in line for pid in line.split()[-2:]]
    eventually(lambda: all(map(is_gone, pids)))
    for each in pair:
        assert not list((each.party.home / "scratch").iterdir())
        assert any(cause in entry.detail for entry in record.verified(each.party)[-2:])


@pytest.mark.parametrize(
    ("orders", "limits", "cause"),
    [
        (("wait", "grow"), Limits(memory=200 << 20), "acme passed the contract's memory limit of 200 MiB"),
        (("grow", "wait"), Limits(memory=200 << 20), "news passed the contract's memory limit of 200 MiB"),
        (("wait", "wait"), Limits(time=3), "passed the contract's time limit of 3 seconds"),
    ],
    ids=["the advertiser's memory", "the publisher's memory", "time"],
)
def test_a_job_past_a_limit_is_stopped_on_both_sides_and_nothing_is_lost(pair, orders, limits, cause):
    (news, acme), lines = pair, []
    agree(Greet(), [news.party, acme.party], limits)
    (out := news.party.home / "out").mkdir()
    (out / "earlier").write_text("results")
    for each, what in zip(pair, orders, strict=True):
        order(each, what)
    before = kept(pair)
    with pytest.raises(PeerError, match=cause):
        start(news.party, Greet(), ["acme"], out=out, listener=Listener(lines.append))
    check_both_stopped(pair, lines, cause)
    assert kept(pair) == before

    agree(Echo(), [news.party, acme.party])
    with connected(news.party, Echo(), ["acme"]):
        pass
    assert acme.ending().result == {"echoed": 0}


@pytest.mark.parametrize("revoker", [0, 1])
def test_a_revocation_stops_a_running_job_on_both_sides(pair, revoker):
    (news, acme), lines = pair, []
    contract, cause = agree(Greet(), [news.party, acme.party]), f"{pair[revoker].party.card.name} has revoked"
    order(news, "wait")
    order(acme, "wait")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(start, news.party, Greet(), ["acme"], listener=Listener(lines.append))
        eventually(lambda: running.done() or (lines and "waiting" in acme.log[-1]))
        revoke(pair[revoker].party, contract)
        with pytest.raises(RefusalError, match=cause):
            running.result()
    check_both_stopped(pair, lines, cause)


def test_a_revocation_by_the_publisher_cuts_a_long_lived_link(pair):
    news, acme = pair
    contract = agree(Echo(), [news.party, acme.party])

    def wait_for_an_answer():
        with connected(news.party, Echo(), ["acme"]) as (_, _, links):
            revoke(news.party, contract)
            links["advertiser"].receive(60)

    with pytest.raises(RefusalError, match="news has revoked"):
        wait_for_an_answer()
    assert "news has revoked" in str(acme.ending())
