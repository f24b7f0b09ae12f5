"""A file of which readers see only some columns. Nothing is copied, so complaints still name its own rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PosixPath
from typing import Self

from liftworks.tables.sheets.sheet import Sheet


class View(PosixPath):
    """A path that `stream_sheet` reads through `narrow`. Hand it on as it is: `Path(view)` is the whole file."""

    narrow: Callable[[Sheet], Sheet]
    check: Callable[[Sheet], None] | None  # of the whole sheet, for what the reader must know and will not see

    @classmethod
    def of(cls, path: Path, narrow: Callable[[Sheet], Sheet], check: Callable[[Sheet], None] | None = None) -> Self:
        view = cls(path)
        view.narrow, view.check = narrow, check
        return view

    def shown(self, sheet: Sheet) -> Sheet:
        if self.check:
            self.check(sheet)
        return replace(self.narrow(sheet), path=self)  # so that a second reading is as narrow
