"""Atomic output, and the version that every stored format carries."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from liftworks.errors import InputError
from liftworks.scratch import ScratchFolder, opened, scratch_in, try_lock

LOCK_SECONDS = 5  # moves take milliseconds, so whoever locks the folder for longer is not one of ours

_MOVER = """
import os, sys
source, target, *names = sys.argv[1:]
try:
    for name in names:
        os.replace(os.path.join(source, name), os.path.join(target, name))
except OSError as error:
    sys.exit(error.errno)
"""


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once the block has ended well.

    Nothing moves until everything is written, and then all of it does. So a failure, a full disk or a kill leaves
    either the earlier results or the new ones. Other files in `folder` are left alone.
    """
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(scratch_in(folder, ".staged-"))
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror}. Choose another place for the output."
            ) from None
        yield scratch.path
        names = sorted(file.name for file in scratch.path.iterdir())
        for name in names:
            if (folder / name).is_dir():
                raise InputError(f"{folder / name} is a folder, and the output is a file. Choose another name.")
            with (scratch.path / name).open("rb+") as handle:
                os.fsync(handle.fileno())
        if len(names) > 1:
            _move_together(scratch, names, folder)
        elif names:
            (scratch.path / names[0]).replace(folder / names[0])


def check_writable(folder: Path) -> None:
    """Refuse a place for output before the work, and leave no empty folder behind."""
    is_new = not folder.exists()
    with staged(folder):
        pass
    if is_new:
        with suppress(OSError):
            folder.rmdir()


def _move_together(scratch: ScratchFolder, names: list[str], folder: Path) -> None:
    """No call renames several files. So a process in a session of its own does, and a kill of ours cannot stop it."""
    names = sorted(names, key=lambda name: (folder / name).exists())  # only new names need room, so they go first
    with _lock_folder(folder) as turn:
        command = [sys.executable, "-I", "-S", "-c", _MOVER, str(scratch.path), str(folder), *names]
        mover = subprocess.Popen(command, start_new_session=True, pass_fds=[scratch.lock, turn])
        try:
            mover.wait()
        finally:
            code = mover.wait()  # after Ctrl-C too
    if code < 0:
        raise ChildProcessError(f"Signal {-code} stopped the results on their way into {folder}. Run it again.")
    if code:
        raise OSError(code, os.strerror(code), str(folder))


@contextmanager
def _lock_folder(folder: Path) -> Iterator[int]:
    """Two runs with one output must not mix their files."""
    deadline = time.monotonic() + LOCK_SECONDS
    with opened(folder) as descriptor:
        with suppress(OSError):
            while not try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(0.005)
        yield descriptor


def check_format(what: object, found: object, newest: int) -> None:
    """Refuse a stored thing whose format version this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{what} has no liftworks format version (found {found!r}). Make it again with liftworks.")
    if found > newest:
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {newest}. Upgrade liftworks."
        )
