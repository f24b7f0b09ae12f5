"""Folders that last as long as a block. Those of a killed process go when the next is made beside them.

A folder's maker keeps it locked, and a lock ends with its holder. But a lock on a folder is seen on one machine only,
so the name says which, and another machine's folders are left until they are old.
"""

import fcntl
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

WEEK = 7 * 24 * 3600  # seconds


class ScratchFolder(NamedTuple):
    path: Path
    lock: int  # a descriptor; a process that inherits it keeps the folder from being swept


@contextmanager
def scratch_in(parent: Path, prefix: str, *, mode: int = 0o777, patience: float = WEEK) -> Iterator[ScratchFolder]:
    """`patience` is the age in seconds at which another machine's folder counts as abandoned."""
    ours = f"{prefix}{zlib.crc32(os.uname().nodename.encode()):08x}-"
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{prefix}*"):
        with suppress(OSError), opened(left) as descriptor:
            unlocked = try_lock(descriptor)
            old = time.time() - left.stat().st_mtime > patience
            if unlocked and (old or left.name.startswith(ours)):
                shutil.rmtree(left)
    while True:
        (path := parent / f"{ours}{secrets.token_hex(4)}").mkdir(mode)
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            with suppress(OSError):  # where there are no locks, nothing is swept either
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if path.exists():  # else it was swept in the instant before it was locked
                break
            os.close(descriptor)
    try:
        yield ScratchFolder(path, descriptor)
    finally:
        shutil.rmtree(path, ignore_errors=True)
        os.close(descriptor)


@contextmanager
def opened(path: Path) -> Iterator[int]:
    """The descriptor of a folder."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    """False if another holds the lock. Raises OSError where the file system has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
