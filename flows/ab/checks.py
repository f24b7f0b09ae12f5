"""Checks of the parameters that the trial flows share."""

from pathlib import Path


def input_path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None
