"""The Prefect server's process."""

import gc
import os
from http import HTTPStatus

from sqlalchemy.exc import OperationalError
from starlette.requests import Request
from starlette.responses import JSONResponse

from liftworks import disk_full, environment
from liftworks.launcher.prefect_database import migrate, url_of, use_immediate_transactions
from liftworks.launcher.serving import AuthMiddleware, serve


def main(descriptor: int, embedded: bool) -> None:
    gc.disable()  # start-up builds lasting objects only, so looking for garbage among them is time lost
    database = environment.home() / "prefect" / "prefect.db"
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url_of(database)
    from prefect.server.api.collections import KNOWN_VIEWS
    from prefect.server.api.server import create_app

    # The UI's catalogues come from GitHub. Without their addresses, Prefect falls back on the copies it ships.
    KNOWN_VIEWS.update(dict.fromkeys(KNOWN_VIEWS, ""))
    migrate(database)
    use_immediate_transactions()
    app = create_app(ephemeral=embedded)
    app.api_app.add_exception_handler(OperationalError, _report_full_disk)
    gc.freeze()
    gc.enable()
    serve(AuthMiddleware(app, any_host=not embedded and bool(environment.credentials())), descriptor)


def _report_full_disk(request: Request, error: Exception) -> JSONResponse:
    """Prefect would answer only "Internal Server Error", and the log that says more cannot be written either."""
    if fault := disk_full.find_disk_error(error):
        return JSONResponse({"exception_message": fault}, HTTPStatus.INSUFFICIENT_STORAGE)
    raise error
