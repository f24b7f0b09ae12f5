"""Columns of a table of users, any cell of which may be an id."""

from collections.abc import Callable

import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.sheets.sheet import Column


class RedactedColumn(Column):
    """A column whose complaints name the row, and not the value."""

    def refuse(self, bad: pd.Series, problem: str) -> None:
        bad = bad.fillna(False).astype(bool)
        if bad.any():
            raise InputError(f"{self.sheet.place(bad.idxmax())}, column {self.header!r}: the cell {problem}")

    def per_value(self, parse: Callable[[Column], pd.Series]) -> pd.Series:
        """Ids seldom repeat, so looking for repeats would only cost time."""
        return parse(self)
