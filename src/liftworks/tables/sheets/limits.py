"""The largest input that the reader takes. Each limit is checked before the memory is spent."""

from pathlib import Path

from liftworks.errors import InputError

MAX_BYTES = 2_000_000_000  # of a file, and of its content once unpacked
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked; xlsx is read a cell at a time
MAX_WORKBOOK_CELLS = 30_000_000  # empty ones too, up to each row's last
MAX_WORKBOOK_ROWS = 1 << 20  # Excel's own
MAX_CELLS = 500_000_000  # of a table that is read whole
MAX_ROWS = 30_000_000
MAX_COLUMNS = 2_000


def check_size(path: Path, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(
            f"{path} holds at least {found:,} {unit}, and the limit is {limit:,}. "
            "Export a shorter period, fewer shops or fewer columns."
        )
