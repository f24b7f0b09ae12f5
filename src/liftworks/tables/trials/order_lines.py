"""The lines of a long log, summed to orders by the rules of `check_visits`, but with keys in place of ids."""

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.tables.market.exports import MANY_ORDERS
from liftworks.tables.market.visits import OUTLIER
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.trials.id_keys import NO_ID, Keys, are_distinct, mixed, runs

Lines = dict[str, np.ndarray]  # the columns of a `ShopLog`'s visits, each line's `row`, and the key of its `order`

_HEAPS = 16  # an order's lines all lie in one, so that they can be worked through one at a time
_VISITS = ("day", "shop", "customer", "basket", "discount_paid")


class OrderLines:
    def __init__(self) -> None:
        self._heaps: list[list[Lines]] = [[] for _ in range(_HEAPS + 1)]  # the last is for lines without an order id

    def add(self, visits: pd.DataFrame, rows: pd.Index) -> None:
        lines = {name: visits[name].to_numpy() for name in visits} | {"row": rows.to_numpy(dtype=np.int32)}
        numbered = lines["order"] != NO_ID
        lines["order"] = _paired(lines["order"], lines["shop"])
        heaps = np.where(numbered, lines["order"] % _HEAPS, _HEAPS).astype(np.uint8)
        order, edges = np.argsort(heaps, kind="stable"), np.cumsum(np.bincount(heaps, minlength=_HEAPS + 1))
        for heap, some in zip(self._heaps, np.split(order, edges[:-1]), strict=True):
            heap.append(_at(lines, some))

    def visits(self, sheet: Sheet, basket_header: str) -> pd.DataFrame:
        """Call it once. What was changed is noted on `sheet`."""
        loose = self._heaps.pop()
        heaps = [_joined(self._heaps.pop()) for _ in range(_HEAPS)]
        if (key := header_key(basket_header)) not in ("", "basket", "linetotal"):
            _take_once(heaps, "basket", 1 if key.startswith("order") else MANY_ORDERS, sheet)
        if any(np.nansum(heap["discount_paid"]) for heap in heaps):
            _take_once(heaps, "discount_paid", 1, sheet)
        parts = []
        while heaps:
            lines = heaps.pop()
            if (refunds := lines["basket"] < 0).any():
                parts.append(_netted(_summed(_at(lines, ~refunds), sheet), _at(lines, refunds), sheet))
            else:
                parts.append(_summed(lines, sheet))
        while loose:
            lines = loose.pop()
            sheet.note("Refunds that match no order were dropped.", lines["row"][refunds := lines["basket"] < 0])
            parts.append(_at(lines, ~refunds) if refunds.any() else lines)
        for part in parts:
            del part["order"]
        visits = _joined(parts)
        if not len(visits["day"]):
            raise InputError(f"{sheet.path} holds only refunds, cancelled orders or totals. Export the orders as well.")
        if len(sales := visits["basket"][visits["basket"] > 0]):
            large = visits["row"][visits["basket"] > OUTLIER * np.median(sales, overwrite_input=True)]
            sheet.note(f"Baskets over {OUTLIER} times the median were kept. Check their decimal marks.", large)
        return pd.DataFrame({name: visits[name] for name in _VISITS}, copy=False)


def _take_once(heaps: list[Lines], name: str, fewest: int, sheet: Sheet) -> None:
    """Where every order's lines all show one amount, and `fewest` distinct amounts repeat, it is the order's."""
    repeats = []
    for lines in heaps:
        sales = np.flatnonzero(lines["basket"] >= 0)
        order, starts = runs(_paired(lines["order"], lines["day"])[sales])
        amounts = np.nan_to_num(lines[name][sales[order]])
        if (amounts[1:] != amounts[:-1])[~starts[1:]].any():
            return
        repeats.append((lines[name], sales[order][~starts & (amounts > 0)]))
    if len({amount for amounts, places in repeats for amount in np.unique(amounts[places])}) >= fewest:
        for amounts, places in repeats:
            amounts[places] = 0
        sheet.note(f"The order's {name} is repeated on each of its lines, and was taken once.")


def _summed(lines: Lines, sheet: Sheet) -> Lines:
    if are_distinct(lines["order"]):
        return lines
    lines, starts = _in_runs(lines, lines["order"])

    def spread(function: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.repeat(function.reduceat(values, starts), np.diff(starts, append=len(values)))

    # Tills restart their numbers. One order may cross midnight, but has one customer and does not last for days.
    customers = lines["customer"]
    shared = spread(np.logical_or, (customers != NO_ID) & (customers != spread(np.maximum, customers)))
    reused = shared | (spread(np.maximum, lines["day"]) - spread(np.minimum, lines["day"]) > 1)
    if reused.any():
        sheet.note("One order_id on several days or with several customers was read as separate orders.")
        lines, starts = _in_runs(lines, _paired(_paired(lines["order"], lines["day"] * reused), customers * shared))
    if len(starts) < len(lines["order"]):
        sheet.note("Lines of one order_id were summed.")
    orders = {name: np.minimum.reduceat(lines[name], starts) for name in ("day", "shop", "row", "order")}
    orders["customer"] = np.maximum.reduceat(lines["customer"], starts)
    for name in ("basket", "discount_paid"):
        empty = np.isnan(lines[name])
        orders[name] = np.add.reduceat(np.where(empty, 0, lines[name]), starts)
        orders[name][np.logical_and.reduceat(empty, starts)] = np.nan
    return orders


def _netted(orders: Lines, refunds: Lines, sheet: Sheet) -> Lines:
    """Take each refund off the latest order with its id, up to its day."""
    sold = pd.DataFrame({name: orders[name] for name in ("order", "day", "basket")}).reset_index(names="place")
    sold = sold[sold["order"].isin(refunds["order"])].dropna().sort_values(["day", "basket"]).drop(columns="basket")
    found = pd.merge_asof(pd.DataFrame(refunds).sort_values("day"), sold, on="day", by="order")
    sheet.note("Refunds that match no order were dropped.", found["row"][found["place"].isna()].to_numpy())
    found = found.dropna(subset="place")
    sheet.note("Refunds were netted against their orders.", found["row"].to_numpy())
    returned = np.bincount(found["place"].astype(int), found["basket"], minlength=len(orders["basket"]))
    orders["basket"] = orders["basket"] + returned
    sheet.note("Fully refunded orders were dropped.", orders["row"][undone := (returned < 0) & (orders["basket"] <= 0)])
    return _at(orders, ~undone)


def _paired(keys: Keys, others: np.ndarray) -> Keys:
    return mixed(mixed(keys) ^ others.astype(np.uint64))


def _in_runs(lines: Lines, keys: Keys) -> tuple[Lines, np.ndarray]:
    order, starts = runs(keys)
    return _at(lines, order), np.flatnonzero(starts)


def _at(lines: Lines, places: np.ndarray) -> Lines:
    return {name: values[places] for name, values in lines.items()}


def _joined(parts: list[Lines]) -> Lines:
    """It empties the parts a column at a time."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
