"""URLs of databases and buckets, whose secrets must not be stored or shown."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

PASSWORD = "LIFTWORKS_DATA_PASSWORD"  # the environment variable that stands in for one
REDACTED = "***"

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_SECRETS = re.compile(
    r"(?i)(://[^:/]*:)(?!\d+/[^@]*\?)(.+)(?=@)|([?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|cred|odbc)[\w.-]*=)([^&]*)"
)
_stashed: dict[str, str] = {}  # each hidden URL's original, in this process alone


def is_url(data: object) -> bool:
    return isinstance(data, str) and bool(_URL.match(data.strip()))


def redacted(data: str) -> str:
    return _SECRETS.sub(lambda found: (found[1] or found[3]) + REDACTED, data.strip()) if is_url(data) else data


def secrets_of(url: str) -> list[str]:
    """With their pieces, which a driver may take for a host or a port if a mark in them was not escaped."""
    secrets = [found[2] or found[4] for found in _SECRETS.finditer(url)]
    return [*secrets, *map(unquote, secrets), *(part for each in secrets for part in re.split("[@:/]", each))]


def stash_secrets(data: str) -> str:
    """Hidden, and such that `restore_secrets` can undo it."""
    if redacted(data) != data:
        _stashed[redacted(data)] = data.strip()
    return redacted(data)


def restore_secrets(url: str) -> str:
    return _stashed.get(url.strip(), url.strip())


def password() -> str | None:
    return os.environ.get(PASSWORD) or None


def path_or_url(data: str) -> Path | str:
    """A URL stays text, since a path would lose one of its slashes."""
    return data.strip() if is_url(data) else Path(data).expanduser()


def name_of(data: Path | str) -> str:
    """The last part: a file's, a folder's or a database's name."""
    if isinstance(data, Path):
        return data.resolve().name
    return re.sub(r"\?[^#]*", "", redacted(data)).rstrip("/").rpartition("/")[2]
