"""A party's file as a contract lets a job see it: the selected columns, masked, on their way from the reader."""

import hmac
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.jobs.columns import key_type, published_names
from liftworks.jobs.language.program import Mask, Selection
from liftworks.privacy import home_secrets
from liftworks.tables.cells.features import categories_in, numbers_in
from liftworks.tables.sheets.masked import Masked
from liftworks.tables.sheets.sheet import Column, Sheet
from liftworks.tables.user_ids.consent import check_for_refusals

KEY_FILE = "mask.key"


def masked_view(path: Path, selection: Selection, home: Path) -> Masked:
    key = secret_key(home) if any(mask.kind == "hash" for mask in selection.masks) else b""
    return Masked(path, partial(_narrowed, selection, key), _check_consent)


def _check_consent(sheet: Sheet) -> None:
    if len(sheet.headers) > 1:
        check_for_refusals(map(sheet.column, sheet.headers))


def _narrowed(selection: Selection, key: bytes, sheet: Sheet) -> Sheet:
    headers = published_names(sheet)
    selected = headers.values() if selection.columns is None else [_find(sheet, headers, n) for n in selection.columns]
    # Leaving out a column of consent would bring in the users who refused.
    kept = {*selected, *(header for header in sheet.headers if key_type(header) == "consent")}
    masked = {}
    for mask in selection.masks:
        header = _find(sheet, headers, mask.column)
        if key_type(header) == "consent" or (key_type(header) and mask.kind != "drop") or len(headers) == 1:
            raise InputError(f"{sheet.path}: the contract masks {mask.column!r}, which holds ids or consent.")
        if mask.kind == "drop":
            kept.remove(header)
        else:
            masked[header] = _masked(sheet.column(header), mask, key)
    if len(headers) > 1 and not any(key_type(header) == "id" for header in kept):
        raise InputError(f"{sheet.path}: the contract selects no column of ids. Agree on one that does.")
    cells = sheet.cells[[header for header in sheet.headers if header in kept]]
    for header, values in masked.items():
        cells[header] = values
    return replace(sheet, cells=cells)


def _find(sheet: Sheet, headers: dict[str, str], name: str) -> str:
    """Only the case may differ, since a looser match could let in a column that nobody granted."""
    alike = [header for published, header in headers.items() if published.casefold() == name.casefold()]
    if name not in headers and len(alike) != 1:
        raise InputError(
            f"{sheet.path} has no column {name!r}, which the contract names. Restore it, or register the table again "
            "and agree on a new contract."
        )
    return headers.get(name) or alike[0]


def _masked(column: Column, mask: Mask, key: bytes) -> pd.Series:
    """Empty cells stay empty."""
    if mask.kind == "bucket":
        numbers = numbers_in(column)
        bands = np.searchsorted(mask.edges, numbers, side="right")
        return pd.Series(bands, index=numbers.index, dtype="float64").mask(numbers.isna())
    values = categories_in(column)
    # The letter keeps a code that happens to be all digits from being read as a number.
    codes = {value: "h" + hmac.digest(key, value.encode(), "sha256").hex()[:16] for value in values.dropna().unique()}
    return values.map(codes).astype("str")


def secret_key(home: Path) -> bytes:
    """It lasts, so that a model meets the codes that it learnt, and labels keep their flips."""
    return home_secrets.read_or_make(home / KEY_FILE)
