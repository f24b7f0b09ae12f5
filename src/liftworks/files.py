"""Atomic output, and the version that every stored format carries."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liftworks.errors import InputError


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once the block has ended well.

    Nothing moves until everything is written, and each file is replaced in one step, so a failure or a full
    disk leaves earlier results whole. Other files in `folder` are left alone.
    """
    scratch = folder / f".staged-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another place for the output.") from None
    try:
        yield scratch
        written = sorted(scratch.iterdir())
        for file in written:
            if (folder / file.name).is_dir():
                raise InputError(f"{folder / file.name} is a folder, and the output is a file. Choose another name.")
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        for file in written:
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_format(what: object, found: object, newest: int) -> None:
    """Refuse a stored thing whose format version this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{what} has no liftworks format version (found {found!r}). Make it again with liftworks.")
    if found > newest:
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {newest}. Upgrade liftworks."
        )
