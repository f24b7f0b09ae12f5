"""Every error has one form: JSON under /v1, and elsewhere a page. None repeats a value that was sent."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from liftworks.errors import InputError
from liftworks.online.adoptions import OutdatedError
from liftworks.online.database import StorageError
from liftworks.web.rendering import page

API = "/v1"

_MEANINGS = {
    400: "The body cannot be read.",
    401: "No token, or one that is unknown, expired or revoked.",
    403: "The token does not allow this, or the Host or Origin is foreign.",
    404: "There is no such shop or impression, or the shop's menu is unknown.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    414: "The address is too long.",
    422: "A field is missing, unknown or wrong.",
    503: "It could not be saved, as on a full disk. Send it again later.",
}

log = logging.getLogger("liftworks")


class ErrorBody(BaseModel):
    detail: str = Field(description="What is wrong.")


def documented(*more: int) -> dict[int | str, dict[str, Any]]:
    statuses = sorted({400, 401, 403, 408, 413, 414, 422, *more})
    return {status: {"model": ErrorBody, "description": _MEANINGS[status]} for status in statuses}


def error_response(path: str, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # JSON can spell half a character, and UTF-8 cannot
    response: Response = (
        JSONResponse({"detail": detail}, status)
        if path.startswith(API)
        else page("refusal.html", status, detail=detail)
    )
    response.headers.update(headers or {})
    return response


def install(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return error_response(request.scope["path"], error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> Response:
        return error_response(request.scope["path"], 409 if isinstance(error, OutdatedError) else 422, str(error))

    @app.exception_handler(StorageError)
    async def unsaved(request: Request, error: StorageError) -> Response:
        log.error("%s", error)
        detail = "We could not save that, so nothing was changed. Our disk may be full. Please try again later."
        return error_response(request.scope["path"], 503, detail)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}." for fault in error.errors()[:5])
        return error_response(request.scope["path"], 422, " ".join(faults))
