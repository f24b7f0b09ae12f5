"""A file of which readers may see only some columns."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from liftworks.tables.sheets.sheet import Sheet


class Masked:
    """It is no path, so code that does not know of masks fails on it and cannot read the whole file."""

    def __init__(self, file: Path, narrow: Callable[[Sheet], Sheet], check: Callable[[Sheet], None]) -> None:
        """`check` is given the whole sheet, for what a reader must know of consent and will not see."""
        self.__file, self._narrow, self._check = file, narrow, check

    def __str__(self) -> str:
        return f"{self.__file} (masked)"

    def unchecked(self) -> "Masked":
        return Masked(self.__file, self._narrow, lambda _: None)

    def pieces(self, read: Callable[[Path], Iterator[Sheet]]) -> Iterator[Sheet]:
        for sheet in read(self.__file):
            self._check(sheet)
            yield replace(self._narrow(sheet), path=Path(str(self)))

    def unmasked(self) -> Path:
        """For what shows no cell: a digest of the file, the folder that it lies in, or which of its rows count."""
        return self.__file


Source = Path | Masked


def file_behind(source: Source) -> Path:
    return source.unmasked() if isinstance(source, Masked) else source
