"""A match from files to filters, between local parties over TLS: seconds, memory, and the estimate against the actual.

    python -m benchmarks.audiences 10000000x10000000 100000000x100000000 --lists /tmp/lists
    python -m benchmarks.audiences 10000000x100000 --again --against ../earlier-checkout

A size is the publisher's ids by the advertiser's. The ids are made-up e-mail addresses, and half of the shorter list is
on the longer. `seconds` is the report's, and `ratio` is those over the first row's. `CPU seconds` are those of all the
parties, start-up included. A party's memory is the peak of its job's process, plus the most that its other processes
were seen to use together.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.common import scratch_home, show
from liftworks import environment
from liftworks.files import staged
from liftworks.jobs.audiences import checked
from liftworks.jobs.runtime.local import home_of, local_parties
from liftworks.privacy.roles import ADVERTISER, PUBLISHER

ROWS_AT_ONCE = 100_000
FIRST_USER = 100_000_000  # so that the addresses of every size are equally long

Row = dict[str, object]


def written_list(folder: Path, first: int, count: int) -> Path:
    path, first = folder / f"{first}+{count}.csv", FIRST_USER + first
    if not path.exists():
        with staged(folder) as scratch, (scratch / path.name).open("wb") as file:
            file.write(b"email\n")
            for start in range(first, first + count, ROWS_AT_ONCE):
                numbers = pa.array(np.arange(start, min(start + ROWS_AT_ONCE, first + count))).cast(pa.string())
                rows = pa.table({"email": pc.binary_join_element_wise("user.", numbers, "@example.com", "")})
                pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    return path


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


@contextmanager
def other_memory(servers: Mapping[str, int]) -> Iterator[Counter[str]]:
    """For each role, the most bytes in the process that holds its TLS connections and in its job's workers."""
    holders = {PUBLISHER: psutil.Process()} | {role: psutil.Process(pid) for role, pid in servers.items()}
    peaks, ended = Counter[str](), threading.Event()

    def watch() -> None:
        while not ended.wait(0.5):
            for role, holder in holders.items():
                with suppress(psutil.Error):  # a process has just ended
                    jobs = [child for child in holder.children() if child.pid not in servers.values()]
                    others = [holder, *(worker for job in jobs for worker in job.children(recursive=True))]
                    peaks[role] = max(peaks[role], sum(each.memory_info().rss for each in others))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        ended.set()


def measure(lists: Path, users: int, wanted: int, shared: int, settings: Mapping[str, str]) -> Row:
    files = {
        PUBLISHER: {"users": written_list(lists, 0, users)},
        ADVERTISER: {"wanted": written_list(lists, users - shared, wanted)},
    }
    plan, _ = checked({"users": "users", "targeting": "wanted", "min_size": 0, **settings})
    before = cpu_seconds()
    with (
        local_parties(plan, files) as parties,
        other_memory({role: server.process.pid for role, server in parties.servers.items()}) as others,
    ):
        sides = parties.run(plan, out=environment.home() / "audience")
    report = sides[PUBLISHER].result
    if report["matched_targeting"] != shared:
        raise SystemExit(f"The match found {report['matched_targeting']:,} ids, and {shared:,} are shared.")
    return {
        "protocol": report["protocol"],
        "seconds": report["seconds"],
        "CPU seconds": round(cpu_seconds() - before, 1),
        "matching": report["matching_seconds"],
        "estimated": report["estimated_matching_seconds"],
        "MB sent": round(report["bytes"] / 1e6, 1),
        "MB estimated": round(report["estimated_bytes"] / 1e6, 1),
    } | {f"{role} GB": round((side.peak_memory + others[role]) / 1e9, 2) for role, side in sides.items()}


def measure_checkout(checkout: Path, size: str, lists: Path, settings: Mapping[str, str]) -> Row:
    """This benchmark, run on another version of the package."""
    flags = [f"--{name}={value}" for name, value in settings.items()]
    command = [sys.executable, "-m", "benchmarks.audiences", size, f"--lists={lists}", *flags, "--json"]
    other = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    return json.loads(subprocess.run(command, env=other, stdout=subprocess.PIPE, check=True).stdout)[size]


def forget(*roles: str) -> None:
    for role in roles:
        shutil.rmtree(home_of(role) / "reuse", ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=["1000000x1000000"])
    parser.add_argument("--protocol", choices=["auto", "ecdh", "kkrt", "matcher"], default="auto")
    parser.add_argument("--ids", choices=["auto", "raw", "google", "meta", "uid2"], default="auto")
    parser.add_argument("--lists", type=Path, help="a folder in which the lists are kept for the next run")
    parser.add_argument("--again", action="store_true", help="match further lists against the same users")
    parser.add_argument("--against", type=Path, help="a checkout of another version, to run first")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "src" / "liftworks").is_dir():
        parser.error(f"{arguments.against} is no checkout of liftworks")
    settings, rows = {"protocol": arguments.protocol, "ids": arguments.ids}, {}
    with scratch_home() as folder:
        lists = (arguments.lists or folder).resolve()
        for size in arguments.sizes:
            users, wanted = map(int, size.split("x"))
            shared = min(users, wanted) // 2
            if arguments.against:
                rows[f"{size}, other checkout"] = measure_checkout(arguments.against, size, lists, settings)
            rows[size] = measure(lists, users, wanted, shared, settings)
            if arguments.again:
                rows[f"{size}, a new list"] = measure(lists, users, wanted, shared * 9 // 10, settings)
                forget(ADVERTISER)
                rows[f"{size}, a new advertiser"] = measure(lists, users, wanted, shared * 8 // 10, settings)
            forget(PUBLISHER, ADVERTISER)
    if arguments.json:
        print(json.dumps(rows))
    else:
        first = next(iter(rows.values()))["seconds"]
        show({name: row | {"ratio": row["seconds"] / first} for name, row in rows.items()})


if __name__ == "__main__":
    main()
