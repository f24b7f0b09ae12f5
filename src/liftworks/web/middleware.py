"""What every request passes before it reaches a route, and what every answer carries."""

import asyncio
import logging
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.launcher.serving import names_loopback
from liftworks.online.address import VARIABLE
from liftworks.web.errors import error_response

MAX_BYTES, MAX_ADDRESS_BYTES = 256 << 10, 8 << 10
BODY_SECONDS = 10

_POLICY = b"default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),  # under no-referrer, browsers would post our own forms with Origin: null
    (b"cache-control", b"no-store"),
]

log = logging.getLogger("liftworks")


@dataclass
class SecurityMiddleware:
    app: ASGIApp
    public_url: str = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await (self.app(scope, receive, send) if scope["type"] == "lifespan" else send({"type": "websocket.close"}))
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_sender(scope, headers)
            await self.app(scope, await _with_whole_body(scope, headers, receive), send_with_headers)
        except HTTPException as error:
            await error_response(scope["path"], error.status_code, error.detail)(scope, receive, send_with_headers)
        except Exception as error:  # by type and place alone, since its text may quote a token or an id
            log.error("A request failed. %s", cause_of(error))
            failure = error_response(scope["path"], 500, "Something went wrong on our side. Please try again.")
            await failure(scope, receive, send_with_headers)

    def _check_sender(self, scope: Scope, headers: Headers) -> None:
        """Another site can point its own name at this machine, but cannot make its name an address of ours."""
        host = headers.get("host", "").lower()
        address, port = scope.get("server") or ("", None)
        ours = {f"[{address}]:{port}" if ":" in address else f"{address}:{port}", urlsplit(self.public_url).netloc}
        if not (host and (host in ours or names_loopback(host))):
            raise HTTPException(403, f"This server does not answer under that name. Its operator can set {VARIABLE}.")
        origins = {f"http://{host}", f"https://{host}", self.public_url} - {""}
        if "origin" in headers and headers["origin"].lower() not in origins:
            raise HTTPException(403, "This server does not answer pages from other sites.")


async def _with_whole_body(scope: Scope, headers: Headers, receive: Receive) -> Receive:
    """Bytes are counted as they come, since a sender need not state its length."""
    if len(scope["path"]) + len(scope["query_string"]) > MAX_ADDRESS_BYTES:
        raise HTTPException(414, f"The address is longer than {MAX_ADDRESS_BYTES:,} bytes.")
    too_large = HTTPException(413, f"The request is larger than {MAX_BYTES:,} bytes.")
    if int(headers.get("content-length", "0").partition(",")[0]) > MAX_BYTES:
        raise too_large
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more:
                if (message := await receive())["type"] == "http.disconnect":
                    raise HTTPException(400, "The request was cut short.")
                body += message.get("body", b"")
                more = message.get("more_body", False)
                if len(body) > MAX_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The request did not arrive within {BODY_SECONDS} s.") from None
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
