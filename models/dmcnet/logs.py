"""A data set as the networks see it, cut by time."""

import numpy as np
import pandas as pd

from liftworks.errors import InputError
from liftworks.models.dmcnet.exposures import ExposureLog, exposures_of_offers, exposures_of_visits
from liftworks.models.dmcnet.history import DAY_ZERO, day_numbers
from liftworks.models.dmcnet.network import LogKind
from liftworks.models.dmcnet.open_days import MAX_IDLE_DAYS, logged_days
from liftworks.tables import Dataset, menu_calendar
from liftworks.tables.market.campaign_arms import arm_spells

MIN_DAYS, MIN_ORDERS = 7, 30
VALIDATION_SHARE = 0.15
STRAY_AFTER = pd.Timedelta(weeks=4)


def kind_of(dataset: Dataset) -> LogKind:
    if dataset.visits is None:
        return "offers"
    return "orders" if dataset.orders_only else "visits"


def exposure_log_of(dataset: Dataset, after: pd.Timestamp | None = None) -> ExposureLog:
    """The log's exposures, from the day that follows `after`."""
    if dataset.visits is not None:
        arms = arm_spells(dataset.campaign_arms, dataset.first_day, dataset.last_day)
        return exposures_of_visits(dataset.visits, menu_calendar(dataset), arms, after)
    return exposures_of_offers(dataset.log if after is None else dataset.log[dataset.log["date"] > after])


def without_stray_dates(dataset: Dataset) -> Dataset:
    """Up to the last day that the log really covers, since everything is measured back from there."""
    if dataset.visits is None:
        return dataset
    last = pd.Timestamp(DAY_ZERO + logged_days(dataset.visits["date"])[-1])
    # A thin last day is an export made in the morning, and a campaign that starts on it is the current one.
    return dataset.until(last) if (dataset.last_day - last).days > 1 else dataset


def missing_days_note(dataset: Dataset) -> str:
    """A sentence on the days that all shops' figures leave out. Empty if there are none."""
    days = day_numbers(dataset.log["date"])
    logged = logged_days(dataset.log["date"])
    if not len(holes := np.setdiff1d(np.arange(days.min(), days.max() + 1), logged)):
        return ""
    rows = np.isin(days, holes).sum()
    return (
        f"Days with next to no rows were taken for holes in the export, and left out: {len(holes):,}, the last on "
        f"{DAY_ZERO + holes[-1]}.{f' Rows dated on them: {rows:,}.' if rows else ''}"
    )


def check_dates(dataset: Dataset) -> None:
    _check_last_days(dataset.log["date"])
    apart = dataset.log["date"].drop_duplicates().sort_values().diff().dt.days.median()
    if dataset.visits is not None and apart > MAX_IDLE_DAYS:
        raise InputError(
            f"The values of column date lie about {apart:.0f} days apart, so they may name months or other periods. "
            "Weekly figures need the day of each order. Export that."
        )


def _check_last_days(dates: pd.Series) -> None:
    """Rows so late are more than strays: their year may be mistyped, or their day and month swapped."""
    usual_end = dates.quantile(0.99, interpolation="lower")
    days = dates[dates >= usual_end].drop_duplicates().sort_values()
    if (late := days[days.diff() > STRAY_AFTER]).size:
        raise InputError(
            f"Column date jumps to {late.iloc[0]:%Y-%m-%d}, over {STRAY_AFTER.days} days past all earlier rows, for "
            f"only {(dates >= late.iloc[0]).sum():,} rows. Correct those dates, or remove the rows."
        )


def check_enough(dataset: Dataset) -> None:
    check_dates(dataset)
    days = (dataset.last_day - dataset.first_day).days + 1
    if days < MIN_DAYS or dataset.log["date"].nunique() < 2:
        raise InputError(
            f"The log runs from {dataset.first_day:%Y-%m-%d} to {dataset.last_day:%Y-%m-%d}, and at least "
            f"{MIN_DAYS} days of history are needed. Export a longer period; eight weeks or more is best."
        )
    if dataset.visits is None:
        if dataset.log["triggered"].nunique() < 2:
            raise InputError("Column triggered has one value throughout. Training needs used and unused offers.")
    elif (orders := int((dataset.visits["basket"] > 0).sum())) < MIN_ORDERS:
        raise InputError(f"The log holds {orders} orders, and at least {MIN_ORDERS} are needed. Export more of them.")


def last_training_day(dataset: Dataset) -> pd.Timestamp:
    """The days after this one, which hold about the last 15% of the rows, are for validation."""
    dates = dataset.log["date"]
    earlier = dates[dates < dataset.last_day]
    return min(dates.quantile(1 - VALIDATION_SHARE, interpolation="lower"), earlier.max())
