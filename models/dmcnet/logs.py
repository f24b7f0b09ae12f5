"""A data set as the networks see it, cut by time."""

import pandas as pd

from liftworks.errors import InputError
from liftworks.models.dmcnet.network import LogKind
from liftworks.models.dmcnet.showings import Shown, shown_in_offers, shown_to_visits
from liftworks.tables import Dataset, menu_calendar

LEAST_DAYS, LEAST_ORDERS = 7, 30
VALIDATION_SHARE = 0.15
STRAY_AFTER = pd.Timedelta(weeks=4)


def kind_of(dataset: Dataset) -> LogKind:
    if dataset.visits is None:
        return "offers"
    return "orders" if dataset.orders_only else "visits"


def shown_in(dataset: Dataset, after: pd.Timestamp | None = None) -> Shown:
    """The log's showings, from the day that follows `after`."""
    log = dataset.log if after is None else dataset.log[dataset.log["date"] > after]
    return shown_in_offers(log) if dataset.visits is None else shown_to_visits(log, menu_calendar(dataset))


def check_last_days(dataset: Dataset) -> None:
    """Everything is measured back from the log's last day, so a mistyped year there would make every shop look idle."""
    dates = dataset.log["date"]
    usual_end = dates.quantile(0.99, interpolation="lower")
    days = dates[dates >= usual_end].drop_duplicates().sort_values()
    if (late := days[days.diff() > STRAY_AFTER]).size:
        raise InputError(
            f"Column date jumps to {late.iloc[0]:%Y-%m-%d}, over {STRAY_AFTER.days} days past all earlier rows, for "
            f"only {(dates >= late.iloc[0]).sum():,} rows. Correct those dates, or remove the rows."
        )


def check_enough(dataset: Dataset) -> None:
    check_last_days(dataset)
    days = (dataset.last_day - dataset.first_day).days + 1
    if days < LEAST_DAYS or dataset.log["date"].nunique() < 2:
        raise InputError(
            f"The log runs from {dataset.first_day:%Y-%m-%d} to {dataset.last_day:%Y-%m-%d}, and at least "
            f"{LEAST_DAYS} days of history are needed. Export a longer period; eight weeks or more is best."
        )
    if dataset.visits is None:
        if dataset.log["triggered"].nunique() < 2:
            raise InputError("Column triggered has one value throughout. Training needs used and unused offers.")
    elif (orders := int((dataset.visits["basket"] > 0).sum())) < LEAST_ORDERS:
        raise InputError(f"The log holds {orders} orders, and at least {LEAST_ORDERS} are needed. Export more of them.")


def last_training_day(dataset: Dataset) -> pd.Timestamp:
    """The days after this one, which hold about the last 15% of the rows, are for validation."""
    dates = dataset.log["date"]
    earlier = dates[dates < dataset.last_day]
    return min(dates.quantile(1 - VALIDATION_SHARE, interpolation="lower"), earlier.max())
