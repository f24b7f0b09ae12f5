"""What a side keeps from one job for the next: private files under the home, each for a stated time.

A file is an uncompressed zip archive, whose checksums catch damage. Its time of modification is set to its expiry, so
that a sweep need open nothing.
"""

import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from liftworks.errors import InputError

FORMAT, FOLDER = 1, "reuse"
SPARE_BYTES = 2 << 30  # of the disk, which are left for the job itself

_HEAD, _DAY = "kept.json", 86_400
_DAMAGE = OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, RuntimeError


class Entry(NamedTuple):
    facts: dict[str, Any]
    parts: list[str]  # in the order in which they were added
    read: Callable[[str], bytes]


@dataclass(frozen=True)
class Slot:
    """The place of one file, which is used for `days` after it was made, and only while it is `about` the same."""

    home: Path
    name: str
    about: str
    days: float

    @property
    def path(self) -> Path:
        return self.home / FOLDER / f"{hashlib.sha256(os.fsencode(self.name)).hexdigest()[:32]}.zip"

    @contextmanager
    def opened(self) -> Iterator[Entry | None]:
        """A file that cannot be used is deleted. One that another job replaces meanwhile stays whole for this one."""
        lock = threading.Lock()

        def read(part: str) -> bytes:
            try:
                with lock:
                    return archive.read(part)
            except _DAMAGE:
                self._delete()
                raise InputError(f"{self.path} was damaged, and has been deleted. Run the job again.") from None

        with ExitStack() as stack:
            entry = None
            with suppress(*_DAMAGE):
                archive = stack.enter_context(ZipFile(self.path))
                head = json.loads(archive.read(_HEAD))
                is_same = head["format"] == FORMAT and head["about"] == self.about
                if is_same and head["made"] <= time.time() < head["made"] + min(head["days"], self.days) * _DAY:
                    entry = Entry(head["facts"], archive.namelist(), read)
            if entry is None:
                self._delete()
            yield entry

    @contextmanager
    def filled(
        self, facts: Mapping[str, Any], scratch: Path, say: Callable[[str], object]
    ) -> Iterator[Callable[[str, bytes], None]]:
        """Yield a function that adds a part. The file takes the slot if the block ends well.

        Keeping only saves time, so a disk without room for the file does not fail the job.
        """
        made, draft, lock = time.time(), scratch / self.path.name, threading.Lock()
        archive: ZipFile | None = None

        def discard() -> None:
            nonlocal archive
            if archive:
                with suppress(OSError):
                    archive.close()
            archive = None
            draft.unlink(missing_ok=True)

        def add(part: str, content: bytes) -> None:
            with lock:
                with suppress(OSError):
                    if archive and shutil.disk_usage(scratch).free > len(content) + SPARE_BYTES:
                        archive.writestr(part, content)
                        return
                discard()

        with suppress(OSError):
            draft.touch(0o600)
            archive = ZipFile(draft, "w")
        try:
            head = {"format": FORMAT, "about": self.about, "made": made, "days": self.days, "facts": dict(facts)}
            add(_HEAD, json.dumps(head).encode())
            yield add
            with suppress(OSError):
                if archive:
                    archive.close()
                    os.utime(draft, (made, made + self.days * _DAY))
                    self.path.parent.mkdir(0o700, exist_ok=True)
                    draft.replace(self.path)
                    return
            say(f"{self.path.parent} is full or cannot be written, so the next job will repeat this one's work.")
        finally:
            discard()

    def _delete(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def sweep(home: Path) -> None:
    """Delete what has expired, also in the homes of the parties that this one runs locally."""
    for file in [*home.glob(f"{FOLDER}/*.zip"), *home.glob(f"local/*/{FOLDER}/*.zip")]:
        with suppress(OSError):
            if file.stat().st_mtime <= time.time():
                file.unlink()
