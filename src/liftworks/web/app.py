"""The web app, and the `main` of its server's process."""

import gc
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib import metadata

from fastapi import FastAPI
from starlette.responses import JSONResponse, Response

from liftworks.launcher.serving import serve
from liftworks.web import ads_api, checkout_api, errors, menus_api, reference, seller
from liftworks.web.middleware import MAX_BYTES, SecurityMiddleware
from liftworks.web.rendering import stylesheet
from liftworks.web.services import Services

REFRESH_SECONDS = 5
SWITCH_SECONDS = 0.0005  # the longest that a background thread keeps a request from the interpreter


def create_app(refresh_seconds: float = REFRESH_SECONDS) -> FastAPI:
    """The app of this home. It looks for new champions and advertisers every `refresh_seconds`."""
    services = Services()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with services.running(refresh_seconds):
            yield

    app = FastAPI(
        title="liftworks",
        version=metadata.version("liftworks"),
        description=f"Shops' menus, quotes, and ads for a user. Bodies are JSON of up to {MAX_BYTES >> 10} KiB.",
        lifespan=lifespan,
        docs_url=None,  # both would load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.services = services
    app.add_middleware(SecurityMiddleware, public_url=services.public_url)
    errors.install(app)
    for routes in (checkout_api, menus_api, ads_api, seller, reference):
        app.include_router(routes.router)

    @app.get("/health", include_in_schema=False)
    async def health() -> Response:
        ready = services.champions.ready
        return JSONResponse(ready, HTTPStatus.OK if ready else HTTPStatus.SERVICE_UNAVAILABLE)

    @app.get("/style.css", include_in_schema=False)
    async def style() -> Response:
        return Response(stylesheet(), media_type="text/css")

    return app


def main(descriptor: int, refresh_seconds: float = REFRESH_SECONDS) -> None:
    """Serve until SIGTERM. Requests are not logged, since their addresses may hold tokens."""
    log = logging.getLogger("liftworks")
    log.handlers, log.propagate = [handler := logging.StreamHandler()], False
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.setLevel(logging.INFO)
    app = create_app(refresh_seconds)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()
    serve(app, descriptor)
