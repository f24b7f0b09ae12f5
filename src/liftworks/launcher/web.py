"""Starts the web app, by its module's name, since it lies above the launcher."""

import socket
import sys
from pkgutil import resolve_name

from liftworks.launcher.ports import listen, url_of
from liftworks.launcher.services import Service
from liftworks.online.address import public_url
from liftworks.online.database import OnlineStore

MODULE = "liftworks.web.app"


def start_web(listener: socket.socket) -> tuple[Service, str]:
    """The app's process, and its address on this machine."""
    url = _note_address(listener)
    return Service("web app", MODULE, env={}, handed=listener), url


def serve_alone(host: str, port: int, refresh_seconds: float) -> None:
    """In this process. It needs no password beyond loopback, since nothing is shown without a token."""
    listener = listen(host, port, "the web app", "--port", needs_password=False)
    url, main = _note_address(listener), resolve_name(f"{MODULE}:main")
    print(f"Web      {url}\nCtrl-C stops it.", flush=True)
    try:
        main(listener.detach(), refresh_seconds)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)


def _note_address(listener: socket.socket) -> str:
    """Sellers' links lead to wherever the app was last served."""
    url = url_of(listener)
    OnlineStore().set("address", public_url() or url)
    return url
