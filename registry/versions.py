"""Registered models: their versions, the `champion` alias, and the way back.

Every change becomes visible in its last step. A version is created, with its tags, only once its files are stored.
The earlier champions are noted on the version that is about to reign, and then the alias moves. So a kill at any
point leaves the registry as it was.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from mlflow.entities import model_registry as entities
from mlflow.exceptions import MlflowException

from liftworks.errors import InputError
from liftworks.files import check_format
from liftworks.registry import packaging
from liftworks.registry.names import check_name
from liftworks.registry.tracking import Run, client

ALIAS = "champion"
FORMAT = 1

_FORMAT_TAG = "liftworks.registry_format"
_EARLIER_TAG = "liftworks.earlier_champions"
_REMEMBERED = 200
_PLAIN_TEXT = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class ModelVersion:
    name: str
    number: int
    run_id: str
    tags: Mapping[str, str] = field(compare=False)


def register(
    name: str,
    run: Run,
    folder: Path,
    *,
    loader_module: str,
    example: pd.DataFrame,
    output: pd.DataFrame,
    tags: Mapping[str, object],
    optional: Collection[str] = (),
) -> ModelVersion:
    """Store a folder of plain files as the next version of `name`, loadable as an MLflow pyfunc.

    Args:
        loader_module: A module whose `_load_pyfunc(path)` takes a copy of `folder` and returns the predictor.
        example: Input rows. Only their columns and types are stored. Numbers are doubles, whole or not.
        output: The predictor's answer to them.
        optional: Input columns that may be missing or null, besides those with a null in `example`.
    """
    check_name(name)
    source = packaging.store(run, folder, loader_module, example, output, optional)
    try:
        client().create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    labels = {key: str(value) for key, value in tags.items()} | {_FORMAT_TAG: str(FORMAT)}
    return _version(client().create_model_version(name, source, run.id, labels))


def promote(version: ModelVersion) -> None:
    """Make `version` the champion of its name, and remember whom it replaces."""
    reigning = _reigning(version.name)
    if reigning is None:
        _crown(version.name, version.number, earlier=[])
    elif int(reigning.version) != version.number:
        _crown(version.name, version.number, earlier=[*_earlier(reigning), int(reigning.version)])


def champion(name: str) -> ModelVersion:
    """The version that answers for `name`."""
    return _version(_champion(name))


def champion_if_any(name: str) -> ModelVersion | None:
    reigning = _reigning(check_name(name))
    return None if reigning is None else _version(reigning)


def tag(version: ModelVersion, tags: Mapping[str, str]) -> None:
    for key, value in tags.items():
        client().set_model_version_tag(version.name, str(version.number), key, value)


def rollback(name: str) -> ModelVersion:
    """Give the title back to the previous champion that still exists. Each call goes one further back."""
    reigning = _champion(name)
    existing = {int(found.version): found for found in _search({}, name)}
    earlier = _earlier(reigning)
    while earlier:
        number = earlier.pop()
        if number in existing and number != int(reigning.version):
            previous = _version(existing[number])
            _crown(name, number, earlier)
            return previous
    raise InputError(f"Model {name!r} has no earlier champion to go back to. Version {reigning.version} stays.")


def find(tags: Mapping[str, object], name: str | None = None) -> ModelVersion | None:
    """The newest version that has all of `tags`, of the model `name` or of any."""
    wanted = {key: str(value) for key, value in tags.items()}
    found = next(_search(wanted, name if name is None else check_name(name)), None)
    return None if found is None else _version(found)


def fetch(version: ModelVersion) -> Path:
    """A local folder with the files given to `register`. It is shared: read it, and leave it as it is."""
    source = client().get_model_version(version.name, str(version.number)).source or ""
    if (folder := packaging.retrieve(version.run_id, source)) is None:
        raise InputError(f"The files of {version.name} version {version.number} are gone from {source}. Train again.")
    return folder


def _search(tags: Mapping[str, str], name: str | None) -> Iterator[entities.ModelVersion]:
    """Versions with these tags, newest first."""
    # MLflow's filters have no way to escape a quote. So only plain words narrow the query, and the match is ours.
    clauses = [f"name = '{name}'"] if name else []
    clauses += [f"tags.`{key}` = '{value}'" for key, value in tags.items() if _PLAIN_TEXT.fullmatch(key + value)]
    token = None
    while True:
        page = client().search_model_versions(
            " AND ".join(clauses), 200, ["creation_timestamp DESC", "version_number DESC"], token
        )
        yield from (found for found in page if _FORMAT_TAG in found.tags and tags.items() <= found.tags.items())
        if not (token := page.token):
            return


def _reigning(name: str) -> entities.ModelVersion | None:
    try:
        number = client().get_registered_model(name).aliases.get(ALIAS)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    return None if number is None else client().get_model_version(name, number)


def _champion(name: str) -> entities.ModelVersion:
    if (reigning := _reigning(check_name(name))) is not None:
        return reigning
    known = sorted(model.name for model in client().search_registered_models(max_results=100) if ALIAS in model.aliases)
    remedy = (
        f"Choose one of {', '.join(known)}, or train it first." if known else "No model has one yet: train it first."
    )
    raise InputError(f"There is no champion for the model {name!r}. {remedy}")


def _crown(name: str, number: int, earlier: list[int]) -> None:
    client().set_model_version_tag(name, str(number), _EARLIER_TAG, json.dumps(earlier[-_REMEMBERED:]))
    client().set_registered_model_alias(name, ALIAS, str(number))


def _earlier(found: entities.ModelVersion) -> list[int]:
    return json.loads(found.tags.get(_EARLIER_TAG, "[]"))


def _version(found: entities.ModelVersion) -> ModelVersion:
    tags = dict(found.tags)
    tags.pop(_EARLIER_TAG, None)
    stored = tags.pop(_FORMAT_TAG, "")
    check_format(f"Model {found.name} version {found.version}", int(stored) if stored.isdigit() else None, FORMAT)
    return ModelVersion(found.name, int(found.version), found.run_id or "", tags)
