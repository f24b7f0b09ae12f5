"""The lasting secrets of a home, each in a file that only its owner can read."""

import secrets
from pathlib import Path

from filelock import FileLock

from liftworks.errors import InputError
from liftworks.files import staged

KEY_BYTES = 32  # in format 1, which is the bare key. A later one must have another length


def read_or_make(file: Path) -> bytes:
    with FileLock(file.with_name(f"{file.name}.lock")):
        if not file.exists():
            with staged(file.parent) as scratch:
                (scratch / file.name).touch(0o600)
                (scratch / file.name).write_bytes(secrets.token_bytes(KEY_BYTES))
    return read(file)


def read(file: Path) -> bytes:
    try:
        key = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    if len(key) != KEY_BYTES:
        raise InputError(f"{file} is damaged, or from a newer release. Restore it, or upgrade liftworks.")
    return key
