"""`DATA`, a folder of tables or one log, to a `Dataset`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from liftworks.conventions import Conventions, DateOrder, DecimalMark
from liftworks.tables.cells.labels import some_of
from liftworks.tables.layout import is_simulated
from liftworks.tables.market import schemas
from liftworks.tables.market.campaign_arms import parted
from liftworks.tables.market.dataset import (
    MIN_BROWSING,
    RECENT,
    Dataset,
    shops_with_unknown_menus,
    unexplained_orders,
)
from liftworks.tables.market.delivery_fees import DeliveryFees
from liftworks.tables.market.market_files import opened_market
from liftworks.tables.market.prepared import read_prepared
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sources import opened_data


def read_dataset(
    path: Path | str,
    columns: Mapping[str, str] | None = None,
    *,
    dates: DateOrder = "auto",
    decimal: DecimalMark = "auto",
    time_zone: str = "",
    encoding: str = "",
    answers: list[str] | None = None,
    delivery_fee: float | None = None,
) -> Dataset:
    """Read and check a folder or workbook of tables, or one file of visits, orders or offers.

    Args:
        path: The folder or file, or the URL of a database or bucket. A folder made by `write_dataset` opens as it was
            written.
        columns: Our column names to the user's headers, for those that the reader does not recognise.
        dates, decimal, time_zone, encoding, answers, delivery_fee: Answers to what the files leave open; see
            `Conventions`.

    Raises:
        InputError: Naming the file, the row or column, the value and the remedy.
    """
    conventions = Conventions(
        dates=dates, decimal=decimal, time_zone=time_zone, encoding=encoding, answers=answers, delivery_fee=delivery_fee
    )
    with opened_data(path, columns or {}, conventions) as data:
        if data.path.is_dir() and (prepared := read_prepared(data.path)):
            return replace(prepared, delivery_fees=DeliveryFees.of(data.conventions).latest() or prepared.delivery_fees)
        with opened_market(*data) as market:
            frames = {market.kind: market.log_frame()}
            log = frames[market.kind]
            frames |= market.other_tables(log["shop_id"], log["customer_id"])
            campaigns = parted(frames.pop("campaigns", schemas.empty("campaigns")))
            if market.kind == "visits":
                _note_on_visits(market.log.sheet, log, *campaigns.values())
            return Dataset(
                **{table: schemas.canonical(table, frame) for table, frame in frames.items()},
                **campaigns,
                findings=market.findings(),
                simulated=is_simulated(data.path),
                reconciliation=tuple(market.reconciliation),
                delivery_fees=market.fees.latest(),
            )


def _note_on_visits(sheet: Sheet, visits: pd.DataFrame, campaigns: pd.DataFrame, arms: pd.DataFrame) -> None:
    if (empty := visits["basket"].isna()).mean() < MIN_BROWSING:
        sheet.note("So few baskets are empty that the log is taken to hold orders only.", empty)
    orders = unexplained_orders(visits, campaigns, arms)
    shops = shops_with_unknown_menus(visits, orders)
    recent, unknown = orders["date"] > visits["date"].max() - RECENT, orders["shop_id"].isin(shops)
    named = some_of(sorted(shops), 10)
    messages = {
        f"recent discounts, so the current menu of {named} is unknown.": recent & unknown,
        "few discounts, which were taken for coupons. Weekly figures leave them out.": recent & ~unknown,
        "discounts from before the last eight weeks.": ~recent,
    }
    for message, rows in messages.items():
        sheet.note(f"Campaigns do not explain these {message}", rows)
