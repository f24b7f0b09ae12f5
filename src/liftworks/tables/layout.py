"""Which file in a data folder holds which table."""

import re
from collections import defaultdict
from pathlib import Path

from liftworks.errors import InputError

SIMULATED = "SIMULATED.txt"

_TABLE_FILE = re.compile(
    r"(visits|orders|offers|campaigns|shops|customers)(?:\.(?:csv|tsv|txt)(?:\.gz)?|\.gz|\.parquet|\.pq|\.xlsx)"
)


def survey(folder: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files named as each table, and the other files, leaving out hidden ones and Excel's locks."""
    try:
        files = sorted(file for file in folder.iterdir() if not file.name.startswith((".", "~$")))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path and its permissions.") from None
    tables: defaultdict[str, list[Path]] = defaultdict(list)
    others = []
    for file in files:
        if named := _TABLE_FILE.fullmatch(file.name.lower()):
            tables["visits" if named[1] == "orders" else named[1]].append(file)
        elif file.name != SIMULATED:
            others.append(file)
    return dict(tables), others
