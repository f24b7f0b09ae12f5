"""From a grid of text, as CSV and worksheets are, to sheets under their headers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.output import unshield
from liftworks.tables.sheets.headers import HEADER_WINDOW, is_header_like, is_value, label_columns
from liftworks.tables.sheets.sheet import Sheet


class CellGrid:
    """Exports that were joined end to end have a header each, and may differ in their columns."""

    def __init__(self, path: Path, header_row: int, header: Sequence[str | None], given: Conventions | None) -> None:
        self.header, self._row, self._path, self._given = list(header), header_row, path, given
        self._again = False

    def sheets(self, cells: pd.DataFrame, separator: str = ",") -> Iterator[Sheet]:
        """`cells` are the next rows, indexed by their numbers."""
        if len(cells) and cells.index[0] < self._row:
            self._check_above(cells.loc[: self._row - 1], cells.loc[self._row + 1 :].head(HEADER_WINDOW))
        start, stop = max(self._row + 1, cells.index[0]), cells.index[-1] + 1
        names = [name for name in self.header if name] if len(self.header) > 1 else []
        repeated_headers = cells.loc[start:].iloc[:, :2].isin(names).any(axis="columns")
        for row, *values in cells.loc[repeated_headers.index[repeated_headers]].astype(object).fillna("").itertuples():
            if is_header_like(values, self.header):
                yield self._sheet(cells, range(start, row), separator)
                while not values[-1] and len(values) > len(self.header):
                    values.pop()
                self.header, self._row, self._again, start = values, row, True, row + 1
        yield self._sheet(cells, range(start, stop), separator)

    def _sheet(self, cells: pd.DataFrame, span: range, separator: str) -> Sheet:
        cells, width = cells.loc[span.start : span.stop - 1], len(self.header)
        for place in cells.columns[width:]:
            if (beyond := cells[place].str.strip().fillna("") != "").any():
                raise InputError(
                    f"{self._path}, row {beyond.idxmax()} has {cells.loc[beyond.idxmax()].last_valid_index() + 1} "
                    f"cells, and the header has {width}. Put values that hold {separator!r} in quotation marks."
                )
        labels = label_columns(unshield(pd.Series(self.header, dtype="str")).fillna("").tolist())
        labelled = pd.DataFrame({label: unshield(cells[at]) for at, label in enumerate(labels)})
        sheet = Sheet(self._path, labelled, span=span)
        sheet.note("The header comes again, and the rows below it were read by it.", [self._row] * self._again)
        self._again = False
        return sheet

    def _check_above(self, above: pd.DataFrame, below: pd.DataFrame) -> None:
        """A title does not have its numbers in the same places as the table's rows do."""

        def shapes(rows: pd.DataFrame) -> pd.Series:
            filled = rows.astype(object).fillna("").itertuples(index=False)
            found = [tuple(at for at, cell in enumerate(row) if cell.strip() and is_value(cell)) for row in filled]
            return pd.Series(found, index=rows.index, dtype=object)

        usual = {shape for shape in shapes(below) if len(shape) >= min(2, sum(map(bool, self.header)))}
        lost = [row for row, shape in shapes(above).items() if shape and shape in usual]
        if lost and not (self._given and self._given.answer("above")):
            skip = f", or leave them out with {option('above', 'skip')}" if self._given else ""
            raise InputError(
                f"{self._path}, row {lost[0]}: rows that look like data stand above the header in row {self._row} "
                f"({len(lost):,} in all). Move the header to the top{skip}."
            )
