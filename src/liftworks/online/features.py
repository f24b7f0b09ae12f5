"""A request's features as a model's rows. They equal those of `Encoder.encode`, which is too slow for one user."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.models.feddnn.features import Encoder, Floats
from liftworks.tables.cells.features import categories_in, numbers_in
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import NULL_WORDS, Column, Sheet

Value = bool | int | float | str | None
Features = Mapping[str, Value]

_REMEMBERED = 1 << 14

# The reader takes milliseconds over one cell, and requests keep bringing new ones. It would leave these as they are.
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_PLAIN_WORD = re.compile(r"(?!.*\.0+$)\w(.*\w)?")
_SPECIAL_WORDS = NULL_WORDS | {"true", "false"}

_key = lru_cache(_REMEMBERED)(header_key)


class RequestEncoder:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._slots = [{word: slot for slot, word in enumerate(each.words, 1)} for each in encoder.categories]

    def encode(self, ads: Sequence[Features]) -> tuple[Floats, list[str]]:
        """A row for each ad, and the features that some ad lacks. Those count as empty cells."""
        given = [{_key(name): value for name, value in ad.items()} for ad in ads]

        def values(name: str) -> list[Value]:
            return [ad.get(name, keyed.get(_key(name))) for ad, keyed in zip(ads, given, strict=True)]

        columns = []
        for number in self._encoder.numbers:
            cells = np.array([_number(value, number.name) for value in values(number.name)])
            columns.append(np.where(np.isnan(cells), np.nan, np.interp(cells, number.knots, number.ranks)))
        for category, slots in zip(self._encoder.categories, self._slots, strict=True):
            columns.append(np.array([slots.get(_word(value), 0) for value in values(category.name)]))
        missing = [each.name for each in self._encoder.features if any(_key(each.name) not in ad for ad in given)]
        return np.column_stack(columns).astype(np.float32), missing


def _number(value: Value, name: str) -> float:
    if not isinstance(value, str):
        return math.nan if value is None else float(value)
    if _PLAIN_NUMBER.fullmatch(value):
        return float(value)
    try:
        return _spelled_number(value)
    except InputError:
        raise InputError(f"The feature {name!r} must be a number, as it was when the model was trained.") from None


@lru_cache(_REMEMBERED)
def _spelled_number(text: str) -> float:
    return float(numbers_in(_cell(text)).iloc[0])


@lru_cache(_REMEMBERED, typed=True)
def _word(value: Value) -> str:
    if value is None:
        return ""
    if _PLAIN_WORD.fullmatch(text := str(value)) and text.lower() not in _SPECIAL_WORDS:
        return unicodedata.normalize("NFC", text)
    return categories_in(_cell(text)).fillna("").iloc[0]


def _cell(text: str) -> Column:
    return Sheet(Path("request"), pd.DataFrame({"value": [text]}, dtype="str")).column("value")
