"""Audiences in the registry. MLflow holds each match's filters and counts; their key stays under the home."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from liftworks import environment
from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.privacy.audience_files import DESCRIPTION_FILE
from liftworks.privacy.screening import KEY_FILE, PUBLIC_FILES, Audience
from liftworks.registry import versions
from liftworks.registry.tracking import start_run
from liftworks.registry.versions import ModelVersion

EXPERIMENT = "audiences"

_HOLDS = {"holds": "audience"}
_SETTINGS = ("protocol", "ids", "kind", "min_size", "expires", "simulated")
_MEASURES = ("matched_targeting", "matched_non_targeting", "seconds", "bytes", "blank", "invalid", "duplicate")


class AudiencePyfunc:
    """What `mlflow.pyfunc.load_model` gives on a machine that has the key: ids in, verdicts out."""

    def __init__(self, audience: Audience) -> None:
        self.audience = audience

    def predict(self, users: pd.DataFrame, params: object = None) -> pd.DataFrame:
        verdicts = [self.audience.screen(user) for user in users["id"].fillna("")]
        return pd.DataFrame(verdicts, columns=["passed", "reason"])


def _load_pyfunc(path: str) -> AudiencePyfunc:
    """Registered audiences name this module and function, so neither may move."""
    return AudiencePyfunc(Audience.load(path, key_file(Path(path))))


def check_name_is_free(name: str) -> None:
    """Refuse a name whose champion is something else, such as a model."""
    if (incumbent := versions.champion_if_any(name)) and not is_audience(incumbent):
        raise InputError(f"{name!r} names a model in the registry. Choose another --name for the audience.")


def register(name: str, folder: Path, report: Mapping[str, Any]) -> ModelVersion:
    """Make the filters of a match the next version of `name`, and its champion."""
    check_name_is_free(name)
    versions.check_can_replace_champion(name, report["simulated"])
    described = {key: report[key] for key in _SETTINGS} | report["parties"]
    title = f"{name}: matched by {report['protocol']}{' (simulated)' * report['simulated']}"
    with start_run(EXPERIMENT, title, params=described) as run, tempfile.TemporaryDirectory() as public:
        run.log_metrics({key: report[key] for key in _MEASURES})
        run.log_json(report, "report.json")
        for file in PUBLIC_FILES:
            shutil.copy(folder / file, public)
        Audience.load(public, folder / KEY_FILE)  # another match may be writing to the same folder
        environment.create_home("audience-keys").chmod(0o700)
        with staged((kept := key_file(Path(public))).parent) as scratch:
            shutil.copy(folder / KEY_FILE, scratch / kept.name)
        version = versions.register(
            name,
            run,
            Path(public),
            loader_module=__name__,
            example=pd.DataFrame({"id": [""]}),
            output=pd.DataFrame({"passed": [False], "reason": [""]}),
            tags=_HOLDS | described,
        )
    versions.promote(version)
    return version


def load(version: ModelVersion) -> Audience:
    if not is_audience(version):
        raise InputError(f"{version.name!r} is a model, and not an audience. Give the name that a match printed.")
    folder = versions.fetch(version)
    return Audience.load(folder, key_file(folder))


def key_file(folder: Path) -> Path:
    """Where this home keeps the key of the filters in `folder`."""
    digest = bytes.fromhex(json.loads((folder / DESCRIPTION_FILE).read_bytes())["key_sha256"])
    return environment.home() / "audience-keys" / f"{digest.hex()[:32]}.key"


def is_audience(version: ModelVersion) -> bool:
    return _HOLDS.items() <= version.tags.items()
