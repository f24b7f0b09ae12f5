"""Cells in scratch space, and DuckDB to query them.

Each piece is a Parquet file, whose dictionaries let DuckDB work on a column's distinct values. The view `cells` joins
them under `row` and c0, c1 and so on, so a user's headers are never part of a query.
"""

import re
import weakref
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from liftworks.scratch import scratch_in
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.typed_cells import series_of

MEMORY = "800MB"
INTEGERS = ("BIGINT", "UBIGINT")
_TYPES = {"uint64": "UBIGINT", "float": "FLOAT", "double": "DOUBLE", "large_string": "VARCHAR"}
_SAMPLE = 20_000


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


class DuckDBStore:
    """`names` and `types` have each header's column, and `headings` each set of headers by its first row."""

    def __init__(self, scratch: Path) -> None:
        import duckdb

        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        spill = stack.enter_context(scratch_in(scratch, "liftworks-table-", mode=0o700))
        settings: dict[str, Any] = {"memory_limit": MEMORY, "temp_directory": str(spill.path / "spilt")}
        settings |= dict.fromkeys(["autoinstall_known_extensions", "autoload_known_extensions"], False)
        self._database = stack.enter_context(duckdb.connect(config=settings))
        self.run(f"SET allowed_directories = [{quoted(str(spill.path))}]; SET enable_external_access = false")
        self.run("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
        self._folder, self._kept = spill.path, ["true"]
        self._files: list[tuple[dict[str, str], list[str]]] = []  # runs of pieces, with their headers' types
        self._stand_ins: dict[str, list[str]] = {}
        self.names: dict[str, str] = {}
        self.types: dict[str, str] = {}
        self.headings: dict[int, list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, query: str, *parameters: object) -> None:
        self._database.execute(query, parameters).fetchall()

    def one(self, query: str, *parameters: object) -> tuple[Any, ...]:
        """The first row; empty if there is none."""
        return next(iter(self._database.execute(f"FROM ({query}) LIMIT 1", parameters).fetchall()), ())

    def arrow(self, query: str, *parameters: object) -> pa.Table:
        return self._database.sql(query, params=parameters or None).to_arrow_table()

    def frame(self, query: str, *parameters: object) -> pd.DataFrame:
        found = self.arrow(query, *parameters)
        return pd.DataFrame(dict(zip(found.column_names, map(series_of, found.columns), strict=True)))

    def arrays(self, query: str) -> dict[str, np.ndarray]:
        """Long columns of numbers or text. Floats come in fewer bytes where that changes none, and NULL is NaN."""
        reader = self._database.sql(query).to_arrow_reader(1 << 18)
        parts: dict[str, list[np.ndarray]] = {name: [] for name in reader.schema.names}
        for batch in chain(reader, [reader.schema.empty_table()]):
            for name, column in zip(parts, batch.columns, strict=True):
                parts[name].append(compact(column.to_numpy(zero_copy_only=False)))
        return {name: np.concatenate(parts.pop(name)) for name in list(parts)}

    def add(self, name: str, frame: pd.DataFrame) -> None:
        self.run(f"DROP TABLE IF EXISTS {name}")
        self._database.from_arrow(pa.Table.from_pandas(frame, preserve_index=False)).create(name)

    def repeated(self, hashes: str) -> np.ndarray:
        """The numbers that a query gives twice. A sort finds them in a fraction of the time that grouping takes."""
        ordered = np.sort(self.arrow(hashes)[0].to_numpy())
        return ordered[1:][ordered[1:] == ordered[:-1]]

    def insert(self, cells: pd.DataFrame) -> int:
        """Add rows, and count their bytes. Files may differ in their columns, headers and types."""
        if not len(cells) and self.names:
            return 0
        spellings = {_loosely(header): header for header in self.names if header not in cells}
        headers = [spellings.pop(_loosely(header), header) for header in cells]
        if len(cells) and [headers] != list(self.headings.values())[-1:]:
            self.headings[int(cells.index[0])] = headers
        names = [self.names.setdefault(header, f"c{len(self.names)}") for header in headers]
        limits.check_size("The table", len(self.names), limits.MAX_COLUMNS, "columns")
        arrays = [pa.array(column) for _, column in cells.items()]
        kinds = {header: _type_of(array) for header, array in zip(headers, arrays, strict=True)}
        for header, array in zip(headers, arrays, strict=True):
            if array.null_count < len(array):
                self.types[header] = _shared(self.types.get(header, kinds[header]), kinds[header])
        if not self._files or self._files[-1][0] != kinds:
            self._files.append((kinds, []))
        self._files[-1][1].append(file := str(self._folder / f"{len(self._files)}-{len(self._files[-1][1])}.parquet"))
        piece = pa.table([pa.array(cells.index.to_numpy("int32")), *arrays], ["row", *names])
        few = [name for name in names if len(piece[name][:_SAMPLE].unique()) < _SAMPLE / 2]
        pq.write_table(
            piece, file, compression="none", use_dictionary=few, write_statistics=["row"], store_schema=False
        )
        return piece.nbytes

    def fill(self, header: str, other: str) -> None:
        """Take a column from another in the files that lack it."""
        self._stand_ins.setdefault(header, []).append(other)
        self.types[header] = _shared(self.types[header], self.types[other])
        self.join()

    def delete(self, rows: str) -> None:
        """Leave out of `cells` the rows that a query gives."""
        self.run(f"CREATE TABLE deleted{len(self._kept)} AS {rows}")
        self._kept.append(f"row NOT IN (FROM deleted{len(self._kept)})")
        self.join()

    def join(self) -> None:
        """Make `cells` of the pieces inserted so far."""
        self.types = {header: self.types.get(header, "VARCHAR") for header in self.names}
        runs = []
        for kinds, files in self._files:
            columns = ["row"]
            for header, kind in self.types.items():
                held = next((each for each in (header, *self._stand_ins.get(header, ())) if each in kinds), None)
                value = f"NULL::{kind}" if held is None else _cast(self.names[held], kinds[held], kind)
                columns.append(f"{value} AS {self.names[header]}")
            pieces = f"read_parquet([{', '.join(map(quoted, files))}], hive_partitioning = false)"
            runs.append(f"SELECT {', '.join(columns)} FROM {pieces}")
        self.run(f"CREATE OR REPLACE VIEW cells AS FROM ({' UNION ALL '.join(runs)}) WHERE {' AND '.join(self._kept)}")


def _loosely(header: str) -> str:
    return re.sub(r"[ _-]", "", header.casefold())


def _type_of(cells: pa.Array) -> str:
    return _TYPES.get(str(cells.type), "TIMESTAMP" if pa.types.is_timestamp(cells.type) else "BIGINT")


def _shared(one: str, other: str) -> str:
    if one == other or {"VARCHAR", "TIMESTAMP", "UBIGINT"} & {one, other}:
        return one if one == other else "VARCHAR"
    return "DOUBLE"


def compact(numbers: np.ndarray) -> np.ndarray:
    for dtype in (np.uint8, np.float32) if numbers.dtype == "float64" else ():
        with np.errstate(invalid="ignore", over="ignore"):
            if (((small := numbers.astype(dtype)) == numbers) | np.isnan(small)).all():
                return small
    return numbers


def _cast(name: str, kind: str, wanted: str) -> str:
    """As text, 17.0 is 17, and 1.234 gains a zero so that its point cannot group thousands."""
    if wanted != "VARCHAR" or kind in ("VARCHAR", "TIMESTAMP"):
        return f"{name}::{wanted}" if kind == wanted else f"{name}::VARCHAR::{wanted}"
    return rf"regexp_replace(regexp_replace({name}::VARCHAR, '\.0$', ''), '\.\d{{3}}$', '\00')"
