"""From tables to tensors: vocabularies, the scale of each shop, and the user's own features."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from liftworks.errors import InputError
from liftworks.models.dmcnet.batch import Batch, Exposures, TierTensors, Visits
from liftworks.models.dmcnet.exposures import OFFER, OWN, VISIT, ExposureLog
from liftworks.models.dmcnet.history import WINDOWS, day_numbers, histories
from liftworks.tables import Dataset

AGE_EDGES = (25, 35, 45, 55, 65)
AGE_BANDS = len(AGE_EDGES) + 2  # with the unknown slot
QUANTILES = 33
MIN_ROWS = 5  # a customer or a word seen less often shares the unknown slot
POOLED_ORDERS = 3  # a shop's scale starts from its category's, which counts as this many orders


class Context(NamedTuple):
    """What is known around a row: earlier visits, and the attributes of shops and customers."""

    visits: pd.DataFrame
    shops: pd.DataFrame
    customers: pd.DataFrame

    @classmethod
    def of(cls, dataset: Dataset) -> "Context":
        columns = [*VISIT, "basket"]
        visits = pd.DataFrame(columns=columns) if dataset.visits is None else dataset.visits[columns]
        return cls(visits, dataset.shops, dataset.customers)

    def shop(self, ids: pd.Series, column: str) -> pd.Series:
        return self.shops.set_index("shop_id")[column].reindex(ids)

    def customer(self, ids: pd.Series, column: str) -> pd.Series:
        return self.customers.set_index("customer_id")[column].reindex(ids)


@dataclass(frozen=True)
class Encoder:
    """Everything fitted about the inputs. It holds plain values, and is stored as JSON."""

    vocabularies: dict[str, list[str]]
    words: dict[str, list[str]]  # the user's categorical features
    quantiles: dict[str, list[float]]  # the user's numeric features
    scales: dict[str, float]  # each shop's typical basket, in cents
    unit: float  # the market's typical basket or, in an offers log, threshold
    spread: float  # the standard deviation of log baskets about their shops' scales
    ceiling: float  # the amount that the last step of the isotonic code stands for
    first_day: int
    last_day: int

    @classmethod
    def fit(cls, dataset: Dataset, until: pd.Timestamp) -> "Encoder":
        """Amounts are measured on the days up to `until`. Ids get a slot whenever they appear."""
        log = dataset.offers if dataset.visits is None else dataset.visits
        assert log is not None
        known = log[log["date"] <= until]
        own = [] if dataset.offers is None else [column for column in log if column not in OFFER]
        numeric = [column for column in own if pd.api.types.is_numeric_dtype(log[column])]
        amounts = known["threshold" if dataset.visits is None else "basket"].dropna().astype(float)
        amounts = amounts[amounts > 0]
        unit = float(amounts.median()) if len(amounts) else 100.0
        scales, spread = pd.Series(dtype=float), 0.5
        if dataset.visits is not None and len(amounts) > 1:
            scales = shop_scales(Context.of(dataset)._replace(visits=known), unit)
            spread = float(np.log(amounts / known["shop_id"][amounts.index].map(scales)).std())
        first_day, last_day = day_numbers(pd.Series([dataset.first_day, dataset.last_day])).tolist()
        return cls(
            vocabularies={
                "shop": _vocabulary(log["shop_id"]),
                "city": _vocabulary(dataset.shops["city"]),
                "category": _vocabulary(dataset.shops["category"]),
                "customer": _vocabulary(log["customer_id"], MIN_ROWS),
                "gender": _vocabulary(dataset.customers["gender"], MIN_ROWS),
            },
            words={column: _vocabulary(log[column], MIN_ROWS) for column in own if column not in numeric},
            quantiles={column: _quantiles(known[column]) for column in numeric},
            scales=scales.to_dict(),
            unit=unit,
            spread=float(np.clip(spread, 0.2, 1.5)),
            ceiling=max(float(amounts.quantile(0.999)) if len(amounts) else 0.0, 4 * unit),
            first_day=first_day,
            last_day=last_day,
        )

    def with_all_days(self, dataset: Dataset) -> "Encoder":
        """With shops' scales measured on the whole log. The rest stays: a network's shape and inputs rest on it."""
        if dataset.visits is None:
            return self
        return replace(self, scales=shop_scales(Context.of(dataset), self.unit).to_dict())

    def size(self, name: str) -> int:
        return len(self.vocabularies[name]) + 1

    @property
    def weeks(self) -> int:
        return self.last_day // 7 - self.first_day // 7 + 2

    @property
    def numbers(self) -> int:
        return len(WINDOWS) + 2 * len(self.quantiles)

    def scale_of(self, shop_ids: pd.Series, context: Context) -> np.ndarray:
        """A shop that training did not see takes its scale from the context's orders, or else from the market."""
        codes, shops = pd.factorize(shop_ids)
        scales = pd.Series(self.scales, dtype=float).reindex(shops)
        if scales.isna().any() and len(context.visits):
            scales = scales.fillna(shop_scales(context, self.unit))
        return scales.fillna(self.unit).to_numpy()[codes]

    def encode(self, shown: ExposureLog, context: Context) -> Batch:
        return Batch(self._exposures(shown, context), self._visits(shown.rows, context))

    def _exposures(self, shown: ExposureLog, context: Context) -> Exposures:
        table, shops = shown.exposures, shown.exposures["shop_id"]
        week = day_numbers(table["date"]) // 7 - self.first_day // 7 + 1
        rows = pd.Series(np.bincount(shown.rows["exposure"], minlength=len(table)))
        pace = rows.groupby(shops).transform("sum") / table["weeks"].groupby(shops).transform("sum")
        return Exposures(
            _slots(shops, self.vocabularies["shop"]),
            _slots(context.shop(shops, "city"), self.vocabularies["city"]),
            _slots(context.shop(shops, "category"), self.vocabularies["category"]),
            torch.tensor(np.where((week > 0) & (week < self.weeks), week, 0)),
            _floats(self.scale_of(shops, context)),
            _floats(pace * table["weeks"]),
            torch.ones(len(table)),
            *TierTensors.of(table["menu"].tolist()),
        )

    def _visits(self, rows: pd.DataFrame, context: Context) -> Visits:
        if missing := [column for column in (*self.quantiles, *self.words) if OWN + column not in rows]:
            raise InputError(f"The model was trained with columns that these offers lack: {', '.join(missing)}.")
        scales = self.scale_of(context.visits["shop_id"], context)
        customer_history, shop_history = histories(rows, context.visits, scales, self.unit)
        own = [_ranks(rows[OWN + column].rename(column), edges) for column, edges in self.quantiles.items()]
        words = [_slots(_as_words(rows[OWN + column]), vocabulary) for column, vocabulary in self.words.items()]
        age = context.customer(rows["customer_id"], "age").to_numpy(float, na_value=np.nan)
        blank = pd.Series(0, rows.index)
        return Visits(
            exposure=torch.tensor(rows["exposure"].to_numpy(np.int64)),
            customer=_slots(rows["customer_id"], self.vocabularies["customer"]),
            age=torch.tensor(np.where(np.isnan(age), 0, np.digitize(age, AGE_EDGES) + 1)),
            gender=_slots(context.customer(rows["customer_id"], "gender"), self.vocabularies["gender"]),
            weekday=torch.tensor(day_numbers(rows["date"]) % 7),
            history=_floats(customer_history),
            numbers=_floats(np.hstack([shop_history, *own])),
            words=torch.stack(words, 1) if words else torch.zeros(len(rows), 0, dtype=torch.long),
            basket=_floats(rows.get("basket", blank * np.nan).to_numpy(float, na_value=np.nan)),
            target=torch.tensor(rows.get("target", blank).to_numpy(np.int64)),
            triggered=_floats(rows.get("triggered", blank)),
        )


def shop_scales(context: Context, unit: float) -> pd.Series:
    """Each shop's geometric mean basket, drawn towards its category's when it has few orders."""
    orders = context.visits[context.visits["basket"].fillna(0) > 0]
    shops = np.log(orders["basket"].astype(float) / unit).groupby(orders["shop_id"]).agg(["sum", "size"])
    peers = shops.groupby(context.shop(shops.index, "category"), dropna=False).transform("sum")
    pooled = peers["sum"] / peers["size"]
    return unit * np.exp((shops["sum"] + POOLED_ORDERS * pooled) / (shops["size"] + POOLED_ORDERS))


def _vocabulary(values: pd.Series, least: int = 1) -> list[str]:
    counts = values.value_counts()
    return sorted(counts.index[counts >= least])


def _slots(values: pd.Series, vocabulary: list[str]) -> torch.Tensor:
    return torch.tensor(pd.Index(vocabulary, dtype="str").get_indexer(values.astype("str")) + 1)


def _as_words(values: pd.Series) -> pd.Series:
    """A file to score may hold only those of a feature's words that look like numbers, and so be read as numbers."""
    return values.astype("str").str.removesuffix(".0") if pd.api.types.is_float_dtype(values) else values


def _floats(values: np.ndarray | pd.Series) -> torch.Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float32))


def _quantiles(values: pd.Series) -> list[float]:
    finite = values[np.isfinite(values)]
    return np.quantile(finite if len(finite) else [0], np.linspace(0, 1, QUANTILES)).tolist()


def _ranks(values: pd.Series, quantiles: list[float]) -> np.ndarray:
    """A feature as its rank among the training values, from -1 to 1, and a flag for where it is missing."""
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    if (unreadable := np.isnan(numbers) & values.notna().to_numpy()).any():
        raise InputError(
            f"Column {values.name} held numbers in training, but here holds {values[unreadable].iloc[0]!r}."
        )
    knots = pd.Series(np.linspace(-1, 1, len(quantiles))).groupby(np.array(quantiles)).mean()
    missing = np.isnan(numbers)
    return np.column_stack([np.where(missing, 0, np.interp(numbers, knots.index, knots)), missing])
