"""Keeps each run's files with an MLflow run of its own, where no later run replaces them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from prefect import runtime

from liftworks import environment, saved_results
from liftworks.tasks import reporting

if TYPE_CHECKING:
    from liftworks.registry.tracking import Run

EXPERIMENT = "results"
MAX_BYTES = 1_000_000_000  # of one file

Save = Callable[[Sequence[Path]], str]  # stores files, and returns links to them for an artifact


def check_store() -> None:
    """Before the work, so that none is done whose results cannot be kept."""
    from liftworks.registry.store import writable_experiment

    writable_experiment(EXPERIMENT)


@contextmanager
def saving(title: str, out: Path, simulated: bool, *, personal: bool = False, **tags: object) -> Iterator[Save]:
    """A block that writes to `out`, and keeps what it wrote.

    `personal` files name people, and a team's MLflow has more readers than a folder. They go there only from the UI,
    which has no other way to hand them over.
    """
    with output_lock(out):
        if personal and not reporting.is_deployment_run():
            yield _note
            return
        from liftworks.registry.tracking import start_run

        tags |= {"simulated": simulated, "out": out, "prefect.flow_run": runtime.flow_run.id}
        with start_run(EXPERIMENT, reporting.labelled(title, simulated), tags=tags) as run:
            yield lambda files: store(run, files)


def output_lock(out: Path) -> FileLock:
    """Or a run could store the files that another has just put in the place of its own."""
    return FileLock(environment.create_home("locks") / hashlib.sha256(bytes(out.resolve())).hexdigest()[:16])


def store(run: "Run", files: Sequence[Path]) -> str:
    _note(files)
    stored = [file for file in files if file.stat().st_size <= MAX_BYTES]
    for file in stored:
        run.log_file(file)
    left = [f"{file} is over {MAX_BYTES / 1e9:g} GB, so MLflow has no copy." for file in files if file not in stored]
    return "\n\n".join(filter(None, [links(run.id, [file.name for file in stored]), reporting.paragraphs(left)]))


def links(run_id: str, names: Sequence[str]) -> str:
    from liftworks.registry.tracking import file_url, run_url

    if (page := run_url(run_id, later=True)) is None:
        return reporting.text(f"The files are kept with the MLflow run {run_id}.")
    each = (
        reporting.link(f"{'Open' if name.endswith('.html') else 'Download'} {name}", file_url(run_id, name))
        for name in names
    )
    return " · ".join([*each, reporting.link("See them in MLflow", page)])


def _note(files: Sequence[Path]) -> str:
    for file in files:
        saved_results.note(file, str(file))
    return ""
