"""Runs the benchmarks behind docs/results.md, one after another. Leave the machine otherwise idle.

    python -m benchmarks                      all that need nothing from outside the project
    python -m benchmarks --data DATA --judge market.py --spu SPU/bin/python --openmined OPENMINED/bin/python
    python -m benchmarks psi audiences        only these

Each benchmark also runs by itself, with options of its own: `python -m benchmarks.NAME --help`.
"""

import argparse
import platform
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

# A module and its arguments. A run is skipped when an option that it names in braces was not given.
RUNS = [
    "markets",
    "forecasts",
    "judge {judge}",
    "responses {data}",
    "networks",
    "networks --offers {data}/coupons {data}/coupons_later.parquet",
    "searches",
    "scale",
    "scale --judge {judge}",
    "scale --judge {judge} --release {release}",
    "trials errors",
    "trial_designs",
    "closed_loop",
    "closed_loop --objective gmv",
    "trials size",
    "trials size --release {release}",
    "psi",
    "psi --runs kkrt:1000000:1000000 --spu {spu}",
    "psi --runs ecdh:100000:100000 --openmined {openmined}",
    "audiences 1000000x1000000 10000000x10000000 10000000x100000 100000x10000000",
    "audiences 10000000x10000000 100000000x100000000",
    "audiences 10000000x100000 --again",
    "encryption seal",
    "encryption paillier",
    "feddnn census {data}/census",
    "feddnn clicks {data}/avazu --seeds 3",
    "feddnn attack {data}/census",
    "feddnn market --seeds 3",
    "feddnn trade-off {data}/census --encryption none",
    "feddnn scale {data}/census",
    "feddnn scale {data}/census --rows 200000 --release {release}",
    "conversions rates",
    "conversions errors",
    "conversions dropping",
    "conversions cost",
    "online",
    "faults",
    "fuzzing programs messages contracts",
]
NAMES = list(dict.fromkeys(run.split()[0] for run in RUNS))


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    return (
        f"{psutil.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--judge", type=Path, help="an outside simulator's market.py")
    parser.add_argument("--release", type=Path, help="a checkout of the release")
    parser.add_argument("--spu", type=Path, metavar="PYTHON", help="of an environment with spu")
    parser.add_argument("--openmined", type=Path, metavar="PYTHON", help="of an environment with openmined.psi")
    parser.add_argument("--list", action="store_true", help="show what would run")
    options = vars(parser.parse_args())
    if unknown := set(options["names"]) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()!r}. Choose from {', '.join(NAMES)}.")
    if absent := [path for path in options.values() if isinstance(path, Path) and not path.exists()]:
        parser.error(f"{absent[0]} does not exist.")

    print(hardware())
    failed = []
    for run in (run for run in RUNS if run.split()[0] in (options["names"] or NAMES)):
        if lacking := [name for name in re.findall(r"{(\w+)}", run) if options[name] is None]:
            print(f"\nSkipped, for lack of --{lacking[0]}: benchmarks.{run}", flush=True)
            continue
        arguments = [word.format(**options) for word in f"-m benchmarks.{run}".split()]
        print(f"\n$ python {shlex.join(arguments)}", flush=True)
        if not options["list"]:
            started = time.monotonic()
            if subprocess.run([sys.executable, *arguments]).returncode:
                failed.append(run)
            print(f"({time.monotonic() - started:,.0f} s)", flush=True)
    if failed:
        sys.exit(f"\nFailed: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
