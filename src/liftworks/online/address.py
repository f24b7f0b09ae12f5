"""Where people reach the web app."""

import os
import re

from liftworks.errors import InputError

VARIABLE = "LIFTWORKS_WEB_URL"
PORT = 4300


def public_url() -> str:
    """LIFTWORKS_WEB_URL, as a browser writes an origin, or empty."""
    given = os.environ.get(VARIABLE, "").strip()
    url = given.lower().rstrip("/")
    if url and not re.fullmatch(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", url):
        raise InputError(f"{VARIABLE} is {given!r}. Set it to an address with no path, like https://menus.example.com.")
    return url.removesuffix(":443" if url.startswith("https") else ":80")
