"""Runs in MLflow."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from liftworks import environment
from liftworks.leases import Lease, expired_leases
from liftworks.registry.store import TRAININGS_VIEW, client, ui_url, writable_experiment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_writer = ThreadPoolExecutor(1, thread_name_prefix="mlflow")


def _write(call: Callable[..., object], *args: object, **kwargs: object) -> None:
    """In a thread, which no signal interrupts. Half a write would keep SQLite locked, and the run RUNNING."""
    _writer.submit(call, *args, **kwargs).result()


class Run:
    """An open run. It belongs to no thread, so any may log to it."""

    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.stopped_early = False
        self._client = client()

    @property
    def url(self) -> str | None:
        """The run's page in the MLflow UI, if one is known."""
        return run_url(self.id)

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Log all the metrics in one batch, leaving out those that are NaN."""
        now = int(time.time() * 1000)
        batch = [Metric(name, float(value), now, step) for name, value in metrics.items() if not math.isnan(value)]
        _write(self._client.log_batch, self.id, metrics=batch)

    def log_params(self, params: Mapping[str, object]) -> None:
        _write(self._client.log_batch, self.id, params=[Param(name, str(value)) for name, value in params.items()])

    def set_tags(self, tags: Mapping[str, object]) -> None:
        _write(self._client.log_batch, self.id, tags=[RunTag(name, str(value)) for name, value in tags.items()])

    def log_figure(self, figure: "Figure", name: str) -> None:
        """Store a figure in the format that `name` ends in, or else as PNG."""
        self._client.log_figure(self.id, figure, name if name.endswith((".png", ".svg", ".pdf")) else f"{name}.png")

    def log_file(self, path: Path) -> None:
        self._client.log_artifact(self.id, str(path))

    def log_json(self, content: Mapping[str, object], name: str) -> None:
        self._client.log_dict(self.id, dict(content), name)

    def stop_early(self) -> None:
        """Have the run end as KILLED however its block ends, as a pruned trial should."""
        self.stopped_early = True


@contextmanager
def start_run(
    experiment: str,
    name: str,
    *,
    params: Mapping[str, object] = {},
    tags: Mapping[str, object] = {},
    parent: str | None = None,
) -> Iterator[Run]:
    """Open a run that ends as FINISHED, as FAILED on an error, or as KILLED on an interrupt or a cancellation.

    If its process is killed, the next run on this home marks it as KILLED.
    """
    labels = {key: str(value) for key, value in tags.items()} | ({"mlflow.parentRunId": parent} if parent else {})
    _close_lost_runs()
    run = Run(client().create_run(writable_experiment(experiment), run_name=name, tags=labels).info.run_id)
    lease = None
    try:
        lease = Lease(_leases(), run.id)
        _write(client().update_run, run.id, name=f"{name} #{run.id[:6]}")  # until a version's number tells it apart
        run.log_params(params)
        yield run
    except BaseException as error:
        failed = isinstance(error, Exception) and not run.stopped_early
        with suppress(MlflowException):  # the first error is the one to tell
            _write(client().set_terminated, run.id, "FAILED" if failed else "KILLED")
        raise
    else:
        _write(client().set_terminated, run.id, "KILLED" if run.stopped_early else "FINISHED")
        lease.end()
    finally:
        if lease:
            lease.lapse()


def _close_lost_runs() -> None:
    for run_id in expired_leases(_leases()):
        try:
            status = client().get_run(run_id).info.status
        except MlflowException:  # it may have been deleted, or be in another store
            continue
        if status == "RUNNING":
            client().set_terminated(run_id, "KILLED")


def _leases() -> Path:
    return environment.create_home("mlflow") / "running"


def run_url(run_id: str, *, later: bool = False) -> str | None:
    """A run's page in the MLflow UI, if one is known. `later` is for links that are read only while it runs."""
    if (base := ui_url(later=later)) is None:
        return None
    return f"{base}/#/experiments/{client().get_run(run_id).info.experiment_id}/runs/{run_id}{TRAININGS_VIEW}"


def file_url(run_id: str, name: str) -> str | None:
    """Where a browser gets one of a run's files: a page to read, and anything else as a download."""
    base, up = ui_url(later=True), environment.last_up()
    if name.endswith(".html") and (base != up.mlflow or base == up.store):  # only our own server shows it as it is
        page = run_url(run_id, later=True)
        return page and page.replace("?", f"/artifacts/{quote(name)}?")
    return base and f"{base}/get-artifact?run_uuid={run_id}&path={quote(name)}"
