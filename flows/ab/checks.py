"""Checks of the parameters that the trial flows share."""

from pathlib import Path

from liftworks.errors import InputError


def input_path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


def headers_of(columns: list[str] | None) -> dict[str, str]:
    if malformed := [entry for entry in columns or [] if not all(entry.partition("="))]:
        raise InputError(f"--column takes OUR_NAME=YOUR_HEADER, such as orders=Count, not {malformed[0]!r}.")
    return {name.strip(): header for name, _, header in (entry.partition("=") for entry in columns or [])}
