"""Errors in words that are fit for a log, and as news that passes from a child process to its parent."""

import os
import traceback
from collections.abc import Mapping
from pathlib import Path

from liftworks import disk_full
from liftworks.errors import InputError, PeerError, SharedError
from liftworks.jobs.plans import RefusalError

_ERRORS: dict[str, type[Exception]] = {"input": InputError, "peer": PeerError}


def cause_of(error: BaseException) -> str:
    """The text of an unforeseen error may quote data, so only its type and place are given."""
    if isinstance(error, InputError | PeerError | OSError):
        return str(error)
    if fault := disk_full.find_disk_error(error):
        return f"The job could not write: {fault}."
    if os.environ.get("LIFTWORKS_DEBUG"):
        return "".join(traceback.format_exception(error))
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    place = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"The job failed with {type(error).__name__} at {place}. LIFTWORKS_DEBUG=1 shows more, which may quote data."


def error_to_report(error: BaseException) -> dict[str, str]:
    """What `error_from_report` turns into an error of the same sort."""
    if isinstance(error, SharedError):
        error = RefusalError(str(error))
    if isinstance(error, RefusalError):
        return {"error": "refusal", "text": str(error), "reason": error.reason, "place": str(error.place or "")}
    sort = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "fault")
    return {"error": sort, "text": cause_of(error)}


def error_from_report(news: Mapping[str, str]) -> Exception:
    if news["error"] == "refusal":
        return RefusalError(news["reason"], news["place"])
    return _ERRORS.get(news["error"], ChildProcessError)(news["text"])
