"""What shops charge for delivery, which is what free delivery is worth."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.amounts import to_cents
from liftworks.tables.market import schemas
from liftworks.tables.market.dataset import EVERY_SHOP, RECENT
from liftworks.tables.market.lines import Lines
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.table import Table

COLUMN = "delivery_paid"


@dataclass(frozen=True)
class DeliveryFees:
    """`given` is the user's word for every shop. `charges` has each shop's rows of date, fee and orders, by fee."""

    given: int | None = None
    charges: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, conventions: Conventions, checked: Table | None = None) -> "DeliveryFees":
        """`checked` is a log whose visits are in the relation `lines`."""
        if conventions.delivery_fee:
            return cls(to_cents(conventions.delivery_fee))
        if not checked or COLUMN not in checked.arrow("FROM lines LIMIT 0").column_names:
            return cls()
        charges = checked.frame(
            f"""SELECT shop_id, date::TIMESTAMP AS date, {COLUMN} AS fee, count(*) AS orders FROM lines
            WHERE {COLUMN} > 0 AND basket NOT NULL GROUP BY ALL ORDER BY fee"""
        )
        return cls(charges=dict(iter(charges.groupby("shop_id"))))

    def at(self, shop_id: str, day: pd.Timestamp | None = None) -> int | None:
        """The median of the last eight weeks in which orders were charged, up to `day` if there were any by then."""
        if self.given or shop_id not in self.charges:
            return self.given
        dates, fees, orders = (self.charges[shop_id][name].to_numpy() for name in ("date", "fee", "orders"))
        until = dates.max() if pd.isna(day) else max(np.datetime64(day), dates.min() + RECENT.to_timedelta64())
        last = dates[dates <= until].max()
        counts = np.cumsum(orders * ((dates <= last) & (dates > last - RECENT.to_timedelta64())))
        return int(fees[np.searchsorted(counts, counts[-1] / 2)])

    def latest(self) -> dict[str, int]:
        """As `Dataset.delivery_fees`."""
        return {EVERY_SHOP: self.given} if self.given else {shop: self.at(shop) or 0 for shop in self.charges}


def delivery_paid(lines: Lines) -> str:
    """Each line's charge in cents, or empty. A log is never refused over a column that only a synonym points to."""
    table = lines.table
    if header := lines.header(COLUMN):
        try:
            return f"abs({sql.cents(table, header)})"
        except InputError as error:
            raise InputError(f"{error} If it is not needed, give {option(COLUMN, '', 'column')}.") from None
    headers = {header_key(header): header for header in [*lines.columns.spare, lines.header("shipping") or ""]}
    for word in () if COLUMN in lines.mapping else schemas.DELIVERY_PAID:
        if header := headers.get(header_key(word)):
            with suppress(InputError):  # such as the name of a carrier
                cents = f"abs({sql.cents(table, header)})"
                if table.one(f"FROM {table.select(fee=cents)} WHERE fee NOT IN (0, 100) LIMIT 1"):  # nor a yes or no
                    table.sheet.note(f"The column {header!r} was read as {COLUMN!r}.")
                    return cents
    return ""
