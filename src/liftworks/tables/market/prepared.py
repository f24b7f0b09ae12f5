"""The prepared folder: checked tables as Parquet, for analysts and for the next job, and what was found."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from liftworks.errors import InputError
from liftworks.files import check_format, staged
from liftworks.tables.layout import SIMULATED, named_tables
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import parted
from liftworks.tables.market.dataset import Dataset
from liftworks.tables.market.tier_columns import KIND_COLUMNS, columns_of, tiers_from, tiers_in
from liftworks.tables.output import write_csv_pieces
from liftworks.tables.sheets.sheet import Finding
from liftworks.tiers import as_cells

FORMAT = 3  # 2 added a trial's arms, and 3 kinds of tier and delivery fees. The lowest that will do is written.
FINDINGS = "findings.json"
FINDINGS_BY_ROW = "findings.csv"

_STAMP = b"liftworks"  # the key in each table's Parquet metadata
_ROWS_PER_PIECE = 200_000
_KIND = "liftworks findings"
_MARKER = b"A simulator made this data.\n"


def write_dataset(dataset: Dataset, folder: Path, *, by_row: bool = False) -> None:
    """Write the tables and findings, these also `by_row` for people. Only an earlier call's files are replaced."""
    folder = Path(folder)
    earlier = _earlier_tables(folder) if folder.is_dir() else []
    marker = folder / SIMULATED
    if not dataset.simulated and marker.is_file() and marker.read_bytes() != _MARKER:
        raise InputError(f"{marker} would label this data as simulated. Choose another folder for the output.")
    stamp = {"format": _format_of_tables(dataset), "fingerprint": dataset.fingerprint}
    manifest = {
        "kind": _KIND,
        **stamp,
        "tables": list(dataset.tables),
        "findings": [vars(finding) for finding in dataset.findings],
    }
    if dataset.delivery_fees:
        manifest |= {"format": FORMAT, "delivery_fees": dict(dataset.delivery_fees)}
    with staged(folder) as scratch:
        for name, frame in dataset.tables.items():
            table = pa.Table.from_pandas(in_money(name, frame), preserve_index=False)
            pq.write_table(table.replace_schema_metadata({_STAMP: json.dumps(stamp)}), scratch / f"{name}.parquet")
        (scratch / FINDINGS).write_text(json.dumps(manifest) + "\n", encoding="utf-8")
        if by_row:
            write_csv_pieces(_by_row(dataset.findings), scratch / FINDINGS_BY_ROW)
        if dataset.simulated and not marker.exists():
            (scratch / SIMULATED).write_bytes(_MARKER)
    for file in earlier:
        if file.stem not in dataset.tables:
            file.unlink(missing_ok=True)
    if not by_row:
        (folder / FINDINGS_BY_ROW).unlink(missing_ok=True)
    if not dataset.simulated:
        marker.unlink(missing_ok=True)


def in_money(table: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A checked table as a user would write it."""
    units = frame.assign(**{money: frame[money].astype("float64") / 100 for money in _money(table)})
    if table != "campaigns" or "kind" not in frame:
        return units
    cells = pd.DataFrame(map(as_cells, tiers_in(frame)), frame.index)
    return units.drop(columns=list(KIND_COLUMNS)).assign(**cells)


def _format_of_tables(dataset: Dataset) -> int:
    return 3 if "kind" in dataset.tables["campaigns"] else 2 if len(dataset.campaign_arms) else 1


def _by_row(findings: Iterable[Finding]) -> Iterator[pd.DataFrame]:
    yield pd.DataFrame(columns=["table", "row", "finding"])
    for found in findings:
        rows = pd.array(found.rows or [None], dtype="Int64")
        for start in range(0, len(rows), _ROWS_PER_PIECE):
            yield pd.DataFrame({"table": found.table, "row": rows[start:][:_ROWS_PER_PIECE], "finding": found.message})


def read_prepared(folder: Path) -> Dataset | None:
    """The dataset that `write_dataset` left in a folder; None if there is none, or if the user has changed a table."""
    manifest = _read_manifest(folder)
    if manifest is None:
        return None
    check_format(folder / FINDINGS, manifest.get("format"), FORMAT)
    stamps = {table: [read_stamp(file) for file in files] for table, files in named_tables(folder).items()}
    try:
        tables, fingerprint = manifest["tables"], manifest["fingerprint"]
        if any(table not in stamps or set(stamps[table]) - {fingerprint, None} for table in tables):
            raise InputError(f"{folder} lacks a table, or holds one from another run. Prepare the data again.")
        if any(None in found for found in stamps.values()):
            return None
        frames = {table: _read_table(table, folder / f"{table}.parquet") for table in tables}
        dataset = Dataset(
            **frames | parted(frames["campaigns"]),
            findings=tuple(Finding(**found | {"rows": tuple(found["rows"])}) for found in manifest["findings"]),
            simulated=(folder / SIMULATED).is_file(),
            delivery_fees={shop: int(fee) for shop, fee in dict(manifest.get("delivery_fees", {})).items()},
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"{folder} is damaged ({error}). Prepare the data again.") from None
    return dataset if dataset.fingerprint == fingerprint else None


def read_stamp(file: Path) -> str | None:
    """The fingerprint of the dataset that a prepared table belongs to; None for any other file."""
    if file.suffix != ".parquet":
        return None
    try:
        stamp = json.loads((pq.read_schema(file).metadata or {})[_STAMP])
    except (KeyError, ValueError, OSError, pa.ArrowException):
        return None
    check_format(file, stamp.get("format"), FORMAT)
    return stamp.get("fingerprint")


def _read_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / FINDINGS).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("kind") == _KIND else None


def _read_table(table: str, file: Path) -> pd.DataFrame:
    frame = pq.ParquetFile(file).read().to_pandas()
    cents = {money: (frame[money] * 100).round() for money in _money(table)}
    frame = frame.assign(**cents).astype(schemas.DTYPES[table])
    if table != "campaigns" or "kind" not in frame:
        return frame
    caps = (frame["cap"].fillna(0) * 100).round().astype("int64")
    return frame.assign(**columns_of(tiers_from(frame.assign(cap=caps))))


def _money(table: str) -> list[str]:
    return [name for name in schemas.MONEY if name in schemas.DTYPES[table]]


def _earlier_tables(folder: Path) -> list[Path]:
    """What an earlier `write_dataset` left. The user's own tables are refused: ours would replace or rival them."""
    tables = [file for files in named_tables(folder).values() for file in files]
    foreign = [file for file in tables if read_stamp(file) is None]
    if (folder / FINDINGS).exists() and _read_manifest(folder) is None:
        foreign.append(folder / FINDINGS)
    if (folder / FINDINGS_BY_ROW).exists() and not tables:
        foreign.append(folder / FINDINGS_BY_ROW)
    if foreign:
        raise InputError(
            f"{folder} holds {foreign[0].name}, which liftworks did not write. Choose another folder for the output."
        )
    return tables
