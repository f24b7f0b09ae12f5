"""Features from earlier days. A row never sees its own day or a later one."""

import numpy as np
import pandas as pd

DAY_ZERO = np.datetime64("1900-01-01")
WINDOWS = (30, 60, 90)  # days, as in the paper
CUSTOMER_FEATURES = len(WINDOWS) + 3


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Days since a Monday, so that dividing by seven gives the week and the weekday."""
    return (dates.to_numpy("datetime64[D]") - DAY_ZERO).astype(np.int64)


class RunningTotals:
    """Running totals of a log's columns by owner and day."""

    def __init__(self, owners: pd.Series, days: np.ndarray, values: np.ndarray) -> None:
        codes, self._owners = pd.factorize(owners)
        known = codes >= 0  # guests have no history, and never share one
        keys = self._keys(codes[known], days[known])
        order = np.argsort(keys, kind="stable")
        self._sorted = keys[order]
        self._totals = np.vstack([np.zeros(values.shape[1]), values[known][order].cumsum(0)])

    def before(self, owners: pd.Series, days: np.ndarray) -> list[np.ndarray]:
        """Each owner's totals over each of the WINDOWS that end the day before."""
        keys = self._keys(self._owners.get_indexer(owners), days)
        keys, rows = np.unique(keys, return_inverse=True)  # sorted look-ups are several times faster
        until = self._totals[np.searchsorted(self._sorted, keys)]
        return [(until - self._totals[np.searchsorted(self._sorted, keys - window)])[rows] for window in WINDOWS]

    @staticmethod
    def _keys(codes: np.ndarray, days: np.ndarray) -> np.ndarray:
        return (codes.astype(np.int64) << 20) + days


def histories(rows: pd.DataFrame, log: pd.DataFrame, scales: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """The customer's and the shop's history for each of `rows`, from the visits in `log`.

    `scales` is the typical basket of each log row's shop, and `unit` the market's. Totals become monthly rates over
    the days that the log covers, so that its first weeks do not look like a slump.
    """
    if log.empty:
        return np.zeros((len(rows), CUSTOMER_FEATURES), np.float32), np.zeros((len(rows), len(WINDOWS)), np.float32)
    logged = day_numbers(log["date"])
    days = day_numbers(rows["date"]).clip(max=logged.max() + 1)  # past the log's end, the latest history stands
    months = [(days - logged.min()).clip(7, window) / 30 for window in WINDOWS]

    basket = log["basket"].to_numpy(float, na_value=0)
    ordered = log["basket"].notna().to_numpy()
    size = np.log((basket / scales).clip(0.05, 20)) * ordered
    values = np.column_stack([basket / unit, ordered, np.ones(len(log)), size])

    def monthly_gmv(totals: list[np.ndarray]) -> list[np.ndarray]:
        return [np.log1p(total[:, 0].clip(0) / span) for total, span in zip(totals, months, strict=True)]

    customer = RunningTotals(log["customer_id"], logged, values).before(rows["customer_id"], days)
    shop = RunningTotals(log["shop_id"], logged, values[:, :1]).before(rows["shop_id"], days)
    _, orders, visits, sizes = customer[-1].T
    habits = [np.log1p(orders / months[-1]), np.log1p(visits / months[-1]), 4 * sizes / (orders + 2)]
    return (
        np.column_stack(monthly_gmv(customer) + habits).astype(np.float32),
        np.column_stack(monthly_gmv(shop)).astype(np.float32) / 4,
    )
