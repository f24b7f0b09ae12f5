"""Tiers as the columns of a checked table, and back.

`threshold` and `discount` are as in `liftworks.tiers`. Only a table with a tier that is not an amount off has the
`KIND_COLUMNS`, so that the fingerprint of any other does not depend on them.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from liftworks.tiers import AmountOff, FreeDelivery, PercentOff, Tier, as_tier, percent_off

KIND_COLUMNS: dict[str, Any] = {"kind": "amount", "basis_points": 0, "cap": 0}  # with the values of an amount off
_DTYPES = {"kind": "str", "basis_points": "int64", "cap": "int64"}


def tiers_in(frame: pd.DataFrame) -> list[Tier]:
    """Each row's tier."""
    rows = zip(*(with_kinds(frame)[name].tolist() for name in PercentOff._fields), strict=True)
    return [
        PercentOff(*row) if row[2] == "percent" else (FreeDelivery if row[2] == "delivery" else AmountOff)(*row[:2])
        for row in rows
    ]


def tiers_from(cells: pd.DataFrame) -> list[Tier]:
    """From a file's threshold, discount, kind and cap, in hundredths: there, a percentage is the `discount`."""
    rows = zip(*(cells[name].tolist() for name in ("threshold", "discount", "cap", "kind")), strict=True)
    return [
        percent_off(*row) if kind == "percent" else (FreeDelivery if kind == "delivery" else AmountOff)(*row[:2])
        for *row, kind in rows
    ]


def columns_of(tiers: Iterable[Tier]) -> dict[str, list[Any]]:
    """The reverse of `tiers_in`."""
    typed = [as_tier(tier) for tier in tiers]
    names = AmountOff._fields if all(tier.kind == "amount" for tier in typed) else PercentOff._fields
    return {name: [getattr(tier, name, 0) for tier in typed] for name in names}


def with_kinds(frame: pd.DataFrame) -> pd.DataFrame:
    """With the `KIND_COLUMNS` filled in, also where tables with and without them were joined."""
    filled = {name: frame[name].fillna(value) if name in frame else value for name, value in KIND_COLUMNS.items()}
    return frame.assign(**filled).astype(_DTYPES)


def without_needless_kinds(frame: pd.DataFrame) -> pd.DataFrame:
    frame = with_kinds(frame)
    return frame.drop(columns=list(KIND_COLUMNS)) if (frame["kind"] == "amount").all() else frame


def pays(frame: pd.DataFrame) -> pd.Series:
    """Which rows have a reward. A percentage from a threshold of zero has one, though its `discount` is zero."""
    return (frame["discount"] > 0) | (frame.get("basis_points", 0) > 0)
