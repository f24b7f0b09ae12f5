"""A table of any length: its cells in a `DuckDBStore`, and its headers and notes in a `Sheet`."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.headers import MatchedColumns, header_key, listed
from liftworks.tables.sheets.junk_rows import NOTE_WINDOW, TOTALS_DROPPED, without_totals
from liftworks.tables.sheets.parts import read_parts
from liftworks.tables.sheets.sheet import Column, Note, Sheet
from liftworks.tables.sheets.store import DuckDBStore

ROWS_NAMED = 10  # in a finding, where nobody will be given the list
_HEAD = 100
_HELD_CELLS = 2_000_000


class Table(DuckDBStore):
    """`sheet` has the headers, the first rows and the notes."""

    def __init__(
        self,
        pieces: Iterator[Sheet],
        given: Conventions | None = None,
        rows_named: int | None = None,
        scratch: Path | None = None,
    ) -> None:
        super().__init__(scratch or Path(tempfile.gettempdir()))
        self.rows = self.last_row = 0
        self._rows_named, self._lookups = rows_named, dict[str, str]()
        self._gaps: list[str] = []  # the lookups that give some cell no value
        self.sheet = self._load(pieces, given)

    def lookup(self, key: str, keys: pd.Series, values: pd.Series) -> str:
        """An expression for `select`, which gives each row the value that its `key` has here."""
        name = f"lookup{len(self._lookups)}_"
        self.add(name, pd.DataFrame({"key": keys, "value": values}))
        self._lookups[name] = f"LEFT JOIN {name} ON {name}.key = {key}"
        self._gaps += [name] * values.hasnans
        return f"{name}.value"

    def select(self, **columns: str) -> str:
        """A relation of `row` and these expressions."""
        wanted = ", ".join(["row", *(f'{value} AS "{name}"' for name, value in columns.items())])
        joins = " ".join(join for name, join in self._lookups.items() if name in wanted)
        return f"(SELECT {wanted} FROM cells {joins})"

    def note(self, message: str, rows: str) -> int:
        """Record a finding on the rows of a clause such as `FROM cells WHERE ...`, and count them."""
        (count,) = self.one(f"SELECT count(*) {rows}")
        if count:
            named = self.arrow(f"SELECT row {rows} ORDER BY row LIMIT {self._rows_named or count}")[0]
            self.sheet.notes.append(Note(message, tuple(named.to_numpy().tolist()), count))
        return count

    def rows_where(self, condition: str = "true", headers: Sequence[str] | None = None) -> Sheet:
        """Some rows in memory. They share the table's notes."""
        headers = list(self.names) if headers is None else headers
        columns = ", ".join(["row", *(self.names[header] for header in headers)])
        cells = self.frame(f"SELECT {columns} FROM cells WHERE {condition}")
        rows = cells.pop("row").to_numpy("int64")
        return replace(self.sheet, cells=cells.set_axis(headers, axis="columns").set_axis(rows).sort_index())

    def whole(self) -> Sheet:
        limits.check_size(self.sheet.path, self.rows * len(self.names), limits.MAX_CELLS, "cells")
        with self:
            return self.rows_where()

    def column(self, header: str) -> Column:
        is_small = self.rows * len(self.names) < _HELD_CELLS  # then a query for each of many columns would cost most
        return (self._held if is_small else self.rows_where(headers=[header])).column(header)

    @cached_property
    def _held(self) -> Sheet:
        return self.rows_where()

    def refuse(self, header: str, rows: str, problem: str) -> None:
        """Raise at the first of these rows, if any, as `Column.refuse` does."""
        if (row := self.one(f"SELECT min(row) {rows}")[0]) is not None:
            self.rows_where(f"row = {row}", [header]).column(header).refuse(pd.Series({row: True}), problem)

    def require(self, header: str, value: str, what: str) -> None:
        """As `Column.required`, for an expression of the column."""
        value = value if any(name in value for name in self._gaps) else self.names[header]
        empty = f"FROM {self.select(value=value)} WHERE value IS NULL"
        self.refuse(header, empty, f"stands where {what} is needed. Fill it in, or delete the row.")

    def drop_totals(self, columns: MatchedColumns, label: str, suspect: str) -> int:
        """Apply `without_totals` to the rows for which `suspect` holds."""
        words = f"regexp_matches(concat_ws(' ', {', '.join(self.names.values())}), '(?i)total|sum|gesamt|[合总]')"
        self.run(f"CREATE OR REPLACE TABLE suspects AS SELECT row FROM cells WHERE {suspect}")
        if (first := self.one("SELECT min(row) FROM suspects")[0]) is None:
            return 0
        some = self.rows_where(
            f"row >= {first} AND row IN (FROM suspects) AND (row > {self.last_row - NOTE_WINDOW} OR {words})"
        )
        kept = without_totals(MatchedColumns(replace(some, notes=[]), columns.headers), label).sheet.cells
        if len(dropped := some.cells.index.difference(kept.index)):
            self.sheet.note(TOTALS_DROPPED, dropped)
            self.delete(f"SELECT unnest({dropped.tolist()})")
        return len(dropped)

    def _load(self, pieces: Iterator[Sheet], given: Conventions | None) -> Sheet:
        ignored = {name.casefold() for name in given.all_of("ignore")} if given else set()
        notes: dict[str, Note] = {}
        parts, marks, size = dict[int, Path](), set(), 0
        start = replace(piece := next(pieces), cells=pd.DataFrame())
        with ThreadPoolExecutor(1) as parser:  # of the next piece, while this one is stored
            while piece is not None:
                coming = parser.submit(next, pieces, None)
                if off := [header for header in piece.headers if header.casefold() in ignored]:
                    piece.note(f"These columns were switched off: {listed(off)}.")
                size += self.insert(piece.cells.drop(columns=off))
                self.rows, self.last_row = self.rows + len(piece.cells), max(self.last_row, piece.span.stop - 1)
                limits.check_size(piece.path, self.last_row - 1, limits.MAX_ROWS, "rows")
                limits.check_size(piece.path, size, limits.MAX_BYTES, "bytes once unpacked")
                parts.update(piece.parts)
                marks.add(piece.decimal)
                for message, rows, total in piece.notes:
                    _, earlier, count = notes.get(message, Note(message, (), 0))
                    notes[message] = Note(message, (earlier + rows)[: self._rows_named], count + total if rows else 1)
                piece = coming.result()  # type: ignore[assignment]
        self.join()
        self.sheet = replace(
            start,
            notes=list(notes.values()),
            span=range(start.span.start, self.last_row + 1),
            decimal=marks.pop() if len(marks) == 1 else "auto",
            conventions=given,
            parts=tuple(parts.items()),
        )
        if parts:
            starts = [f"{file.relative_to(start.path)} from {before + 1:,}" for before, file in parts.items()]
            some = ", ".join(starts[:40]) + ", ..." * (len(starts) > 40)
            self.sheet.note(f"{len(parts):,} files were read, and rows are numbered through them: {some}.")
        rows = self._informative_rows()
        return self.rows_where(f"row <= {max(rows)} AND row IN {rows}")

    def _informative_rows(self) -> list[int]:
        """The first rows, and for columns whose headers are alike, one in which they differ."""
        firsts: dict[str, str] = {}
        pairs = [(name, firsts.setdefault(header_key(header), name)) for header, name in self.names.items()]
        unlike = [
            f"min(row) FILTER ({one}::TEXT IS DISTINCT FROM {other}::TEXT)" for one, other in pairs if one != other
        ]
        rows = [*self.arrow(f"SELECT row FROM cells LIMIT {_HEAD}")[0].to_pylist(), 0]
        rows += self.one(f"SELECT {', '.join(unlike)} FROM cells") if unlike else []
        return [row or 0 for row in rows]


def read_table(
    source: Path | Sequence[Path],
    known: Collection[str],
    given: Conventions | None = None,
    rows_named: int | None = None,
) -> Table:
    """`source` is a file, or the files of one table. `known` is as for `read_pieces`."""
    return Table(read_parts([source] if isinstance(source, Path) else source, known, given), given, rows_named)


def read_sheet(source: Path | Sequence[Path], known: Collection[str], given: Conventions | None = None) -> Sheet:
    return read_table(source, known, given).whole()
