"""Finds what was randomised: the column whose values each keep to one arm, more than chance would have them.

Counting rows of one customer or one city as independent makes any difference look certain.
"""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from liftworks.conventions import option
from liftworks.errors import InputError
from liftworks.tables.sheets.headers import header_key, listed
from liftworks.tables.sheets.table import Table

UNIT_HEADERS = (
    *("unit_id", "shop_id", "store_id", "user_id", "customer_id", "visitor_id"),
    *("unit", "shop", "store", "user", "customer", "merchant_id", "restaurant_id", "seller_id", "id"),
)
MAX_COLUMNS = 30  # that are examined
VALUES_SAMPLED = 50_000
CHANCE = 1e-4
MIN_SHARE_IN_ONE_ARM = 0.8  # of a column's values; the rest are units that crossed over

_PERSON_OR_SHOP = re.compile(
    r".*(mail|phone|user|customer|client|visitor|member|account|household|subscriber|cookie|kunde|person|buyer"
    r"|shop|store|seller|merchant|restaurant|branch|outlet)(id|no|number|nummer|name|key|hash|address|pseudoid)?|u?uid|deviceid"
)
_PLACE = re.compile(r"(city|town|region|market|site|location|country|state|geo|zone|area)(id|name|code)?")


def randomised_column(table: Table, arm: str, found: str | None, unused: Sequence[str]) -> str | None:
    """`arm` is an expression, `found` the column whose header names a unit, and None means that each row is one."""
    if found and _crosses_arms(table, arm, found):  # such as the shop, in a trial of its customers
        others = (header for header in unused if _is_who(header) and not _crosses_arms(table, arm, header))
        found = next(others, found)
    candidates = sorted((header for header in unused if header != found), key=lambda header: not _is_who(header))
    nested = [header for header in candidates[:MAX_COLUMNS] if _groups_units(table, arm, header, found)]
    if not nested:
        return found
    if len(nested) == 1 and _is_who(nested[0]) and not (found and _is_who(found)):
        return nested[0]
    otherwise = f"--unit {shlex.quote(found)}" if found else option("rows", "units")
    raise InputError(
        f"{table.sheet.path}: each value of {listed(nested)} keeps to one arm, so that may be what was randomised. "
        f"If it was, give --unit {shlex.quote(nested[0])}. If each {found or 'row'} was, give {otherwise}."
    )


def _is_who(header: str) -> bool:
    return bool(_PERSON_OR_SHOP.fullmatch(header_key(header)))


def _crosses_arms(table: Table, arm: str, header: str) -> bool:
    values = _values(table, arm, header, None)
    return bool((~values["loyal"]).mean() > 1 - MIN_SHARE_IN_ONE_ARM)


def _groups_units(table: Table, arm: str, header: str, unit: str | None) -> bool:
    if table.sheet.cells[header].astype("str").str.fullmatch(r"-?\d+[.,]\d*[1-9]\d*").any():
        return False  # an amount
    values = _values(table, arm, header, unit)
    shared = values[values["units"] > 1]
    loyal = shared[shared["loyal"]]
    is_who = _is_who(header) and unit is None
    # With one value in an arm, a column is only another name for the arms, unless it names a place or a shop.
    least = 1 if _is_who(header) or _PLACE.fullmatch(header_key(header)) else 2
    if (
        len(loyal) < MIN_SHARE_IN_ONE_ARM * len(shared) * (not is_who)
        or (loyal["arm"].value_counts() >= least).sum() < 2
    ):
        return False
    shares = values.groupby("arm")["units"].sum().to_numpy() / values["units"].sum()
    by_chance = np.mean(np.sum(shares ** shared["units"].to_numpy(float)[:, None], axis=1))
    return bool(stats.binom.sf(len(loyal) - 1, len(shared), by_chance) < CHANCE)


def _values(table: Table, arm: str, header: str, unit: str | None) -> pd.DataFrame:
    """For a sample of the column's values: their `units`, an `arm` of theirs, and whether they are `loyal` to it."""
    name = table.names[header]
    every = 1 + table.one(f"SELECT approx_count_distinct({name}) FROM cells")[0] // VALUES_SAMPLED
    rows = table.select(value=name, arm=arm, unit=table.names[unit] if unit else "row")
    units = "if(min(unit) = max(unit), 1, greatest(approx_count_distinct(unit), 2))"
    return table.frame(
        f"SELECT {units} AS units, min(arm) AS arm, (min(arm) = max(arm))::INT AS loyal FROM {rows} "
        f"WHERE value IS NOT NULL AND arm IS NOT NULL AND hash(value) % {every} = 0 GROUP BY value"
    ).astype({"loyal": bool})
