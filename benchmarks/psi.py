"""Private matching from files to filters, on simulated lists that share half of the shorter one.

    python -m benchmarks.psi --spu SPU/bin/python --openmined OPENMINED/bin/python
    python -m benchmarks.psi --runs kkrt:1000000:1000000 kkrt:10000000:10000000 kkrt:100000:10000000

Each party is a process, and they talk through pipes, without TLS. The peers pin old libraries, so each needs an
environment of its own: `pip install spu==0.9.5`, and `pip install openmined.psi==2.0.6`. They start from the same
files, so the ratio to a peer counts our reading and matching, and not our filters. No figure includes imports.
"""

import argparse
import itertools
import json
import multiprocessing
import resource
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from benchmarks.common import show
from liftworks.privacy.messages import Message
from liftworks.privacy.psi import PROTOCOLS, IdSet, estimate, matcher
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER, play
from liftworks.privacy.screening import Audience
from liftworks.tables.ids import PROFILES, Profile, read_ids

PEERS = Path(__file__).with_name("psi_peers.py")


@dataclass
class QueueLink:
    outgoing: Any
    incoming: Any
    sent: int = 0

    def send(self, message: Message) -> None:
        self.sent += sum(getattr(value, "nbytes", 0) for value in message.fields.values())
        self.sent += sum(len(value) for value in message.fields.values() if isinstance(value, bytes))
        self.outgoing.put(message)

    def receive(self) -> Message:
        return self.incoming.get(timeout=600)


def write_list(path: Path, numbers: range, profile: Profile) -> Path:
    spelling = "user{:010d}\n" if profile in ("auto", "raw") else "First.Last{}+shop@Gmail.com\n"
    with path.open("w") as file:
        file.write("id\n")
        file.writelines(map(spelling.format, numbers))
    return path


def party(name: str, protocol: str, lists: list[Path], runs: int, profile: Profile, links: dict, start: Any) -> dict:
    """Read, match `runs` times and, as the publisher, write the filters. Returns when each stage ended."""
    start.wait()
    stages = [(time.monotonic(), time.process_time())]

    def stage_ends() -> None:
        stages.append((time.monotonic(), time.process_time()))

    sets = [IdSet(read_ids(path, profile), path.parent) for path in lists]
    stage_ends()
    if name == PUBLISHER:
        matched = [play(PROTOCOLS[protocol].publisher(sets[0]), links) for _ in range(runs)]
    else:
        roles = map(PROTOCOLS[protocol].advertiser, sets) if sets else (matcher.matcher() for _ in range(runs))
        for role in roles:
            play(role, links)
        matched = []
    stage_ends()
    if matched:
        blocked = matched[1] if runs > 1 else None
        Audience.build(matched[0], blocked, kind="id", profile=profile).save(lists[0].parent / "audience")
    stage_ends()
    return {
        "stages": stages,
        "matched": [len(each) for each in matched],
        "sent": sum(link.sent for link in links.values()),
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


def report(results: Any, *arguments: Any) -> None:
    results.put(party(*arguments))


def ours(protocol: str, publisher: Path, advertiser: list[Path], profile: Profile) -> tuple[dict, list[int]]:
    context = multiprocessing.get_context("spawn")
    lists = {PUBLISHER: [publisher], ADVERTISER: advertiser} | ({MATCHER: []} if protocol == "matcher" else {})
    queues = {pair: context.Queue() for pair in itertools.permutations(lists, 2)}
    start, results = context.Barrier(len(lists)), context.Queue()
    processes = []
    for name, paths in lists.items():
        links = {peer: QueueLink(queues[name, peer], queues[peer, name]) for peer in lists if peer != name}
        arguments = results, name, protocol, paths, len(advertiser), profile, links, start
        processes.append(context.Process(target=report, args=arguments, daemon=True))
        processes[-1].start()
    while running := [process.sentinel for process in processes if process.is_alive()]:
        wait(running, timeout=1)
        if any(process.exitcode for process in processes):
            sys.exit(f"A party of {protocol} failed.")
    costs = [results.get(timeout=10) for _ in processes]
    ends = [max(cost["stages"][stage][0] for cost in costs) for stage in range(4)]
    cpu = [sum(cost["stages"][stage][1] for cost in costs) for stage in range(4)]
    row = {f"CPU {stage}": cpu[at + 1] - cpu[at] for at, stage in enumerate(["reading", "matching", "filters"])}
    row |= {"seconds": ends[3] - ends[0], "matching": ends[2] - ends[1]}
    row |= {"MB sent": sum(cost["sent"] for cost in costs) / 1e6, "peak GB": max(cost["peak"] for cost in costs) / 1e9}
    return row, [count for cost in costs for count in cost["matched"]]


def peer_cost(python: Path, folder: Path, *arguments: object) -> dict[str, float]:
    done = subprocess.run([python, PEERS, *map(str, arguments)], capture_output=True, text=True, cwd=folder)
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{done.stderr[-2000:]}")
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"cpu"')))


def spu(python: Path, publisher: Path, advertiser: Path) -> dict[str, float]:
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        parties = enumerate([publisher, advertiser])
        first, second = pool.map(lambda each: peer_cost(python, publisher.parent, "spu", *each, *ports), parties)
    return first | {"cpu": first["cpu"] + second["cpu"]}


def measure(protocol: str, own: int, other: int, folder: Path, options: argparse.Namespace) -> dict[str, float]:
    shared = min(own, other) // 2
    publisher = write_list(folder / "publisher.csv", range(own), options.ids)
    numbers = [range(own - shared, own - shared + other), range(shared - other, shared)]
    lists = [write_list(folder / f"list{at}.csv", numbers[at], options.ids) for at in range(options.lists)]
    row, matched = ours(protocol, publisher, lists, options.ids)
    row["estimated"] = len(lists) * estimate(own, other, megabits=10_000)[protocol].seconds
    peer = None
    if protocol == "kkrt" and options.spu:
        peer = spu(options.spu.absolute(), publisher, lists[0])
    elif protocol == "ecdh" and options.openmined:
        peer = peer_cost(options.openmined.absolute(), folder, "openmined", publisher, lists[0])
    if peer:
        matched.append(int(peer["matched"]))
        row |= {"peer's CPU": peer["cpu"], "ratio": (row["CPU reading"] + row["CPU matching"]) / peer["cpu"]}
    if set(matched) != {shared}:
        sys.exit(f"{protocol} matched {matched} ids, and the lists share {shared}.")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = ["kkrt:1000000:1000000", "matcher:1000000:1000000", "ecdh:100000:100000"]
    parser.add_argument("--runs", nargs="+", default=usual, metavar="PROTOCOL:PUBLISHER_IDS:ADVERTISER_IDS")
    parser.add_argument("--ids", choices=PROFILES, default="auto", help="under a platform's, the lists hold addresses")
    parser.add_argument("--lists", type=int, choices=[1, 2], default=1, help="how many the advertiser brings")
    parser.add_argument("--spu", type=Path, metavar="PYTHON")
    parser.add_argument("--openmined", type=Path, metavar="PYTHON")
    options = parser.parse_args()
    if options.lists > 1 and (options.spu or options.openmined):
        parser.error("The peers match one list.")
    rows = {}
    for run in options.runs:
        print(f"Running {run}", file=sys.stderr)
        protocol, own, other = run.split(":")
        with tempfile.TemporaryDirectory(prefix="liftworks-benchmark-") as folder:
            costs = measure(protocol, int(own), int(other), Path(folder), options)
        rows[run] = {name: round(value, 2) for name, value in costs.items()}
    show(rows)


if __name__ == "__main__":
    main()
