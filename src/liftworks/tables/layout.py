"""Which files in a data folder hold which table."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError

SIMULATED = "SIMULATED.txt"
TABLES = ("visits", "offers", "campaigns", "shops", "customers", "events", "assignment")
LOGS = ("visits", "offers", "events")

# The last few cannot be read. They count, so that a month saved that way is refused and not missed.
_SUFFIX = re.compile(r"(?i)\.(?:(?:csv|tsv|txt)(?:\.gz)?|gz|parquet|pq|xlsx|xls|xlsm|ods|zip)$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?|q|w|week"
_NOTES = ("readme", "notes", "license", "licence", "sources")
_REFUNDS = re.compile(r"(?i)(?<![a-z])(?:refund|return|credit[ _-]?note|cancellation|chargeback|void)s?(?![a-z])")


def table_named(name: str) -> str | None:
    """The table that a worksheet of this name holds, or a file of this stem."""
    name = name.strip().lower()
    return "visits" if name == "orders" else name if name in TABLES else None


def is_of_refunds(name: str) -> bool:
    return bool(_REFUNDS.search(name)) and not re.search(r"(?i)\b(?:and|with|without|no)\b", name.replace("_", " "))


def is_simulated(data: Path) -> bool:
    return ((data if data.is_dir() else data.parent) / SIMULATED).is_file()


def entries(folder: Path) -> list[Path]:
    """Without hidden files, Excel's locks and the markers of data tools."""
    try:
        found = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path and its permissions.") from None
    return [each for each in found if not each.name.startswith((".", "~$", "_")) and each.name != SIMULATED]


def named_tables(folder: Path) -> dict[str, list[Path]]:
    """The files and folders that bear a table's very name."""
    tables = defaultdict(list)
    for each in entries(folder):
        if (each.is_dir() or _SUFFIX.search(each.name)) and (table := table_named(_SUFFIX.sub("", each.name))):
            tables[table].append(each)
    return dict(tables)


def survey(folder: Path, ignored: Collection[str] = ()) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files of each table, and those of none. If no name says `orders` or the like, the log is under `""`."""
    named = named_tables(folder)
    for first, *more in named.values():
        if more:
            raise InputError(f"{folder} has both {first.name} and {more[0].name}. Keep one of them.")
    tables = defaultdict(list, {table: _files(each, ignored) for table, (each,) in named.items()})
    others = [each for each in entries(folder) if [each] not in named.values() and not each.match("*answers.yaml")]
    has_log = any(log in named for log in LOGS)
    for each in [each for each in others if each.name not in ignored]:
        stem = _SUFFIX.sub("", each.name)
        words = [word for word in re.findall(r"[^\W\d_]+", stem) if not re.fullmatch(_MONTH, word.lower())]
        if each.is_dir() and words and "=" not in stem:
            continue
        if not each.is_dir() and (stem == each.name or (each.suffix == ".txt" and stem.lower() in _NOTES)):
            continue
        if is_of_refunds(stem):
            raise InputError(
                f"{each} may undo orders of the log. Add its rows to the log as negative amounts, or if the log "
                f"already shows them, give {option('ignore', each.name)}."
            )
        tables_named = [table for word in words if (table := table_named(word))]
        table = next((one for one in tables_named if one in LOGS or one == table_named(words[0])), "")
        # Beside orders.csv, orders_2025.csv is another period, and orders_old.csv is not.
        if (table and len(words) == 1) or not (has_log or table in named):
            tables[table] += _files(each, ignored)
            others.remove(each)
    if any(tables[log] for log in LOGS):
        others += tables.pop("", [])
    return {table: files for table, files in tables.items() if files}, others


def files_of(data: Path, table: str, conventions: Conventions) -> list[Path]:
    """Those of one table, where `data` may be a file or a folder."""
    tables = survey(data, conventions.all_of("ignore"))[0] if data.is_dir() else {"": [data]}
    if not (files := tables.get(table) or tables.get("")):
        raise InputError(f"{data} holds no table of {table}. Give the file itself.")
    return files


def _files(path: Path, ignored: Collection[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Spark and Athena write parts with no suffix.
    inside = (each for each in entries(path) if each.is_dir() or _SUFFIX.search(each.name) or not each.suffix)
    return [file for each in inside if each.name not in ignored for file in _files(each, ignored)]
