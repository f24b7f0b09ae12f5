"""What a table's columns of outcomes mean, and whether a unit's rows of them may be added up.

Values are SQL expressions.
"""

import re
from collections.abc import Mapping, Sequence

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.table import Table
from liftworks.tables.trials.repeats import could_matter, settle_repeats

_COUNT = re.compile(r"(?i)(?<!s)s$|count|^(n|num|number)[_ ]")
_AVERAGE = re.compile(r"(?i)(?<![a-z])(avg|average|mean|aov|rate|ratio|pct|percent)(?![a-z])")
_ORDER_ID = re.compile(r"(order|transaction|invoice|receipt)(id|no|number)")
_PERSON = re.compile(r"(?i)user|customer|visitor|client|member|mail")
_PLACEHOLDERS = (-1, -9, -99, -999, -9999)


def yes_no_columns(table: Table, values: Mapping[str, str]) -> frozenset[str]:
    """Those of only 0 and 1, unless a plural such as `orders` says that they count something."""
    return frozenset(
        name
        for name, value in values.items()
        if not _COUNT.search(name)
        and not table.one(f"SELECT 1 FROM {table.select(value=value)} WHERE value NOT IN (0, 1) LIMIT 1")
    )


def refuse_placeholders(table: Table, values: Mapping[str, str]) -> None:
    """A column's only negative number, such as -999, stands for an empty cell. `values` is by header."""
    for header, value in values.items():
        rows = table.select(value=value)
        count, least, most = table.one(f"SELECT count(*), min(value), max(value) FROM {rows} WHERE value < 0")
        is_code = least == most and least in _PLACEHOLDERS and could_matter(count, table.rows)
        if is_code and table.one(f"SELECT 1 FROM {rows} WHERE value > 10 LIMIT 1"):  # else it is a score
            table.refuse(
                header, f"FROM {rows} WHERE value < 0", "seems to stand for no value. Write 0, or leave it empty."
            )


def check_sums(
    table: Table,
    keys: Sequence[str],
    values: Mapping[str, str],
    averaged: Sequence[str],
    unused: Sequence[str],
    conventions: Conventions,
) -> int:
    """Returns how many repeated rows were dropped. All names are headers.

    Args:
        keys: The unit, and then the period if there is one.
        averaged: The columns whose mean over the units is a metric.
        unused: Those that the evaluation does not read.
    """
    unit, path, counted = keys[0], table.sheet.path, " OR ".join(f"{value} <> 0" for value in values.values())
    dropped = settle_repeats(table, unit, counted, conventions, detailed=bool(unused))
    if unused:
        used = [header for header in table.names if header not in unused]
        dropped += settle_repeats(table, unit, counted, conventions, detailed=False, only=used)

    means, grouped = [header for header in averaged if header in values], ", ".join(map(table.names.__getitem__, keys))
    uneven = f"SELECT min(n) < max(n) FROM (SELECT count(*) AS n FROM cells GROUP BY {grouped})"
    if (average := next(filter(_AVERAGE.search, means), None)) and table.one(uneven)[0]:
        raise InputError(
            f"{path}: {average!r} is an average, and a unit's rows would be added up. Give its sums as a ratio, such "
            "as --metric order_value=sales/orders, or one row for each unit."
        )
    orders = next((header for header in unused if _ORDER_ID.fullmatch(header_key(header))), None)
    no_sale = f"SELECT 1 FROM {table.select(counted=counted)} WHERE counted IS NOT true LIMIT 1"
    if orders and means and _PERSON.search(unit) and not conventions.answer("buyers") and not table.one(no_sale):
        raise InputError(
            f"{path} has {orders!r} and a sale on every row, so those who bought nothing seem to be missing, and an "
            "arm that wins more buyers could look worse. Add a row with 0 for each of them, or give "
            f"{option('buyers', 'only')} to compare the buyers alone."
        )
    return dropped
