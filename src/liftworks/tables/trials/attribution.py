"""Gives each conversion to the user's last click before it, so that an arm that converts slowly loses none."""

from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd

from liftworks.tables.sheets.table import Table

WINDOW_DAYS = 30
IN_TIME = 0.98  # a click is mature once it is as old as the delay of this share of the conversions
SHOWN_DELAYS = 0.7  # of the log's length; where delays reach further, its end hides longer ones
MATURED = "matured_"  # begins the names of the sums over mature clicks


class Attribution(NamedTuple):
    click_day: str  # an expression, which is NULL but for conversions that have a click
    mature_until: date
    still_arriving: bool


def attribute(table: Table, user: str, day: str, clicked: str, converted: str, window: int) -> Attribution | None:
    """All but `window` are expressions. None if the log lacks clicks or conversions."""
    events = table.select(id=user, day=day, clicked=clicked, converted=converted)
    table.run(f"CREATE OR REPLACE TABLE acts AS FROM {events} WHERE clicked OR converted")
    if not all(table.one("SELECT bool_or(clicked), bool_or(converted) FROM acts")):
        return None
    table.run(
        f"""CREATE OR REPLACE TABLE attributed AS
        SELECT own.row, own.day - click.day AS delay, if(delay <= {window}, click.day, NULL) AS click_day
        FROM (FROM acts WHERE converted) own ASOF LEFT JOIN (FROM acts WHERE clicked) click
            ON own.id = click.id AND own.day >= click.day"""
    )
    message = f"Conversions with no click by their user in the {window} days before count only in all_conversions."
    table.note(message, "FROM attributed WHERE click_day IS NULL")
    found = table.frame("SELECT row, click_day::TIMESTAMP AS day, delay FROM attributed WHERE click_day IS NOT NULL")
    delay = int(found["delay"].quantile(IN_TIME, interpolation="higher")) if len(found) else 0
    first, last = table.one(f"SELECT min(day), max(day) FROM {events}")
    return Attribution(
        f"{table.lookup('row', found['row'], pd.to_datetime(found['day']))}::DATE",
        last - timedelta(days=delay),
        SHOWN_DELAYS * (last - first).days < delay < window,
    )
