"""Where runs and models are kept: MLFLOW_TRACKING_URI, else the store of a running `up`, else SQLite in the home."""

import logging
import os
import shutil
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy import URL, make_url

from liftworks import disk_full, environment
from liftworks.errors import InputError

ARTIFACT_ROOT = "MLFLOW_DEFAULT_ARTIFACT_ROOT"  # as `mlflow server` has it
TRAININGS_VIEW = "?workflowType=machine_learning"  # without it, the UI opens in its GenAI mode

_IN_A_HOME = "/mlflow/artifacts"

# MLflow logs a traceback before it raises the error, and a full disk needs only the one line that the command prints.
logging.getLogger("mlflow.store.db.utils").addFilter(
    lambda record: not (record.exc_info and record.exc_info[1] and disk_full.find_disk_error(record.exc_info[1]))
)


def tracking_uri() -> str:
    """MLflow's own tools find the runs and models when MLFLOW_TRACKING_URI is set to this."""
    return os.environ.get("MLFLOW_TRACKING_URI") or environment.mlflow_to_follow() or _sqlite_uri(_database())


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def client() -> MlflowClient:
    """A client of the store, which is created on first use. Raises InputError if the store cannot be reached."""
    return _connect(tracking_uri())


def ui_url(*, later: bool = False) -> str | None:
    """The UI that shows this store. With `later`, also where it will be when `liftworks up` runs again."""
    if is_server(uri := tracking_uri()):
        return environment.without_password(uri)
    up = environment.last_up() if later else environment.running_up()
    store = "" if uri == _sqlite_uri(_database()) else environment.without_password(uri)
    return up.mlflow if up and up.store == store else None


def experiment_id(name: str) -> str:
    """Of an experiment whose files everyone who shares the store can reach."""
    experiment = client().get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "deleted":  # the UI only hides it, and its name stays taken
        client().restore_experiment(experiment.experiment_id)
    if experiment and not _has_moved(experiment):
        _check_reachable(experiment)
        return experiment.experiment_id
    if experiment:  # its location is for good. Its runs and models stay as they are, under another name
        client().rename_experiment(experiment.experiment_id, f"{name} until {datetime.now(UTC):%Y-%m-%d %H:%M:%S}")
    location, kind = artifact_root(), {"mlflow.experimentKind": "custom_model_development"}
    if location:  # or a mistyped one would stay with the experiment
        _check_writable(tracking_uri(), location)
    try:
        return client().create_experiment(name, location, kind)
    except MlflowException:
        if (experiment := client().get_experiment_by_name(name)) is None:  # else another process was first
            raise
        return experiment.experiment_id


def writable_experiment(name: str) -> str:
    """Its id, once a file has been stored in its place: a model would find out only after its training."""
    number = experiment_id(name)
    _check_writable(tracking_uri(), client().get_experiment(number).artifact_location)
    return number


def artifact_root() -> str | None:
    """Where new experiments keep their files. A server has a place of its own, and a database has none."""
    if is_server(uri := tracking_uri()) or "://" not in uri or uri.startswith(("file:", "databricks")):
        return None
    if given := _given_root():
        return given
    if (url := make_url(uri)).get_backend_name() == "sqlite":
        return Path(url.database or "").absolute().with_name("artifacts").as_uri()
    # The team's own `mlflow server`, or a colleague's first run, may have chosen.
    for experiment in client().search_experiments(max_results=100):
        place = experiment.artifact_location
        if not is_local_uri(place) and not place.startswith("mlflow-artifacts:"):
            return place.removesuffix(f"/{experiment.experiment_id}")
        if place == _homes_root():
            return place
    raise InputError(
        f"The database at {environment.without_password(uri)} holds runs, but not their files. Set {ARTIFACT_ROOT} "
        "to a place that all its users reach, such as s3://BUCKET/mlflow, or set MLFLOW_TRACKING_URI to its server."
    )


@cache
def _check_writable(uri: str, place: str) -> None:
    try:
        with TemporaryDirectory() as folder:
            (file := Path(folder, "writable.txt")).touch()
            get_artifact_repository(place, uri).log_artifact(str(file))
    except ImportError as error:
        raise InputError(f"MLflow needs {error.name} for files in {place}. For S3, install the s3 extra.") from None
    except Exception as error:  # each kind of storage has errors of its own
        if disk_full.find_disk_error(error):
            raise
        cause = environment.without_password(str(error))[:400]
        raise InputError(f"MLflow cannot store files in {place}. Check it, and its credentials: {cause}") from None


def _has_moved(experiment: Experiment) -> bool:
    """Whether its files are in somebody's home, and the user has since named a place for all."""
    given, place = _given_root(), experiment.artifact_location
    return bool(given) and not is_server(tracking_uri()) and place != given and _is_in_a_home(place)


def _check_reachable(experiment: Experiment) -> None:
    uri, place = tracking_uri(), experiment.artifact_location
    if not _is_in_a_home(place) or place == _homes_root() or uri.startswith("sqlite"):
        return
    if not (is_server(uri) and Path(local_file_uri_to_path(place)).parent.is_dir()):
        raise InputError(
            f"The experiment {experiment.name!r} at {environment.without_password(uri)} keeps its files in another "
            f"user's home, {place}. Share a database, and set {ARTIFACT_ROOT} to a place that all reach."
        )


def _is_in_a_home(place: str) -> bool:
    return is_local_uri(place) and place.endswith(_IN_A_HOME)


def _given_root() -> str:
    given = os.environ.get(ARTIFACT_ROOT, "").strip().rstrip("/")
    return given if not given or "://" in given else Path(given).expanduser().absolute().as_uri()


@cache
def _connect(uri: str) -> MlflowClient:
    if uri == _sqlite_uri(_database()):
        _create(_database())
    elif (up := environment.running_up()) and up.mlflow == uri != up.store and environment.credentials():
        os.environ["MLFLOW_TRACKING_USERNAME"], _, password = environment.credentials().partition(":")
        os.environ["MLFLOW_TRACKING_PASSWORD"] = password
    shown = environment.without_password(uri)
    try:
        connection = MlflowClient(uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        connection.search_experiments(max_results=1)
    except ImportError as error:
        raise InputError(
            f"The MLflow store at {shown} needs {error.name}. For PostgreSQL, install the postgres extra."
        ) from None
    except MlflowException as error:
        cause = environment.without_password(error.message).partition("\n")[0][:400]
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

    environment.create_home("mlflow")
    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            return
        draft = database.parent / "draft" / database.name
        shutil.rmtree(draft.parent, ignore_errors=True)
        SqlAlchemyStore(_sqlite_uri(draft), _homes_root()).engine.dispose()
        draft.replace(database)
        shutil.rmtree(draft.parent)


def _database() -> Path:
    return environment.home() / "mlflow" / "mlflow.db"


def _homes_root() -> str:
    return environment.home().as_uri() + _IN_A_HOME


def _sqlite_uri(database: Path) -> str:
    return URL.create("sqlite", database=str(database)).render_as_string()
