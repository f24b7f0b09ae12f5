"""Where a flow reads and writes."""

from itertools import count
from pathlib import Path

from liftworks import environment
from liftworks.errors import InputError
from liftworks.tasks.reporting import is_deployment_run

SAMPLE_FOLDER = "simulated-sample"


def output_path(out: str) -> Path:
    if not out.strip():
        raise InputError("--out is empty. Say where the results go.")
    # An ordinary worker runs a deployment in a temporary folder, which would take the results with it.
    base = environment.home() / "results" if is_deployment_run() else Path.cwd()
    return base / Path(out).expanduser()


def output_folder(out: str, sample: bool) -> Path:
    """A run on the simulated sample keeps out of the way of real results."""
    return output_path(out) / (SAMPLE_FOLDER * sample)


def output_file(out: str, sample: bool) -> Path:
    file = output_path(out)
    return file.parent / (SAMPLE_FOLDER * sample) / file.name


def input_path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


def next_free_folder(folder: Path) -> Path:
    """The folder, or if that exists the first of its numbered successors that does not."""
    names = (folder.with_name(f"{folder.name}-{number}") if number > 1 else folder for number in count(1))
    return next(name for name in names if not name.exists())
