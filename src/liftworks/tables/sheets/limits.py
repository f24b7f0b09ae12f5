"""The largest input that the reader takes. Each limit is checked before the memory is spent."""

from liftworks.errors import InputError

MAX_BYTES = 20_000_000_000  # of a table's files, and of their content once unpacked
MAX_PACKED_BYTES = 1_000_000_000  # of what cannot be read in pieces: a workbook, or Parquet in gzip or from a pipe
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked; xlsx is read a cell at a time
MAX_WORKBOOK_CELLS = 30_000_000  # empty ones too, up to each row's last
MAX_WORKBOOK_ROWS = 1 << 20  # Excel's own
MAX_CELLS = 500_000_000  # of a table that is held whole
MAX_ROWS = 30_000_000
MAX_ROW_BYTES = 1 << 25
MAX_COLUMNS = 2_000
MAX_FILES = 20_000


def check_size(place: object, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(
            f"{place} holds at least {found:,} {unit}, and the limit is {limit:,}. "
            "Export a shorter period, fewer shops or fewer columns."
        )
