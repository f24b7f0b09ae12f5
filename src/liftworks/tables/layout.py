"""Which file in a data folder holds which table."""

import re
from collections import defaultdict
from pathlib import Path

from liftworks.errors import InputError

SIMULATED = "SIMULATED.txt"

_TABLES = ("visits", "offers", "campaigns", "shops", "customers")
_TABLE_FILE = re.compile(r"([^.]+)(?:\.(?:csv|tsv|txt)(?:\.gz)?|\.gz|\.parquet|\.pq|\.xlsx)")


def table_named(name: str) -> str | None:
    """The table that a worksheet of this name holds, or a file of this stem."""
    name = name.strip().lower()
    return "visits" if name == "orders" else name if name in _TABLES else None


def survey(folder: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files named as each table, and the other files, leaving out hidden ones and Excel's locks."""
    try:
        files = sorted(file for file in folder.iterdir() if not file.name.startswith((".", "~$")))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path and its permissions.") from None
    tables: defaultdict[str, list[Path]] = defaultdict(list)
    others = []
    for file in files:
        if (named := _TABLE_FILE.fullmatch(file.name.lower())) and (table := table_named(named[1])):
            tables[table].append(file)
        elif file.name != SIMULATED:
            others.append(file)
    return dict(tables), others
