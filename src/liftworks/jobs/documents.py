"""Cards, tables' entries and contracts as files: JSON with a format version, which may have come from a peer."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from liftworks.errors import InputError
from liftworks.files import check_format, staged

MAX_FILE = 16 << 20

Document = TypeVar("Document", bound=BaseModel)


def read(kind: type[Document], file: Path, what: str, remedy: str) -> Document:
    """The default of the kind's `format` field is the newest version that is read."""
    try:
        with file.open("rb") as handle:
            stored = json.loads(handle.read(MAX_FILE))
    except OSError as error:
        raise InputError(f"Cannot read {file.absolute()}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise InputError(f"{file} is not {what}. {remedy}")
    check_format(file, stored.get("format"), kind.model_fields["format"].default)
    try:
        document = kind.model_validate(stored)
        document.model_dump_json()  # fails on text and nesting that JSON can spell, and we cannot store
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))[:80]
        raise InputError(f"{file} is not {what}: it has no valid {place!r}. {remedy}") from None
    except ValueError:
        raise InputError(f"{file} is not {what}. {remedy}") from None
    return document


def write(document: BaseModel, file: Path) -> None:
    with staged(file.parent) as scratch:
        (scratch / file.name).write_text(document.model_dump_json(indent=2) + "\n", encoding="utf-8")
