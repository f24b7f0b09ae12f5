"""Kills real commands, and fills the disk under them, at each stage of their work. The data is simulated.

    python -m benchmarks.faults [recommend] [evaluate] [match] [ctr]

The home, the output and the temporary folder are on a small tmpfs. Mounting it takes Linux, and root or `unshare -rm`.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from liftworks.experiments.ab.simulated import write_trial
from liftworks.experiments.ads import AdMarket
from liftworks.experiments.market import Market
from liftworks.registry import store, versions

SIZE = "200m"

# A stage begins when a new path matches.
STAGES = {
    "making the home": "home/prefect/draft/prefect.db",
    "starting": "home/storage/runs/*",
    "between parties": "home/scratch/*/publisher/record.jsonl",
    "training": "home/mlflow/running/[!.]*",
    "at a checkpoint": "home/checkpoints/*/*.safetensors",
    "registering": "home/mlflow/artifacts/*/artifacts/model-*",
    "writing results": "out/*/.staged-*/*",
}
LITTER = ["out/*/.staged-*", "home/storage/runs/*", "home/scratch/*", "home/running/*", "home/*/draft"]


class Job(NamedTuple):
    arguments: Callable[[Path, int], list[object]]  # given a folder for its input, and a seed
    stages: list[str]


def recommend(folder: Path, seed: int) -> list[object]:
    Market(shops=3, weeks=4, visits_per_week=60, seed=seed).write(folder / "market")
    return ["campaigns", "recommend", folder / "market", "--out", "out/menus"]


def evaluate(folder: Path, seed: int) -> list[object]:
    data, assignment = write_trial(folder)
    return ["ab", "evaluate", data, "--assignment", assignment, "--out", "out/trial"]


def match(folder: Path, seed: int) -> list[object]:
    files = AdMarket(users=2000, days=2, daily_impressions=80, seed=seed).write(folder)
    lists = "--publisher", files.publisher_ids, "--targeting", files.targeting
    return ["audience", "match", *lists, "--min-size", 10, "--out", "out/audience"]


def ctr(folder: Path, seed: int) -> list[object]:
    files = AdMarket(users=200, days=5, daily_impressions=80, base_rate=0.2, seed=seed).write(folder)
    tables = "--publisher", files.publisher, "--advertiser", files.advertiser
    return ["ctr", "train", *tables, "--model", "clicks", "--encryption", "none", "--epochs", 2]


JOBS = {
    "recommend": Job(recommend, ["training", "registering", "writing results"]),
    "evaluate": Job(evaluate, ["starting", "writing results"]),
    "match": Job(match, ["between parties", "writing results", "registering"]),
    "ctr": Job(ctr, ["at a checkpoint", "registering"]),
}


class Disk:
    """The commands' working directory."""

    def __init__(self, root: Path) -> None:
        self.root, self.failures = root, 0
        (root / "tmp").mkdir()
        os.environ.update(LIFTWORKS_HOME=f"{root}/home", PREFECT_HOME=f"{root}/home/prefect")

    def start(self, arguments: list[object]) -> subprocess.Popen[str]:
        command, env = [sys.executable, "-m", "liftworks", *map(str, arguments)], {"TMPDIR": f"{self.root}/tmp"}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.root, env=os.environ | env, **pipes)

    def succeed(self, title: str, *commands: list[object]) -> None:
        processes = [self.start(arguments) for arguments in commands]
        errors = [process.communicate()[1] for process in processes]
        faults = [said for process, said in zip(processes, errors, strict=True) if process.returncode]
        faults += [f"{path} is left" for pattern in LITTER for path in self.root.glob(pattern)]
        self.tell(title, "exit 0", faults + self.still_running())

    def strike(self, title: str, arguments: list[object], stage: str, *, kill: bool) -> None:
        results, registered = self.results(), self.registered()
        earlier, process = self.matches(STAGES[stage]), self.start(arguments)
        while process.poll() is None and not self.matches(STAGES[stage]) - earlier:
            time.sleep(0.004)
        if process.poll() is not None:
            self.tell(title, "missed", [f"It ended first: {process.communicate()[1]}"])
            return
        (command := psutil.Process(process.pid)).suspend()
        family = command.children(recursive=True)
        if kill:
            command.kill()
            said = process.communicate()[1]
        else:
            with self.filled():
                command.resume()
                said = process.communicate()[1]
        faults = [f"process {each.pid} lives on" for each in outliving(family)]
        if not kill and process.returncode and not (process.returncode == 1 and is_one_clear_line(said)):
            faults.append(f"It said: {said}")
        faults += self.mixed(results) + [f"{each} is lost" for each in registered.keys() - self.registered().keys()]
        faults += [f"{each} is broken" for each, whole in self.registered().items() if not whole]
        self.tell(title, "killed" if kill else f"exit {process.returncode}", faults + self.corrupt())

    def matches(self, pattern: str) -> set[tuple[Path, int]]:
        with suppress(OSError):  # a folder went as it was listed
            return {(path, path.stat().st_ino) for path in self.root.glob(pattern)}
        return set()

    @contextmanager
    def filled(self) -> Iterator[None]:
        with tempfile.TemporaryFile(dir=self.root, buffering=0) as ballast:
            with suppress(OSError):
                while True:
                    ballast.write(bytes(2**20))
            yield

    def results(self) -> dict[Path, tuple[int, bytes]]:
        files = (file for file in self.root.glob("out/*/*") if file.is_file())
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}

    def mixed(self, earlier: dict[Path, tuple[int, bytes]]) -> list[str]:
        """Each folder must hold its earlier files, or new ones in place of them all."""
        now = self.results()
        kept = {file.parent for file in earlier if now.get(file) == earlier[file]}
        changed = {file.parent for file in earlier if now.get(file) != earlier[file]}
        lost = [f"{file} is lost" for file in earlier if not now.get(file, (0, b""))[1]]
        return lost + [f"{folder} holds files of two runs" for folder in kept & changed]

    def registered(self) -> dict[str, bool]:
        """Every version and champion, and whether it loads."""
        import mlflow.pyfunc

        if not (self.root / "home/mlflow/mlflow.db").exists():
            return {}
        found = {}
        for each in store.client().search_model_versions():
            found[name := f"{each.name} version {each.version}"] = False
            with suppress(Exception):
                found[name] = bool(mlflow.pyfunc.load_model(each.source, suppress_warnings=True))
            if versions.champion_if_any(each.name):
                found[f"the champion of {each.name}"] = True
        return found

    def corrupt(self) -> list[str]:
        databases = self.root.glob("home/*/*.db")
        return [f"{each} is corrupt" for each in databases if query(each, "PRAGMA integrity_check") != "ok"]

    def still_running(self) -> list[str]:
        counts = {
            "home/prefect/prefect.db": "SELECT count(*) FROM flow_run WHERE state_type = 'RUNNING'",
            "home/mlflow/mlflow.db": "SELECT count(*) FROM runs WHERE status = 'RUNNING'",
        }
        return [f"{file} has runs under way" for file, count in counts.items() if query(self.root / file, count)]

    def tell(self, title: str, ending: str, faults: list[str]) -> None:
        self.failures += bool(faults)
        print(f"{title:<48} {ending:<8} {'FAILED' if faults else 'whole'}", *faults, sep="\n    ", flush=True)


def is_one_clear_line(said: str) -> bool:
    progress, _, last = said.strip().rpartition("\n")
    return last.startswith("Error: The disk") and not any(word in progress for word in ("Error", "ERROR", "Traceback"))


def query(database: Path, text: str) -> object:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(text).fetchone()[0]


def outliving(family: list[psutil.Process]) -> list[psutil.Process]:
    def lives(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + 30
    while (alive := list(filter(lives, family))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return alive


@contextmanager
def small_disk(folder: Path) -> Iterator[Disk]:
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs", folder]).returncode:
        sys.exit("Cannot mount a tmpfs. Run this as root, or under `unshare -rm`.")
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB")
    names = parser.parse_args().jobs
    if unknown := set(names) - JOBS.keys():
        parser.error(f"there is no job {unknown.pop()!r}")
    with (
        tempfile.TemporaryDirectory(prefix="liftworks-benchmark-") as scratch,
        small_disk(Path(scratch, "disk")) as disk,
    ):
        seeds = iter(range(1000))

        def new(name: str) -> list[object]:
            """On new data, since a model that is already registered would spare the command its training."""
            (folder := Path(scratch, f"input-{(seed := next(seeds))}")).mkdir()
            return JOBS[name].arguments(folder, seed)

        for name in names:
            first = new(name)
            if name == names[0]:
                disk.strike(f"{name}: a kill, making the home", first, "making the home", kill=True)
                disk.strike(f"{name}: a full disk, making the home", first, "making the home", kill=False)
                disk.succeed(f"{name}: twice at once on the new home", first, first)
            else:
                disk.succeed(f"{name}: a first run", first)
            for stage in JOBS[name].stages:
                disk.strike(f"{name}: a kill, {stage}", new(name), stage, kill=True)
                disk.strike(f"{name}: a full disk, {stage}", last := new(name), stage, kill=False)
            disk.succeed(f"{name}: again", last)
    sys.exit(bool(disk.failures))


if __name__ == "__main__":
    main()
