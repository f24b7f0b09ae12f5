"""The days that a log really covers. A hole in an export is not a slump, and a stray date is not the log's end."""

import numpy as np
import pandas as pd

from liftworks.models.dmcnet.history import day_numbers

MAX_IDLE_DAYS = 7  # days with no row at any shop, however thin the log
THIN = 0.1  # a day with less than this share of its weekday's usual rows is as good as empty
MISSING_ROWS = 12  # a silence in which this many were due is no accident
MIN_SLUMP = 5  # days with rows in one thin stretch: trade went on, as when the largest shop has left
MIN_SHOP_HOLE = 3  # days; a shorter silence at one shop alone is an ordinary closing
USUAL_WEEKS = 17  # around a day, by which its usual rows are judged


def logged_days(dates: pd.Series) -> np.ndarray:
    """The day numbers from the first to the last, less the holes that all shops share."""
    numbers = day_numbers(dates)
    first, last = numbers.min(), numbers.max()
    monday = first - first % 7
    weeks = pd.DataFrame(np.bincount(numbers - monday, minlength=(last // 7 + 1) * 7 - monday).reshape(-1, 7))
    usual = weeks[weeks.any(axis=1)].rolling(USUAL_WEEKS, min_periods=1, center=True).median()
    span = slice(first - monday, last - monday + 1)
    rows, usual = (table.to_numpy().ravel()[span] for table in (weeks, usual.reindex(weeks.index).ffill()))
    thin = rows <= THIN * usual
    holes = (_run_totals(thin, usual) >= MISSING_ROWS) & (_run_totals(thin, rows > 0) < MIN_SLUMP)
    holes |= _run_totals(rows == 0, np.ones(len(rows))) >= MAX_IDLE_DAYS
    return first + np.flatnonzero(~holes)


def open_days(visits: pd.DataFrame) -> pd.DataFrame:
    """`shop_id` and `day` for each logged day from a shop's first visit on, less its own holes.

    `weeks` is the day's length, by how busy its weekday is. The rows are sorted.
    """
    logged, numbers = logged_days(visits["date"]), day_numbers(visits["date"])
    on_logged = np.isin(numbers, logged)
    shop, shops = pd.factorize(visits["shop_id"][on_logged], sort=True)
    day = np.searchsorted(logged, numbers[on_logged])
    # A spare column ends each shop's last run of silence.
    rows = np.bincount(shop * (len(logged) + 1) + day, minlength=len(shops) * (len(logged) + 1)).reshape(len(shops), -1)
    weekdays = np.eye(7)[np.append(logged % 7, 0)]
    opened = rows.cumsum(1) > 0
    opened[:, -1] = False
    trading = opened & (rows[:, ::-1].cumsum(1)[:, ::-1] > 0)
    usual = (rows @ weekdays) / np.maximum(trading @ weekdays, 1) @ weekdays.T
    silent = (opened & (rows == 0)).ravel()
    holes = _run_totals(silent, usual.ravel()) >= MISSING_ROWS
    holes &= _run_totals(silent, np.ones(len(silent))) >= MIN_SHOP_HOLE

    owners, days = np.nonzero(opened & ~holes.reshape(rows.shape))
    busy = (rows.sum(0) @ weekdays + 1) / np.maximum(weekdays[:-1].sum(0), 1)
    busy[weekdays[:-1].sum(0) == 0] = busy[weekdays[:-1].sum(0) > 0].mean() * (len(logged) < 7)
    return pd.DataFrame({"shop_id": shops[owners], "day": logged[days], "weeks": busy[logged[days] % 7] / busy.sum()})


def _run_totals(flags: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each flagged entry, the sum of the values over its unbroken run of flagged ones. Zero for the others."""
    run = (~flags).cumsum()
    return np.bincount(run, values * flags)[run] * flags
