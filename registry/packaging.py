"""A model's files in MLflow: stored with their run as a pyfunc, and brought back from wherever that is."""

import secrets
import shutil
import tempfile
import warnings
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

import pandas as pd
from mlflow.types import ColSpec, Schema
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from requests import Response

from liftworks import environment
from liftworks.registry.store import client, is_server, tracking_uri
from liftworks.registry.tracking import Run
from liftworks.scratch import scratch_in

_PLAIN_FILES = (".json", ".safetensors", ".parquet", ".csv", ".txt")


def store(
    run: Run, folder: Path, loader_module: str, example: pd.DataFrame, output: pd.DataFrame, optional: Collection[str]
) -> str:
    """Store a folder of plain files among a run's artifacts, and return their address."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature

    if others := [file.name for file in folder.rglob("*") if file.is_file() and file.suffix not in _PLAIN_FILES]:
        raise ValueError(f"A model holds only {', '.join(_PLAIN_FILES)} files, and never code or pickles: {others}.")
    place = f"model-{secrets.token_hex(4)}"  # one run may register twice
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example was not provided")  # rows of users' data stay out
        mlflow.pyfunc.save_model(
            Path(scratch, place),
            loader_module=loader_module,
            data_path=shutil.copytree(folder, Path(scratch, "files")),
            signature=ModelSignature(_schema(example, optional), _schema(output, ())),
            # Not liftworks: that name on PyPI is not ours, and MLflow would install whatever has it.
            pip_requirements=[f"mlflow=={metadata.version('mlflow')}"],
            metadata={"needs": f"liftworks {metadata.version('liftworks')} or later, and --env-manager local"},
        )
        client().log_artifacts(run.id, str(Path(scratch, place)), place)
    return f"{client().get_run(run.id).info.artifact_uri}/{place}"


def retrieve(run_id: str, source: str) -> Path | None:
    """A local folder with the files that `store` put at `source`, or None if they are gone."""
    if is_local_uri(source) and (stored := Path(local_file_uri_to_path(source), "data", "files")).is_dir():
        return stored
    place = source.rpartition("/")[2]
    cached = environment.home() / "models" / f"{run_id}-{place}"
    if cached.is_dir():
        return cached
    with scratch_in(environment.create_home("models"), ".fetching-") as (scratch, _):
        path = f"{place}/data/files"
        if not is_local_uri(source):
            client().download_artifacts(run_id, path, str(scratch))
        elif is_server(tracking_uri()):
            _download_through_server(run_id, path, scratch)
        if not (scratch / path).is_dir():
            return None
        try:
            (scratch / path).rename(cached)
        except OSError:
            if not cached.is_dir():  # else another process was first
                raise
    return cached


def _download_through_server(run_id: str, path: str, target: Path) -> None:
    """Read files on the server's own disk, where `liftworks up` keeps them, by the routes that its UI uses."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    def get(route: str, path: str) -> Response:
        response = http_request(
            get_default_host_creds(tracking_uri()), route, "GET", params={"run_id": run_id, "path": path}
        )
        response.raise_for_status()
        return response

    for entry in get("/api/2.0/mlflow/artifacts/list", path).json().get("files", []):
        inner = f"{path}/{Path(entry['path']).name}"
        if entry.get("is_dir"):
            _download_through_server(run_id, inner, target)
        else:
            (target / path).mkdir(parents=True, exist_ok=True)
            (target / inner).write_bytes(get("/get-artifact", inner).content)


def _schema(frame: pd.DataFrame, optional: Collection[str]) -> Schema:
    # Whole numbers are doubles too: MLflow's integer types take neither a fraction nor a null.
    types = {"b": "boolean", "i": "double", "u": "double", "f": "double", "M": "datetime"}
    return Schema(
        [
            ColSpec(types.get(column.dtype.kind, "string"), name, required=not (name in optional or column.hasnans))
            for name, column in frame.items()
        ]
    )
