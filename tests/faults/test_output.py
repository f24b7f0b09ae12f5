import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults.injection import at_every_write

from liftworks.files import staged
from liftworks.scratch import WEEK

NAMES = ("audience.json", "audience.key", "filters.safetensors")


def write(folder, text, names=NAMES):
    with staged(folder) as scratch:
        for name in names:
            (scratch / name).write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_at_any_write_leaves_the_earlier_files_and_the_next_run_tidies_up(tmp_path, fault):
    write(tmp_path, "old")
    for _ in at_every_write(fault, lambda: write(tmp_path, "new")):
        assert contents(tmp_path) == dict.fromkeys(NAMES, "old")
        write(tmp_path, "old")
        assert len(list(tmp_path.iterdir())) == len(NAMES)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")


def test_a_kill_of_the_whole_group_between_two_moves_does_not_mix_two_runs(tmp_path):
    names = [f"{number:03}" for number in range(300)]
    for name in names:
        (tmp_path / name).write_text("old")
    code = f"""
import pathlib, time
from liftworks.files import staged
with staged(pathlib.Path()) as scratch:
    for name in {names}:
        (scratch / name).write_text("new")
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, start_new_session=True) as writer:
        while (tmp_path / names[0]).read_text() == "old":
            assert writer.poll() is None
        os.killpg(writer.pid, signal.SIGKILL)
    write(tmp_path, "new", ["other", "files"])  # which waits its turn
    assert set(contents(tmp_path).values()) == {"new"}


def test_runs_at_once_neither_sweep_nor_mix_each_others_files(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: write(tmp_path, str(number)), range(12)))
    assert len(set(contents(tmp_path).values())) == 1
    assert len(list(tmp_path.iterdir())) == len(NAMES)


def test_another_machines_scratch_folder_stays_until_it_is_old(tmp_path):
    (theirs := tmp_path / ".staged-00000000-0badcafe").mkdir()
    write(tmp_path, "first")
    assert theirs.exists()
    os.utime(theirs, (0, time.time() - WEEK - 60))
    write(tmp_path, "second")
    assert not theirs.exists()
