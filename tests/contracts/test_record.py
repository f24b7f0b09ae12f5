"""What a party's record detects, and what it does not."""

import json
import shutil
from pathlib import Path

import pytest
from flows.driving import command

from liftworks.jobs.contracts import record
from liftworks.jobs.party import Party
from liftworks.jobs.plans import RefusalError

CONTRACT = "c" * 64


@pytest.fixture
def party(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    party = Party.create("acme", "advertiser")
    with record.opened(party) as entries:
        for number in range(5):
            entries.add("started", CONTRACT, step=1, job=f"{number:016x}")
    return party


def lines_of(party):
    return (party.folder / record.FILE).read_text().splitlines()


def store(party, lines, end="\n"):
    (party.folder / record.FILE).write_text("\n".join(lines) + end)


def detected(party, lines):
    """Both by the command and before a run."""
    store(party, lines)
    with pytest.raises(RefusalError, match="The record of acme is damaged") as raised, record.opened(party):
        pass
    assert command("job", "record").code == 2
    return str(raised.value)


@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_change_to_any_field_of_any_entry_is_detected(party, place):
    lines = lines_of(party)
    entry = json.loads(lines[place])
    for name in entry.keys() - {"format"}:
        other = "called off" if name == "event" else entry[name] * 2 or "x"
        store(party, [*lines[:place], json.dumps(entry | {name: other}), *lines[place + 1 :]])
        with pytest.raises(RefusalError, match=f"damaged: entry {place + 1} was"):
            record.verified(party)


@pytest.mark.parametrize("order", [[1, 2, 3, 4], [0, 1, 3, 4], [0, 2, 1, 3, 4], [0, 1, 1, 2, 3, 4]])
def test_an_entry_removed_moved_or_repeated_is_detected(party, order):
    lines = lines_of(party)
    assert "was removed or moved" in detected(party, [lines[place] for place in order])


def test_a_removal_is_detected_even_if_the_chain_is_mended(party):
    entries, mended = record.verified(party), []
    for number, entry in enumerate(entries[:2] + entries[3:], start=1):
        mended.append(entry.model_copy(update={"number": number, "previous": mended[-1].hash if mended else ""}))
    assert "does not bear its signature" in detected(party, [entry.model_dump_json() for entry in mended])


def test_a_cut_tail_is_detected_only_against_a_head_that_was_noted(party):
    head = command("job", "record").out.split()[-1]
    with record.opened(party) as entries:
        entries.add("revoked", CONTRACT)
    assert command("job", "record", "--head", head).code == 0
    store(party, lines_of(party)[:3])
    assert command("job", "record").code == 0
    assert "the record has been cut" in command("job", "record", "--head", head).err


@pytest.mark.parametrize(("cut", "runs"), [(40, 5), (0, 6)], ids=["torn by a kill", "saved without its last newline"])
def test_an_unfinished_last_line_does_no_harm(party, cut, runs):
    *lines, last = lines_of(party)
    store(party, [*lines, last[: len(last) - cut]], end="")
    with record.opened(party) as entries:
        entries.add("started", CONTRACT, step=1)
        assert entries.runs(CONTRACT, 1) == runs
    assert len(record.verified(party)) == runs


def test_a_record_of_format_1_still_verifies(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("stored") / "party_1", tmp_path / "party")
    assert [entry.event for entry in record.verified(Party.open(folder=folder))] == ["signed", "started", "finished"]
