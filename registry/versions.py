"""Registered models: their versions, the `champion` alias, and the way back.

Every change becomes visible in its last step. A version is created, with its tags, only once its files are stored.
The earlier champions are noted on the version that is about to reign, and then the alias moves. So a kill at any
point leaves the registry as it was.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from mlflow.entities import model_registry as entities
from mlflow.exceptions import MlflowException

from liftworks import saved_results
from liftworks.errors import InputError
from liftworks.files import check_format
from liftworks.registry import packaging
from liftworks.registry.names import check_name
from liftworks.registry.store import client
from liftworks.registry.tracking import Run

ALIAS = "champion"
FORMAT = 1

_FORMAT_TAG = "liftworks.registry_format"
_EARLIER_TAG = "liftworks.earlier_champions"
_ROLLED_BACK_TAG = "rolled_back"
_REMEMBERED = 200
_PLAIN_TEXT = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class ModelVersion:
    name: str
    number: int
    run_id: str
    tags: Mapping[str, str] = field(compare=False)

    @property
    def simulated(self) -> bool:
        return self.tags.get("simulated") == "True"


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
    created = client().create_model_version(name, source, run.id, labels)
    _label(created, is_champion=False)
    saved_results.note((name, int(created.version)), f"{name} version {created.version}, which is not the champion")
    return _version(created)


def check_can_replace_champion(name: str, simulated: bool) -> None:
    """Before any training. It is checked again as the alias moves."""
    if simulated and (incumbent := champion_if_any(name)) and not incumbent.simulated:
        raise InputError(
            f"This data is SIMULATED, and the champion of {name} was made from real data. Choose another name."
        )


def promote(version: ModelVersion) -> None:
    """Make `version` the champion of its name, and remember whom it replaces."""
    check_can_replace_champion(version.name, version.simulated)
    incumbent = _find_champion(version.name)
    if incumbent is None:
        _set_champion(version, [], None)
    elif int(incumbent.version) != version.number:
        _set_champion(version, [*_earlier(incumbent), int(incumbent.version)], incumbent)


def champion(name: str) -> ModelVersion:
    """The version that answers for `name`."""
    return _version(_champion(name))


def champion_if_any(name: str) -> ModelVersion | None:
    incumbent = _find_champion(check_name(name))
    return None if incumbent is None else _version(incumbent)


def tag(version: ModelVersion, tags: Mapping[str, str]) -> None:
    for key, value in tags.items():
        client().set_model_version_tag(version.name, str(version.number), key, value)


def rollback(name: str) -> ModelVersion:
    """Give the title back to the previous champion that still exists. Each call goes one further back.

    A real model never gives way to a simulated one.
    """
    incumbent = _champion(name)
    existing = {int(found.version): found for found in _search({}, name)}
    earlier = _earlier(incumbent)
    while earlier:
        number = earlier.pop()
        if number in existing and number != int(incumbent.version):
            previous = _version(existing[number])
            if _version(incumbent).simulated or not previous.simulated:
                tag(_version(incumbent), {_ROLLED_BACK_TAG: "True"})
                _set_champion(previous, earlier, incumbent)
                return previous
    raise InputError(f"Model {name!r} has no earlier champion to go back to. Version {incumbent.version} stays.")


def was_rolled_back(version: ModelVersion) -> bool:
    return _ROLLED_BACK_TAG in version.tags


def find(tags: Mapping[str, object], name: str | None = None) -> ModelVersion | None:
    """The newest version that has all of `tags`, of the model `name` or of any."""
    return next(find_all(tags, name), None)


def find_all(tags: Mapping[str, object], name: str | None = None) -> Iterator[ModelVersion]:
    wanted = {key: str(value) for key, value in tags.items()}
    return map(_version, _search(wanted, name if name is None else check_name(name)))


def label_all() -> None:
    """Bring every run's name and tags into line with the aliases, which a user may have moved in MLflow."""
    champions: dict[str, entities.ModelVersion | None] = {}
    for found in _search({}, None):
        if found.name not in champions:
            champions[found.name] = _find_champion(found.name)
        incumbent = champions[found.name]
        _label(found, is_champion=incumbent is not None and int(incumbent.version) == int(found.version))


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


def _find_champion(name: str) -> entities.ModelVersion | None:
    try:
        number = client().get_registered_model(name).aliases.get(ALIAS)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    return None if number is None else client().get_model_version(name, number)


def _champion(name: str) -> entities.ModelVersion:
    if (incumbent := _find_champion(check_name(name))) is not None:
        return incumbent
    known = sorted(model.name for model in client().search_registered_models(max_results=100) if ALIAS in model.aliases)
    remedy = (
        f"Choose one of {', '.join(known)}, or train it first." if known else "No model has one yet: train it first."
    )
    raise InputError(f"There is no champion for the model {name!r}. {remedy}")


def _set_champion(version: ModelVersion, earlier: list[int], before: entities.ModelVersion | None) -> None:
    name, number = version.name, str(version.number)
    client().set_model_version_tag(name, number, _EARLIER_TAG, json.dumps(earlier[-_REMEMBERED:]))
    client().set_registered_model_alias(name, ALIAS, number)
    saved_results.note((name, version.number), f"{name} version {number}, which is now the champion")
    if before:
        _label(before, is_champion=False)
    _label(client().get_model_version(name, number), is_champion=True)


def _label(found: entities.ModelVersion, is_champion: bool) -> None:
    """MLflow's Compare shows runs' names and tags, but nothing of the registry."""
    with suppress(MlflowException):  # the run may have been deleted
        run = client().get_run(found.run_id or "")
        what = re.sub(r"^[^:]*: | #\w{6}$", "", run.info.run_name)
        title = f"{found.name} v{found.version}{' (champion)' * is_champion}: {what}"
        if title != run.info.run_name:
            Run(run.info.run_id).set_tags({ALIAS: "yes" if is_champion else "no", "version": found.version})
            client().update_run(run.info.run_id, name=title)


def _earlier(found: entities.ModelVersion) -> list[int]:
    return json.loads(found.tags.get(_EARLIER_TAG, "[]"))


def _version(found: entities.ModelVersion) -> ModelVersion:
    tags = dict(found.tags)
    tags.pop(_EARLIER_TAG, None)
    stored = tags.pop(_FORMAT_TAG, "")
    check_format(f"Model {found.name} version {found.version}", int(stored) if stored.isdigit() else None, FORMAT)
    return ModelVersion(found.name, int(found.version), found.run_id or "", tags)
