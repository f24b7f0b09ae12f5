"""Private folders that last as long as a job. Those of a killed process go when the next job starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from liftworks.errors import InputError
from liftworks.scratch import scratch_in


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch = stack.enter_context(scratch_in(home / "scratch", "", mode=0o700, patience=0))
        except OSError as error:
            raise InputError(
                f"Cannot write to {home}: {error.strerror}. Set LIFTWORKS_HOME to another folder."
            ) from None
        yield scratch.path
