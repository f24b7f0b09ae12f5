"""Feeds mutated programs, messages and contracts to their readers, and exits 1 on a crash or a hang.

    python -m benchmarks.fuzzing programs messages contracts --seconds 60 --seed 0

A reader must return or raise its own error, within ten CPU seconds. Inputs that it accepts, or refuses in new words,
join the corpus, so mutations build on each other. `--seconds` are CPU seconds for each reader.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from liftworks.errors import InputError, PeerError
from liftworks.jobs.contracts import load
from liftworks.jobs.contracts.descriptions import explanation
from liftworks.jobs.language import ProgramError, compile_program, explain
from liftworks.privacy.messages import Message
from liftworks.transport.encoding import decode, encode

ROOT = Path(__file__).parents[1]
HANG_SECONDS = 10  # the largest program that is allowed takes a few
LONGEST, CORPUS = 250_000, 2000

WORDS = (
    "( ) [ ] { } , . = - * : ; # \\ ' \" ''' f' b' \\N{ \\ud800 1e999 0x 1_0 99999999999999999 0 -1 2.5 True None null "
    "lambda if else for in not await yield import match train predict serve limits matcher .table .select .drop .hash "
    '.bucket model= pair= bottom= time= news acme wanted profiles "age" é \u202e'
)
PIECES = [*(word.encode() for word in WORDS.split()), b"\n", b"\t", b" ", b"\0", b"\xff\xff\xff\xff", b"\x7f", b"|V9"]


def programs() -> tuple[list[bytes], Callable[[bytes], object], type[Exception]]:
    seeds = [file.read_bytes() for file in sorted((ROOT / "examples").glob("*.job"))]
    seeds.append(seeds[-1].replace(b"\ntrain(", b"\nm = train(") + b"predict(impressions, profiles, model=m)\n")
    return seeds, lambda data: explain(compile_program(data.decode(errors="ignore"))), ProgramError


def messages() -> tuple[list[bytes], Callable[[bytes], object], type[Exception]]:
    values = [True, -2, 2**70, 0.5, "é", b"\0", np.eye(2), np.zeros((0, 3), "u2"), np.ones(2, bool), np.zeros(1, "S16")]
    seeds = [Message("k", {"v": value}) for value in values] + [
        Message("all", dict(zip("abcdefghij", values, strict=True)))
    ]
    return [bytes(encode(seed)) for seed in seeds], decode, PeerError


def contracts() -> tuple[list[bytes], Callable[[bytes], object], type[Exception]]:
    def read(data: bytes) -> str:
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            return explanation(load(Path(file.name)))

    return [(ROOT / "tests/contracts/stored/contract_1.json").read_bytes()], read, InputError


READERS = {reader.__name__: reader for reader in (programs, messages, contracts)}


def mutated(corpus: list[bytes], chance: random.Random) -> bytes:
    data, other = chance.choice(corpus), chance.choice(corpus)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at, start = chance.randint(0, len(data)), chance.randint(0, len(other))
        borrowed = other[start : start + chance.choice([2, 8, 40])]
        piece = chance.choice([b"", chance.randbytes(1), chance.choice(PIECES), chance.choice(PIECES), borrowed])
        repeats = chance.choice([10, 300, 20_000]) if chance.random() < 0.01 else 1  # for depth and size
        data = data[:at] + piece * repeats + data[at + chance.choice([0, 0, 1, 1, 4, 20]) :]
    return data[:LONGEST]


def hang(*_: object) -> None:
    raise KeyboardInterrupt(f"no answer in {HANG_SECONDS} s of CPU")  # which no reader catches


def fuzz(name: str, seconds: float, seed: int) -> bool:
    (corpus, read, refusal), chance = READERS[name](), random.Random(seed)
    read(corpus[0])  # imports, which are no hang
    endings, slowest, deadline = Counter(), 0.0, time.process_time() + seconds
    while (began := time.process_time()) < deadline:
        data = mutated(corpus, chance)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            read(data)
            ending = "accepted"
        except refusal as error:
            ending = re.sub(r"'.*?'|/\S+|\S*\d\S*|\w+(?= is not)", "", str(error))[:50]
        except BaseException as error:
            print(f"{name}: {error!r} on input {endings.total() + 1:,} of seed {seed}: {data[:2000]!r}")
            return False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        slowest = max(slowest, time.process_time() - began)
        if len(corpus) < CORPUS and len(data) < 4000 and (ending == "accepted" or ending not in endings):
            corpus.append(data)
        endings[ending] += 1
    print(
        f"{name}: {endings.total():,} inputs, {endings['accepted']:,} accepted, {len(endings) - 1:,} sorts of refusal, "
        f"no crash or hang. The slowest took {slowest:.3f} s."
    )
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("readers", nargs="+", choices=READERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, hang)
    passed = [fuzz(name, arguments.seconds, arguments.seed) for name in arguments.readers]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
