"""A match from files to filters, between local parties over TLS: seconds, memory, and the estimate against the actual.

    python -m benchmarks.audiences 1000000x1000000 10000000x10000000 10000000x100000

A size is the publisher's ids by the advertiser's. The ids are made-up e-mail addresses, and half of the shorter list is
on the longer. `seconds` is the report's, and `CPU seconds` are those of all the parties, start-up included. A party's
memory is the peak of its job's process, plus the most that the process which holds its TLS connections was seen to use.
"""

import argparse
import resource
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.common import scratch_home, show
from liftworks.jobs.match.plan import Match
from liftworks.jobs.runtime.local import local_parties
from liftworks.jobs.runtime.supervision import Listener
from liftworks.privacy.roles import ADVERTISER, PUBLISHER


def write_list(path: Path, first: int, count: int) -> Path:
    with path.open("w") as file:
        file.write("email\n")
        file.writelines(f"person.{number}@example.com\n" for number in range(first, first + count))
    return path


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(folder: Path, users: int, wanted: int, protocol: str, ids: str) -> dict[str, object]:
    shared = min(users, wanted) // 2
    files = {
        PUBLISHER: {"users": write_list(folder / "users.csv", 0, users)},
        ADVERTISER: {"wanted": write_list(folder / "wanted.csv", users - shared, wanted)},
    }
    plan = Match(users="users", targeting="wanted", protocol=protocol, ids=ids, min_size=0)
    before, holding = cpu_seconds(), Counter()
    with local_parties(plan, files) as parties:
        holders = {role: psutil.Process(server.process.pid) for role, server in parties.servers.items()}

        def look(*_: object) -> None:
            for role, process in {PUBLISHER: psutil.Process(), **holders}.items():
                holding[role] = max(holding[role], process.memory_info().rss)

        sides = parties.run(plan, out=folder / "audience", listener=Listener(progress=look))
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
    } | {f"{role} GB": round((side.peak_memory + holding[role]) / 1e9, 2) for role, side in sides.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=["1000000x1000000"])
    parser.add_argument("--protocol", choices=["auto", "ecdh", "kkrt", "matcher"], default="auto")
    parser.add_argument("--ids", choices=["auto", "raw", "google", "meta", "uid2"], default="auto")
    arguments = parser.parse_args()
    with scratch_home() as folder:
        sizes = {size: map(int, size.split("x")) for size in arguments.sizes}
        show({size: measure(folder, *counts, arguments.protocol, arguments.ids) for size, counts in sizes.items()})


if __name__ == "__main__":
    main()
