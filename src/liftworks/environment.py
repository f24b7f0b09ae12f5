"""Where state lives, and the environment that Prefect and MLflow run in."""

import json
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from liftworks.errors import InputError

UP_FORMAT = 1
PREFECT_PORT, MLFLOW_PORT = 4200, 5000

_DEFAULTS = {
    # No calls to the outside. MLflow ignores DO_NOT_TRACK=1.
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Patience with a busy machine, but not the minutes that MLflow would spend retrying a server that is gone.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # The terminal belongs to the command.
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Otherwise a uv project in the working directory is copied into every registered model.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # torch's threads spin while they wait for each other, and so crawl when another run holds a core.
    "GOMP_SPINCOUNT": "3000",
}


class Addresses(NamedTuple):
    """The servers of a running `liftworks up`."""

    prefect_api: str
    mlflow: str
    store: str = ""  # the MLFLOW_TRACKING_URI that it was given, without any password


def home() -> Path:
    """The folder of all state: LIFTWORKS_HOME, else the user's data folder."""
    return _folder("LIFTWORKS_HOME") or user_data_path("liftworks", appauthor=False)


def create_home(part: str) -> Path:
    """Create and return a folder of the home. A new home is for its owner's eyes only."""
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        (home() / part).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {home()}: {error.strerror}. Set LIFTWORKS_HOME to another folder.") from None
    return home() / part


def storage() -> Path:
    """The folder that Dask workers share with the flow: LIFTWORKS_STORAGE, else `storage` under the home."""
    return _folder("LIFTWORKS_STORAGE") or home() / "storage"


def dask_scheduler() -> str:
    """LIFTWORKS_DASK: empty for no Dask, `local` for a cluster on this machine, or a scheduler's address."""
    return os.environ.get("LIFTWORKS_DASK", "").strip()


def credentials() -> str:
    """LIFTWORKS_AUTH: the `user:password` that the servers of `liftworks up` ask for, or empty."""
    return os.environ.get("LIFTWORKS_AUTH", "")


def configure() -> None:
    """Give Prefect and MLflow their settings, except those that the user has chosen. Creates no file."""
    # Pinned, so that a relative path still means the same folder in a child with another working directory.
    for name in ("LIFTWORKS_HOME", "LIFTWORKS_STORAGE"):
        if folder := _folder(name):
            os.environ[name] = str(folder)
    for name, value in {**_DEFAULTS, "PREFECT_HOME": str(home() / "prefect")}.items():
        os.environ.setdefault(name, value)
    # Importing Prefect before the home exists is harmless: the launcher creates it when there is work to store.
    warnings.filterwarnings("ignore", message="Failed to create the Prefect home directory")


def up_file() -> Path:
    """Holds the addresses of `liftworks up`, which keeps it locked for as long as it runs."""
    return home() / "up.json"


def running_up() -> Addresses | None:
    """The addresses of the `liftworks up` on this home, if one is running."""
    if not up_file().exists():
        return None
    import fcntl  # not on Windows, where the rest of this module still works

    with up_file().open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return _addresses(file.read())
    return None  # a lock ends with its process, so this file is left over


def last_up() -> Addresses:
    """The addresses that `liftworks up` has or last had on this home, or else its default ones."""
    usual = Addresses(f"http://127.0.0.1:{PREFECT_PORT}/api", f"http://127.0.0.1:{MLFLOW_PORT}")
    return (up_file().exists() and _addresses(up_file().read_text())) or usual


def mlflow_to_follow() -> str:
    """The MLflow server of a running `liftworks up` whose store is not the home's, or empty."""
    up = running_up()
    return up.mlflow if up and up.store else ""


def _addresses(text: str) -> Addresses | None:
    if not text:
        return None
    record = json.loads(text)
    if record.get("format") != UP_FORMAT:
        raise InputError(f"The `liftworks up` on {home()} is of another release. Restart it.")
    return Addresses(record["prefect_api"], record["mlflow"], record.get("store", ""))


def without_password(address: str) -> str:
    """An address fit to show."""
    return re.sub(r"://[^/]*@", "://", address).rstrip("/")


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser().resolve() if value else None
