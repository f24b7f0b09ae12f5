"""The servers' listening sockets."""

import errno
import ipaddress
import socket

from liftworks import environment
from liftworks.errors import InputError


def listen(host: str, port: int, server: str, option: str, *, needs_password: bool = True) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"{option} must be between 0 and 65535, got {port}.")
    user, _, password = environment.credentials().partition(":")
    if environment.credentials() and not (user and password):
        raise InputError("LIFTWORKS_AUTH must have the form user:password.")
    try:
        # The lowest family is IPv4, which is what most clients take `localhost` to mean.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if needs_password and not (password or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"On {host}, anyone who can reach this machine could run code on it. "
                "Set LIFTWORKS_AUTH=user:password, or leave --host at 127.0.0.1."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port}, meant for {server}, is in use. Stop what holds it, or choose another with {option}."
            ) from None
        raise InputError(
            f"Cannot serve {server} on {host!r}, port {port}: {error}. Check --host and {option}."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
