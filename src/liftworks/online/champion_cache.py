"""Which versions reign in the registry, asked no more often than it changes.

MLflow spends some 10 ms of this interpreter on a champion, and requests wait for it. SQLite says in microseconds
whether anyone has written to a file. A registry of any other kind is asked every time.
"""

import os
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from liftworks.online import serving_config

if TYPE_CHECKING:
    from liftworks.registry.versions import ModelVersion

_SQLITE = "sqlite:///"


class ChampionCache:
    """For one thread. Each answer stands until `look` finds that the registry may have changed."""

    def __init__(self) -> None:
        self.audience, self.model = cache(_champion), cache(serving_config.servable_champion)
        self._watcher: sqlite3.Connection | None = None
        self._seen: int | None = None

    def look(self) -> None:
        before, self._seen = self._seen, self._data_version()
        if self._seen is None or self._seen != before:
            self.audience.cache_clear()
            self.model.cache_clear()

    def _data_version(self) -> int | None:
        with suppress(sqlite3.Error):  # MLflow, when it is asked, says better what is wrong
            if self._watcher is None and (file := _registrys_file()):
                self._watcher = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
            if self._watcher:
                return self._watcher.execute("PRAGMA data_version").fetchall()[0][0]
        return None


def _champion(name: str) -> "ModelVersion":
    from liftworks.registry import versions

    return versions.champion(name)


def _registrys_file() -> Path | None:
    from sqlalchemy import make_url

    from liftworks.registry.store import tracking_uri

    uri = os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri()
    return Path(make_url(uri).database or "").absolute() if uri.startswith(_SQLITE) else None
