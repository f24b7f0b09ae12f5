"""An audience on disk: a description, the filters' bits, and the key in a file of its own."""

import json
import os
import shutil
from collections.abc import Mapping
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import safetensors.numpy
from pybloom_live import BloomFilter

from liftworks.errors import InputError
from liftworks.files import check_format, staged
from liftworks.privacy.filters import bits_of, empty_filter

FORMAT = 2  # adds the filter `refused`, which an earlier release would overlook
DESCRIPTION_FILE, FILTERS_FILE, KEY_FILE = "audience.json", "filters.safetensors", "audience.key"
PUBLIC_FILES = (DESCRIPTION_FILE, FILTERS_FILE)  # without the key, they cannot test an id


def write(folder: Path, description: Mapping[str, Any], filters: Mapping[str, BloomFilter], key: bytes) -> None:
    with staged(folder) as scratch:
        record = {
            "format": FORMAT,
            **description,
            "sizes": {name: len(bloom) for name, bloom in filters.items()},
            # They tie the files together: a filter under another match's key would block nobody, and say nothing.
            "filters_sha256": _write_bits(scratch / FILTERS_FILE, filters),
            "key_sha256": sha256(key).hexdigest(),
        }
        (scratch / DESCRIPTION_FILE).write_text(json.dumps(record, indent=2) + "\n")
        shutil.copymode(scratch / DESCRIPTION_FILE, scratch / FILTERS_FILE)  # safetensors ignores the umask
        with os.fdopen(os.open(scratch / KEY_FILE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(key.hex() + "\n")


def read(folder: Path, key_file: Path) -> tuple[dict[str, Any], dict[str, BloomFilter], bytes]:
    """Damage shows as InputError, or as whatever the wrong shape of JSON raises."""
    remedy = "Give the folder that a match wrote."
    record = json.loads(_content(folder / DESCRIPTION_FILE, remedy))
    check_format(folder / DESCRIPTION_FILE, record.get("format"), FORMAT)
    bits = _content(folder / FILTERS_FILE, remedy)
    if sha256(bits).hexdigest() != record["filters_sha256"]:
        raise InputError(f"{folder / FILTERS_FILE} is damaged, or is from another match. Run the match again.")
    key = bytes.fromhex(_content(key_file, "The filters are useless without it: copy it from the match.").decode())
    if sha256(key).hexdigest() != record["key_sha256"]:
        raise InputError(f"{key_file} is not the key of the filters in {folder}. Use the one that their match wrote.")
    filters = {}
    for name, stored in safetensors.numpy.load(bits).items():
        if record["sizes"][name] > 8 * len(stored):
            raise ValueError("a filter holds more ids than bits")
        bloom = filters[name] = empty_filter(record["sizes"][name], record["false_positive_rate"])
        bits_of(bloom)[:] = stored
        bloom.count = record["sizes"][name]
    return record, filters, key


def _write_bits(path: Path, filters: Mapping[str, BloomFilter]) -> str:
    """Returns the file's checksum. Going by way of bytes would copy the filters twice."""
    safetensors.numpy.save_file({name: bits_of(bloom) for name, bloom in filters.items()}, path)
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _content(path: Path, remedy: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path.absolute()}: {error.strerror}. {remedy}") from None
