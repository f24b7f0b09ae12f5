"""What a match keeps for the next. Most of these run both sides in threads, where a short list counts as long."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

import pytest
from jobs.organisations import acquainted, eventually

from liftworks.errors import InputError, PeerError
from liftworks.jobs.audiences import match_tables
from liftworks.jobs.contracts import agree
from liftworks.jobs.language import compile_program
from liftworks.jobs.language.explanations import explain
from liftworks.jobs.language.program import Selection
from liftworks.jobs.match import id_lists, reuse, sides
from liftworks.jobs.match.plan import MIN_KEPT_IDS, Match
from liftworks.jobs.runtime import kept
from liftworks.jobs.runtime.side import Side
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.privacy.screening import Audience

SAMPLE = Path(__file__).with_name("reuse_1")
DAY, USERS = 86_400, range(400)


def person(number):
    return f"person{number}@example.com"


def listed(numbers, refusers=None):
    if refusers is None:
        return "\n".join(["email", *map(person, numbers)])
    return "\n".join(["email,consent", *(f"{person(each)},{int(each not in refusers)}" for each in numbers)])


def screened(folder, numbers, reason="targeted"):
    audience = Audience.load(folder)
    return {number for number in numbers if audience.screen(person(number)).reason == reason}


class Link:
    traffic = 0

    def __init__(self, inbox, outbox):
        self.inbox, self.send = inbox, outbox.put

    def receive(self):
        if (message := self.inbox.get()) is None:
            raise PeerError("The peer has gone.")
        return message


class Pair:
    """A publisher and its advertisers, who share a home."""

    def __init__(self, folder):
        self.folder, self.users, self.out = folder, folder / "users.csv", folder / "out"
        self.users.write_text(listed(USERS))

    def kept(self):
        return sorted((self.folder / kept.FOLDER).glob("*"))

    def match(self, wanted, advertiser="acme", days=7, **settings):
        """Returns what was reused, and who is targeted."""
        (file := self.folder / "wanted.csv").write_text(listed(wanted))
        plan = Match(users="users", targeting="wanted", protocol="kkrt", min_size=0, reuse_days=days, **settings)
        members = {PUBLISHER: SimpleNamespace(name="news"), ADVERTISER: SimpleNamespace(name=advertiser)}
        job, seen = SimpleNamespace(member=members.get, members=[]), {"users": Selection(party="news", table="users")}
        tables, mail = {"users": self.users, "wanted": file}, {PUBLISHER: Queue(), ADVERTISER: Queue()}

        def play(role, peer):
            links, parent = {peer: Link(mail[role], mail[peer])}, SimpleNamespace(send=id)
            side = Side(job, role, links, tables, seen, 10**6, self.folder, self.out, {}, parent, plan.model_dump())
            try:
                return getattr(sides, role)(plan, side)
            finally:
                mail[peer].put(None)

        with ThreadPoolExecutor(2) as threads:
            ours, theirs = threads.submit(play, PUBLISHER, ADVERTISER), threads.submit(play, ADVERTISER, PUBLISHER)
        self.report = ours.result()
        theirs.result()
        return self.report["reused"], screened(self.out, range(-10, 420))


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    for module in (id_lists, reuse):
        monkeypatch.setattr(module, "MIN_KEPT_IDS", 100)
    return Pair(tmp_path)


def test_the_list_serves_every_advertiser_and_the_set_up_only_its_own(pair, monkeypatch):
    pair.users.write_text(listed([*USERS, 1], refusers={3}) + "\n,1\nnonsense,1")
    assert pair.match(range(-5, 5)) == ([], {0, 1, 2, 4})
    first = pair.report
    monkeypatch.delattr("liftworks.tables.ids._refused")  # which would read the whole file
    assert pair.match(range(398, 410)) == (["publisher", "targeting"], {398, 399})
    assert (pair.report["kind"], pair.report["lists"]["publisher"]) == ("email", first["lists"]["publisher"])
    assert screened(pair.out, USERS, "no consent") == {3}
    assert pair.match([3, 9], advertiser="other") == (["publisher"], {9})
    assert pair.match(range(300, 420)) == (["publisher"], {*range(300, 400)})  # too long for the set-up
    assert pair.match([]) == (["publisher"], set())
    assert [file.stat().st_mode & 0o777 for file in [pair.kept()[0].parent, *pair.kept()]] == [0o700, *[0o600] * 4]


def test_a_withdrawn_consent_counts_at_once_though_the_file_keeps_its_size_and_time(pair):
    pair.users.write_text(listed(USERS, refusers={1}))
    assert pair.match([1, 2, 3]) == ([], {2, 3})
    before, files = pair.users.stat(), pair.kept()
    pair.users.write_text(listed(USERS, refusers={2}))
    os.utime(pair.users, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert pair.match([1, 2, 3]) == ([], {1, 3})
    assert (screened(pair.out, USERS, "no consent"), pair.kept()) == ({2}, files)


def test_a_list_is_read_again_under_another_profile(pair):
    pair.users.write_text(listed(USERS).replace("person7@", "PERSON7@"))
    assert pair.match([7, 8]) == ([], {7, 8})
    assert pair.match([7, 8], ids="raw") == ([], {8})


def test_a_list_that_changes_while_it_is_read_is_not_kept(pair, monkeypatch):
    list_slot = reuse.list_slot

    def after_a_change(*arguments):
        pair.users.with_name("new.csv").write_text(listed(range(1, 401)))
        pair.users.with_name("new.csv").replace(pair.users)
        return list_slot(*arguments)

    monkeypatch.setattr(reuse, "list_slot", after_a_change)
    assert pair.match([0, 400]) == ([], {0})
    assert pair.match([0, 400]) == ([], {400})


def test_either_party_may_lose_its_files(pair):
    pair.match([1])
    lost = []
    for file in pair.kept():
        file.write_bytes(file.read_bytes()[:100])
        reused, targeted = pair.match([-1, 2])
        lost.append(reused)
        assert targeted == {2}
    assert sorted(lost) == [["publisher"], ["publisher"], ["targeting"]]


def filled(slot, say=print):
    with slot.filled({"fact": 1}, slot.home, say) as keep:
        keep("part", b"content" * 100)


@pytest.mark.parametrize(
    ("later", "days", "serves"), [(6.9, 7, True), (7.1, 7, False), (7.1, 30, False), (2, 1, False), (-1, 7, False)]
)
def test_a_file_serves_for_the_shorter_of_the_two_contracts_times(tmp_path, monkeypatch, later, days, serves):
    filled(kept.Slot(tmp_path, "name", "about", 7))
    monkeypatch.setattr(kept, "time", SimpleNamespace(time=lambda: time.time() + later * DAY))
    kept.sweep(tmp_path)
    slot = kept.Slot(tmp_path, "name", "about", days)
    assert slot.path.exists() == (later < 7)
    with slot.opened() as entry:
        assert (entry is not None, slot.path.exists()) == (serves, serves)


def test_a_damaged_part_is_never_used(tmp_path):
    filled(slot := kept.Slot(tmp_path, "name", "about", 7))
    slot.path.write_bytes(slot.path.read_bytes().replace(b"content", b"contend", 1))
    with slot.opened() as entry, pytest.raises(InputError, match="was damaged, and has been deleted"):
        entry.read("part")
    assert not slot.path.exists()


def test_a_full_disk_or_a_failed_job_keeps_nothing(tmp_path, monkeypatch):
    slot, lines = kept.Slot(tmp_path, "name", "about", 7), []
    with pytest.raises(PeerError), slot.filled({}, tmp_path, lines.append):
        raise PeerError("The peer has gone.")
    monkeypatch.setattr(kept, "SPARE_BYTES", 1 << 60)
    filled(slot, lines.append)
    assert (["is full" in line for line in lines], list(tmp_path.iterdir())) == ([True], [])


def test_files_of_format_1_still_serve(pair, monkeypatch):
    """The sample is of a match of USERS, a day before this time. A list's file is named after its path."""
    monkeypatch.setattr(kept, "time", SimpleNamespace(time=lambda: 1_800_000_000 + DAY))
    monkeypatch.setattr(reuse, "version", lambda package: "sample")
    shutil.copytree(SAMPLE, pair.folder / kept.FOLDER)
    list_slot = reuse.list_slot

    def with_the_sample(*arguments):
        shutil.copy(SAMPLE / "list.zip", (slot := list_slot(*arguments)).path)
        return slot

    monkeypatch.setattr(reuse, "list_slot", with_the_sample)
    assert pair.match(range(395, 405)) == (["publisher", "targeting"], {*range(395, 400)})


def test_only_a_program_that_states_a_time_allows_reuse_and_explain_says_what_it_reveals():
    program = 'match(publisher("news").table("users"), advertiser("acme").table("wanted"){})'
    silent, stated = (compile_program(program.format(setting)) for setting in ("", ", reuse_days=3"))
    signed_before = {"ids", "region", "protocol", "min_size", "users", "targeting", "non_targeting"}
    assert silent.steps[0].settings.keys() == signed_before
    assert "unchanged" not in explain(silent)
    assert "Whether 'users' is unchanged since a match in the last 3 days" in explain(stated)


def test_real_parties_reuse_under_a_contract_that_states_a_time_and_under_no_other(tmp_path):
    with ExitStack() as stack:
        news, acme, _ = acquainted(tmp_path, stack)
        news.holds("users", listed(range(MIN_KEPT_IDS)))
        acme.holds("wanted", listed(range(-100, 200)), to="news")
        acme.holds("unwanted", listed(range(150, 300)), to="news")
        filled(expired := kept.Slot(acme.party.home, "old", "", 0))
        acme.serve(stack)
        eventually(lambda: not expired.path.exists())
        filled(kept.Slot(news.party.home, "old", "", 0))
        for days, reused, files in [(0, [], 0), (7, ["non_targeting"], 3)]:
            plan = Match(users="users", targeting="wanted", non_targeting="unwanted", reuse_days=days)
            contract, out = agree(plan, [news.party, acme.party]).id, tmp_path / "out"
            report = match_tables(news.party, ["acme"], "users", "wanted", "unwanted", out, contract=contract)
            assert (report["reused"], len(list(tmp_path.glob(f"*/{kept.FOLDER}/*")))) == (reused, files)
            assert screened(out, range(-100, 400)) == {*range(150)}
            assert screened(out, range(-100, 400), "blocked") == {*range(150, 300)}
