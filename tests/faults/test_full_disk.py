"""What a command says. The errors are the libraries' own, from a device that is always full."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from flows.driving import command

from liftworks import cli, disk_full
from liftworks.errors import InputError

FULL = Path("/dev/full")

pytestmark = pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")


def text():
    FULL.write_text("menus")


def parquet():
    with FULL.open("wb", buffering=0) as file:
        pd.DataFrame({"basket": [1]}).to_parquet(file)


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("PRAGMA max_page_count=1; CREATE TABLE runs (id);")


def taken_for_bad_input():
    try:
        database()
    except sqlite3.DatabaseError:
        raise InputError("Restore it from a backup.") from None


def ending_of(work, monkeypatch):
    monkeypatch.setattr(cli, "app", work)
    return command()


@pytest.mark.parametrize("work", [text, parquet, database, taken_for_bad_input])
def test_it_ends_in_one_line(work, monkeypatch):
    ended = ending_of(work, monkeypatch)
    (line,) = ended.err.splitlines()
    assert ended.code == 1
    assert line.startswith("Error: The disk")
    assert line.endswith("Make room, and run the command again.")


@pytest.mark.parametrize(
    ("error", "code", "said"), [(ChildProcessError, 1, "is full"), (InputError, 2, "its own words")]
)
def test_a_disk_without_room_explains_a_dead_server_but_not_bad_input(error, code, said, monkeypatch):
    def fail():
        raise error("its own words")

    monkeypatch.setattr(disk_full, "NEARLY_FULL", 2**80)
    ended = ending_of(fail, monkeypatch)
    assert ended.code == code
    assert said in ended.err


def test_another_fault_keeps_its_traceback(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        ending_of(lambda: 1 / 0, monkeypatch)
