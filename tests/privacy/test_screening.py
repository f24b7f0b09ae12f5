import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from privacy.matches import address, users

from liftworks.errors import InputError
from liftworks.privacy import filters
from liftworks.privacy.screening import KEY_FILE, PUBLIC_FILES, Audience, Verdict
from liftworks.privacy.spool import Spool, in_batches
from liftworks.tables.sheets import formats

TARGETED, BOTH, BLOCKED, NEITHER = range(4)


def audience(targeting=(TARGETED, BOTH), blocked=(BOTH, BLOCKED), **settings):
    lists = [None if numbers is None else users(numbers) for numbers in (targeting, blocked)]
    return Audience.build(*lists, **{"kind": "email", "profile": "google"} | settings)


def screened(audience, lines, folder, rule=None):
    (folder / "ids.csv").write_text("".join(f"{line}\n" for line in lines))
    audience.screen_file(folder / "ids.csv", folder / "passed.csv", rule)
    with (folder / "passed.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "passed", "reason"]
    return rows


@pytest.mark.parametrize(("ids", "rate"), [(0, 1e-6), (900, 0.01), (900, 1e-3), (2500, 1e-12), (34_000, 1e-6)])
def test_a_filter_is_the_one_that_pybloom_would_fill(ids, rate):
    keys, strangers = users(range(ids)), users(range(-3000, 0))
    ours, theirs = filters.filled_filter(in_batches(keys, 20_000), ids, rate), filters.empty_filter(ids, rate)
    for key in keys.tolist():
        theirs.add(key.hex(), skip_check=True)
    assert (ours.bitarray, len(ours)) == (theirs.bitarray, ids)
    assert filters.holds(ours, keys).all()
    assert filters.holds(ours, strangers).tolist() == [key.hex() in theirs for key in strangers.tolist()]


def test_the_stated_false_positive_rate_holds():
    bloom = filters.filled_filter([users(range(18_000))], 18_000, 0.01)  # where pybloom-live's hashes are least even
    assert 0.005 < filters.holds(bloom, users(range(-60_000, 0))).mean() < 0.01


def test_a_filter_filled_by_several_processes_has_the_same_bits(monkeypatch):
    keys = users(range(3001))
    whole = filters.filled_filter([keys], 3001, 1e-6)
    monkeypatch.setattr(filters, "KEYS_PER_PROCESS", 1000)
    shared = filters.filled_filter(in_batches(Spool(None, [keys[:7], keys[7:]]), 200), 3001, 1e-6)
    assert (shared.bitarray, len(shared)) == (whole.bitarray, 3001)


@pytest.mark.parametrize(
    ("lists", "rule", "reasons"),
    [
        ({}, None, ["targeted", "blocked", "blocked", "not targeted"]),
        ({}, "unblocked", ["not blocked", "blocked", "blocked", "not blocked"]),
        ({}, "paper", ["targeted", "targeted", "blocked", "not blocked"]),
        ({"blocked": None}, "paper", ["targeted", "targeted", "not targeted", "not targeted"]),
        ({"blocked": []}, "paper", ["targeted", "targeted", "not targeted", "not targeted"]),
        ({"blocked": []}, "unblocked", ["not blocked"] * 4),
        ({"targeting": None}, None, ["not blocked", "blocked", "blocked", "not blocked"]),
        ({"targeting": None}, "paper", ["not blocked", "blocked", "blocked", "not blocked"]),
        ({"targeting": []}, None, ["not targeted", "blocked", "blocked", "not targeted"]),
        ({"min_size": 3}, "unblocked", ["not blocked", "blocked", "blocked", "not blocked"]),
        ({"lifetime": timedelta(0)}, "unblocked", ["expired"] * 4),
    ],
)
def test_each_rule_for_a_file_and_for_one_user(lists, rule, reasons, tmp_path):
    audience(**lists).save(tmp_path / "match")
    loaded, addresses = Audience.load(tmp_path / "match"), list(map(address, range(4)))
    verdicts = [Verdict(reason in ("targeted", "not blocked"), reason) for reason in reasons]
    assert [loaded.screen(each, rule) for each in addresses] == verdicts
    assert [bool(verdict) for verdict in verdicts] == [verdict.passed for verdict in verdicts]
    rows = [[each, str(int(passed)), reason] for each, (passed, reason) in zip(addresses, verdicts, strict=True)]
    assert screened(loaded, addresses, tmp_path, rule) == rows


def test_every_row_comes_back_in_order(tmp_path):
    hashed = sha256(address(BLOCKED).encode()).hexdigest()
    cells = [" USER0@example.com", "", "=1+1", hashed, address(0), "NULL", address(BLOCKED), ""]
    reasons = ["not blocked", "blank", "invalid", "blocked", "not blocked", "blank", "blocked", "blank"]
    rows = screened(audience(), ["email", *cells], tmp_path, "unblocked")
    assert [row[2] for row in rows] == reasons == [audience().screen(cell, "unblocked").reason for cell in cells]
    assert [row[0] for row in rows[:3]] == ["USER0@example.com", "", "'=1+1"]


def test_a_long_file_is_screened_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "PIECE_BYTES", 500)
    rows = screened(audience(range(0, 100, 2), None), map(address, range(100)), tmp_path)
    assert [row[:2] for row in rows] == [[address(number), str(1 - number % 2)] for number in range(100)]


def test_a_user_without_consent_does_not_pass_and_an_empty_list_gives_a_header(tmp_path):
    assert screened(audience(), ["email,consent", f"{address(0)},no"], tmp_path) == [[address(0), "0", "no consent"]]
    assert screened(audience(), ["email"], tmp_path) == []


@pytest.mark.parametrize(
    ("lists", "rule", "lines", "complaint"),
    [
        ({}, None, ["phone", "+14155550123"], "holds phone numbers, and the audience was matched on e-mail"),
        ({}, None, ["u1", "u2"], "holds plain ids"),
        ({"kind": "id", "profile": "raw"}, None, [address(0)], "holds e-mail addresses"),
        ({"targeting": None}, "targeted", [address(0)], "no targeting list"),
        ({"min_size": 3}, None, [address(0)], "matched too few users"),
        ({"min_size": 3}, "paper", [address(0)], "matched too few users"),
        ({}, "all", [address(0)], "not a rule"),
    ],
)
def test_a_refusal_leaves_earlier_output_whole(lists, rule, lines, complaint, tmp_path):
    (tmp_path / "passed.csv").write_text("earlier")
    with pytest.raises(InputError, match=complaint):
        screened(audience(**lists), lines, tmp_path, rule)
    assert (tmp_path / "passed.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"ids.csv", "passed.csv"}


def test_the_key_is_private_and_the_filters_differ_with_it(tmp_path):
    first, second = audience(), audience()
    first.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {KEY_FILE, *PUBLIC_FILES}
    assert (tmp_path / KEY_FILE).stat().st_mode & 0o777 == 0o600
    public = b"".join((tmp_path / name).read_bytes() for name in PUBLIC_FILES) + repr(first).encode()
    assert first.key not in public
    assert first.key.hex().encode() not in public
    assert first.targeting.bitarray != second.targeting.bitarray


def test_filters_open_only_with_their_own_key_and_undamaged(tmp_path):
    folder, other = tmp_path / "match", tmp_path / "other"
    audience().save(folder)
    audience().save(other)
    with pytest.raises(InputError, match="not the key of the filters"):
        Audience.load(folder, other / KEY_FILE)
    key = (folder / KEY_FILE).rename(tmp_path / "kept.key")
    with pytest.raises(InputError, match="useless without it"):
        Audience.load(folder)
    assert Audience.load(folder, key).sizes == {"targeting": 2, "non_targeting": 2}
    record = json.loads((folder / "audience.json").read_text())
    for change, complaint in [({"format": 3}, "Upgrade"), ({"sizes": {}}, "damaged"), ({"expires": "soon"}, "damaged")]:
        (folder / "audience.json").write_text(json.dumps(record | change))
        with pytest.raises(InputError, match=complaint):
            Audience.load(folder, key)
    shutil.copy(other / "filters.safetensors", folder)
    with pytest.raises(InputError, match="from another match"):
        Audience.load(folder, key)


def test_threads_may_share_an_audience():
    shared = audience(range(0, 400, 2), None)
    with ThreadPoolExecutor(4) as pool:
        passed = [verdict.passed for verdict in pool.map(shared.screen, map(address, range(400)))]
    assert passed == (np.arange(400) % 2 == 0).tolist()


def test_an_audience_of_format_1_still_screens():
    stored = Path(__file__).parent / "stored" / "audience-1"
    loaded = Audience.load(stored)
    assert [loaded.screen(address(n)).reason for n in range(4)] == ["targeted", "blocked", "blocked", "not targeted"]


def test_an_audience_of_format_1_reads_bare_numbers_as_its_match_did(tmp_path):
    stored = Audience.load(Path(__file__).parent / "stored" / "phones-1")
    stored.save(tmp_path / "again")
    for each in (stored, Audience.load(tmp_path / "again")):
        assert each.screen("4915123456789") == Verdict(False, "blocked")
        assert screened(each, ["phone", "4915123456789"], tmp_path)[0][-1] == "blocked"


def test_an_audience_of_format_2_still_screens():
    stored = Audience.load(Path(__file__).parent / "stored" / "audience-2")
    reasons = [stored.screen(address(number).upper()).reason for number in range(4)]
    assert reasons == ["targeted", "blocked", "no consent", "not targeted"]


def test_a_user_with_two_addresses_is_blocked_by_either(tmp_path):
    lines = [
        "Email,Email",
        f"{address(TARGETED)},{address(BLOCKED)}",
        f"{address(NEITHER)},{address(TARGETED)}",
        f"x,{address(TARGETED)}",
    ]
    assert [row[-1] for row in screened(audience(), lines, tmp_path)] == ["blocked", "targeted", "targeted"]
