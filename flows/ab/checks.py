"""Checks of the parameters that the trial flows share."""

from itertools import count
from pathlib import Path


def input_path(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


def next_free_folder(folder: Path) -> Path:
    """The folder, or if that exists the first of its numbered successors that does not."""
    names = (folder.with_name(f"{folder.name}-{number}") if number > 1 else folder for number in count(1))
    return next(name for name in names if not name.exists())
