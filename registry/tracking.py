"""Runs in MLflow, and the store that holds them: MLFLOW_TRACKING_URI if set, else SQLite under the home."""

import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy import URL

from liftworks import disk, settings
from liftworks.errors import InputError
from liftworks.leases import Lease, lapsed

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from starlette.types import ASGIApp

# MLflow logs a traceback before it raises the error, and a full disk needs only the one line that the command prints.
logging.getLogger("mlflow.store.db.utils").addFilter(
    lambda record: not (record.exc_info and record.exc_info[1] and disk.fault_in(record.exc_info[1]))
)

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
    run = Run(client().create_run(_experiment_id(experiment), run_name=name, tags=labels).info.run_id)
    lease = None
    try:
        lease = Lease(_leases(), run.id)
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
    for run_id in lapsed(_leases()):
        try:
            status = client().get_run(run_id).info.status
        except MlflowException:  # it may have been deleted, or be in another store
            continue
        if status == "RUNNING":
            client().set_terminated(run_id, "KILLED")


def _leases() -> Path:
    return settings.create_home("mlflow") / "running"


def run_url(run_id: str) -> str | None:
    """A run's page in the MLflow UI: on the tracking server if there is one, else on a running `liftworks up`."""
    base = tracking_uri()
    if not is_server(base):
        up = settings.running_up()
        if up is None or not is_server(up.mlflow) or base != _sqlite_uri(_database()):
            return None
        base = up.mlflow
    experiment = client().get_run(run_id).info.experiment_id
    # Without the query, the UI opens in its GenAI mode.
    return f"{settings.without_password(base)}/#/experiments/{experiment}/runs/{run_id}?workflowType=machine_learning"


def tracking_uri() -> str:
    """Where runs and models are kept. MLflow's own tools find them when MLFLOW_TRACKING_URI is set to this."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(_database())


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def client() -> MlflowClient:
    """A client of the store, which is created on first use. Raises InputError if the store cannot be reached."""
    return _connect(tracking_uri())


def server_app() -> "ASGIApp":
    """MLflow's UI and API on the home's store, in this process: `mlflow server` would add several more."""
    from mlflow.server import constants

    _create(_database())
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = _sqlite_uri(_database())
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = _sqlite_uri(_database())
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = _artifact_root()
    from mlflow.server import fastapi_app, handlers

    handlers.initialize_backend_stores(_sqlite_uri(_database()), _sqlite_uri(_database()), _artifact_root())
    return fastapi_app.app


@cache
def _connect(uri: str) -> MlflowClient:
    if uri == _sqlite_uri(_database()):
        _create(_database())
    try:
        connection = MlflowClient(uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        connection.search_experiments(max_results=1)
    except MlflowException as error:
        shown = settings.without_password(uri)
        cause = settings.without_password(error.message).partition("\n")[0][:400]
        raise InputError(
            f"Cannot use the MLflow store at {shown}. Check MLFLOW_TRACKING_URI and its credentials, or unset "
            f"it to keep runs under the home. MLflow says: {cause}"
        ) from None
    return connection


def _create(database: Path) -> None:
    """Build a new database aside and under a lock, so that neither a second process nor a kill leaves half of it."""
    if database.exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    settings.create_home("mlflow")
    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            return
        draft = database.parent / "draft" / database.name
        shutil.rmtree(draft.parent, ignore_errors=True)
        SqlAlchemyStore(_sqlite_uri(draft), _artifact_root()).engine.dispose()
        draft.replace(database)
        shutil.rmtree(draft.parent)


def _experiment_id(name: str) -> str:
    if (experiment := client().get_experiment_by_name(name)) is None:
        # A database, unlike a server, has no place of its own for artifacts, and would use the working directory.
        is_database = urlsplit(tracking_uri()).scheme.startswith(("sqlite", "postgresql", "mysql", "mssql"))
        try:
            return client().create_experiment(
                name,
                artifact_location=_artifact_root() if is_database else None,
                tags={"mlflow.experimentKind": "custom_model_development"},
            )
        except MlflowException:
            if (experiment := client().get_experiment_by_name(name)) is None:  # else another process was first
                raise
    if experiment.lifecycle_stage == "deleted":  # deleting in the UI only hides it, and its name stays taken
        client().restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _database() -> Path:
    return settings.home() / "mlflow" / "mlflow.db"


def _artifact_root() -> str:
    return (settings.home() / "mlflow" / "artifacts").as_uri()


def _sqlite_uri(database: Path) -> str:
    return URL.create("sqlite", database=str(database)).render_as_string()
