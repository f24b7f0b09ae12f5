"""Which names a model may have. Free of MLflow, so that commands can check a name at once."""

import re

from liftworks.errors import InputError

_NAME = re.compile(r"\w([\w.-]{0,98}\w)?")


def check_name(name: str) -> str:
    """Return `name` if it can stand in `models:/NAME@champion` and in a path, and raise InputError if not."""
    if not _NAME.fullmatch(name) or ".." in name:
        raise InputError(
            f"{name!r} cannot name a model. Use 1 to 100 letters, digits and underscores, with hyphens or single "
            "dots between them, such as 'grocery-2026'."
        )
    return name


def default_name(prefix: str, file_name: str) -> str:
    words = re.findall(r"[a-z0-9]+", file_name.lower().partition(".")[0])
    return "-".join([prefix, *words])[:60].rstrip("-")
