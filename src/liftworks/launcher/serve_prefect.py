"""The Prefect server's process. Arguments: the listening socket's descriptor, and `embedded` or `full`."""

import asyncio
import gc
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL
from sqlalchemy.exc import OperationalError
from starlette.requests import Request
from starlette.responses import JSONResponse

from liftworks import disk, settings
from liftworks.launcher.serving import Guard, serve


def main(descriptor: int, embedded: bool) -> None:
    gc.disable()  # start-up builds lasting objects only, so looking for garbage among them is time lost
    database = settings.home() / "prefect" / "prefect.db"
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = _url(database)
    from prefect.server.api.collections import KNOWN_VIEWS
    from prefect.server.api.server import create_app

    # The UI's catalogues come from GitHub. Without their addresses, Prefect falls back on the copies it ships.
    KNOWN_VIEWS.update(dict.fromkeys(KNOWN_VIEWS, ""))
    _migrate(database)
    app = create_app(ephemeral=embedded)
    app.api_app.add_exception_handler(OperationalError, _tell_of_a_full_disk)  # type: ignore[attr-defined]
    gc.freeze()
    gc.enable()
    serve(Guard(app, any_host=not embedded and bool(settings.credentials())), descriptor)


def _tell_of_a_full_disk(request: Request, error: Exception) -> JSONResponse:
    """Prefect would answer only "Internal Server Error", and the log that says more cannot be written either."""
    if fault := disk.fault_in(error):
        return JSONResponse({"exception_message": fault}, HTTPStatus.INSUFFICIENT_STORAGE)
    raise error


def _migrate(database: Path) -> None:
    """Bring the database up to date. A new one is built aside, so that a kill cannot leave half of it."""
    from prefect.server.database import provide_database_interface
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            asyncio.run(provide_database_interface().create_db())
            return
        draft = database.parent / "draft" / database.name
        shutil.rmtree(draft.parent, ignore_errors=True)
        draft.parent.mkdir()
        with temporary_database_config(AioSqliteConfiguration(connection_url=_url(draft))):
            asyncio.run(provide_database_interface().create_db())
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # everything into the one file that moves
        draft.replace(database)
        shutil.rmtree(draft.parent)


def _url(database: Path) -> str:
    return URL.create("sqlite+aiosqlite", database=str(database)).render_as_string()


if __name__ == "__main__":
    main(int(sys.argv[1]), embedded=sys.argv[2] == "embedded")
