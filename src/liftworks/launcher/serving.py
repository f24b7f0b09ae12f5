"""Serves an ASGI application on an inherited socket, behind one guard for both servers."""

import base64
import hmac
import ipaddress
import signal
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


@dataclass
class AuthMiddleware:
    """Keeps out other sites' pages, which a browser would otherwise let reach a server on loopback.

    Attributes:
        any_host: Answer under any name. Safe only behind a password, as a site can point its name at this machine.
        credentials: The `user:password` to ask for, if the application does not ask by itself.
    """

    app: ASGIApp
    any_host: bool = False
    credentials: str = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self.any_host and not names_loopback(host):
            return PlainTextResponse("This server answers only as localhost.", 403)
        if "origin" in headers and headers["origin"] not in (f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This server does not answer pages from other sites.", 403)
        if self.credentials and scope["path"] != "/health":
            expected = b"Basic " + base64.b64encode(self.credentials.encode())
            if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), expected):
                return PlainTextResponse("Sign in.", 401, {"WWW-Authenticate": 'Basic realm="liftworks"'})
        return None


def serve(app: ASGIApp, descriptor: int) -> None:
    """Serve until SIGTERM, and return once the application has shut down."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="on",
        timeout_graceful_shutdown=5,
        timeout_keep_alive=75,  # longer than a proxy's 60 s, or its next request may meet a closing connection
        proxy_headers=False,
    )
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises the signal again when it has finished
    server.run([socket.socket(fileno=descriptor)])


def names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname
        return name == "localhost" or ipaddress.ip_address(name or "").is_loopback
    except ValueError:
        return False
