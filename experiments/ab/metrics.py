"""What is measured: the two papers' presets, and the user's own metrics."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from liftworks.errors import InputError
from liftworks.tables.trials.attribution import MATURED
from liftworks.tables.trials.units import Units


@dataclass(frozen=True)
class Metric:
    """A ratio of two sums over the units, or without `denom` a mean. Each is its first column less any others."""

    name: str
    numer: tuple[str, ...]
    denom: tuple[str, ...] = ()
    lower_is_better: bool = False
    is_share: bool = False  # shown as a percentage
    definition: str = ""
    neutral: bool = False  # it can be higher or lower, and neither is better
    mechanical: bool = False  # a new menu moves it even if no customer responds
    once: bool = False  # a unit counts as 1 at most

    @property
    def columns(self) -> tuple[str, ...]:
        return self.numer + self.denom

    @property
    def meaning(self) -> str:
        if self.definition:
            return self.definition
        if self.once:
            return f"The share of units for which {self.numer[0]} is yes."
        return f"The sum of {self.numer[0]}, over " + (f"that of {self.denom[0]}." if self.denom else "the units.")


def total(term: Sequence[str], sums: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value of a metric's `numer` or `denom` for each unit."""
    first, *others = (sums[column].astype("float64", copy=False) for column in term)
    return first - sum(others) if others else first


def _amount(name: str, column: str, definition: str) -> Metric:
    return Metric(name, (column,), definition=definition)


def _ratio(name: str, numer: str, denom: str, definition: str, **flags: bool) -> Metric:
    return Metric(name, (numer,), (denom,), definition=definition, **flags)


_share = partial(_ratio, is_share=True)


def _mechanical_metric(*metrics: Metric) -> list[Metric]:
    return [replace(metric, neutral=True, mechanical=True) for metric in metrics]


GUARDRAIL, DISCOUNT_COST, BASKET_SHIFT = "profit", "discount_cost", "basket_shift"
NEAR = 0.3  # of a threshold

PRESETS = {
    "shops": (
        _amount("gmv", "net_gmv", "Sales after discounts."),
        _amount(GUARDRAIL, "profit", "The margin on baskets, less discounts."),
        _amount("orders", "orders", "The number of orders."),
        _ratio("order_value", "net_gmv", "orders", "The average order, after its discount."),
        _share(
            BASKET_SHIFT,
            "reaching_orders",
            "near_orders",
            f"Of the orders within {NEAR:.0%} of a threshold on trial, the share that reach it. Top-ups raise it.",
            neutral=True,
        ),
        _share("ctr", "visits", "displays", "The share of displays that led to a visit."),
        _share("cvr", "orders", "visits", "The share of visits that led to an order."),
        *_mechanical_metric(
            _amount(DISCOUNT_COST, "discounts", "The discounts paid."),
            _share("triggered_share", "triggered_orders", "orders", "The share of orders that got a discount."),
            _ratio("triggered_order_value", "triggered_net_gmv", "triggered_orders", "The average of those orders."),
            Metric(
                "untriggered_order_value",
                ("net_gmv", "triggered_net_gmv"),
                ("orders", "triggered_orders"),
                definition="The average order that got no discount.",
            ),
        ),
    ),
    "ads": (
        _amount("displays", "displays", "The ads shown."),
        _amount("clicks", "clicks", "The ads clicked."),
        _amount("income", "income", "What the advertiser paid the publisher."),
        _share("ctr", "clicks", "displays", "The share of displays that were clicked."),
        _share("cvr", "conversions", "clicks", "Conversions for each click."),
        _ratio("cpa", "income", "conversions", "The advertiser's cost for each conversion.", lower_is_better=True),
        _share(
            "nthr_p",
            "non_target_clicks",
            "clicks",
            "The share of clicks by users on the non-targeting list, as the publisher's filter has it.",
            lower_is_better=True,
        ),
        _share(
            "nthr_a",
            "advertiser_non_target_clicks",
            "clicks",
            "The share of clicks by users on the non-targeting list, by the advertiser's records.",
            lower_is_better=True,
        ),
    ),
}
ROAS = _ratio("roas", "value", "income", "Return on ad spend: the conversions' value for each unit of money spent.")
PRIMARY = {"shops": "gmv", "ads": "ctr"}
_LOWER_IS_BETTER = re.compile(
    r"(?<![a-z])(cpa|cpc|cac|nthr|(discount|coupon|voucher|rebate|cost|refund|complaint|error|bounce)s?|rabatt|returns|non.?target"
    r"|churn(ed)?|unsubscribe(r?s|d)?|bounced|cancel(l?ed|lations?|s)?|refunded|latency)(?![a-z])"
)
_NET_OF = re.compile(r"(?<![a-z])(after|net.of|less|excl|without|before|no)(?![a-z])")  # as in sales_after_discount


def columns_of(metrics: Collection[Metric]) -> list[str]:
    return list(dict.fromkeys(column for metric in metrics for column in metric.columns))


def parse_metric(text: str) -> Metric:
    """From COLUMN, NAME=COLUMN or NAME=NUMERATOR/DENOMINATOR."""
    name, named, formula = (part.strip() for part in text.partition("="))
    if named and not name:  # a header that begins with the sign
        name, named = text.strip(), ""
    numer, divided, denom = (part.strip() for part in formula.partition("/")) if named else (name, "", "")
    if not (name and numer) or (divided and not denom) or "/" in denom:
        raise InputError(
            f"--metric takes COLUMN or NAME=NUMERATOR/DENOMINATOR, such as ctr=clicks/views, not {text!r}."
        )
    return Metric(name, (numer,), (denom,) if denom else (), lower_is_better=_is_lower_better(name))


def _is_lower_better(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(
        (found := _LOWER_IS_BETTER.search(words))
        and not _NET_OF.search(head := words[: found.start()])
        and not re.search(r"[a-z].per.$", head)
    )


def fitted(metric: Metric, units: Units) -> Metric:
    """A mean of yes or no counts a unit once, and a rate of conversion takes only the clicks that have had time."""
    if not metric.denom:
        return replace(metric, once=True) if metric.numer[0] in units.yes_no else metric
    if "conversions" not in metric.columns or any(MATURED + name not in units.after for name in metric.columns):
        return metric
    numer, denom = (tuple(MATURED + name for name in term) for term in (metric.numer, metric.denom))
    return replace(metric, numer=numer, denom=denom, definition=metric.meaning)


def choose_metrics(
    preset: str, own: Sequence[Metric], lower_is_better: Collection[str], available: Collection[str]
) -> tuple[list[Metric], dict[str, list[str]]]:
    """The metrics that the available columns allow, and for each of the preset's others the columns that it lacks."""
    known = {metric.name: metric for metric in PRESETS.get(preset, ())} | {metric.name: metric for metric in own}
    lacking = {name: sorted(set(metric.columns) - set(available)) for name, metric in known.items()}
    for metric in own:
        if lacking[metric.name]:
            raise InputError(
                f"The metric {metric.name!r} needs {lacking[metric.name][0]!r}, and the logs give "
                f"{', '.join(available)}. Use those."
            )
    if all(lacking.values()):
        raise InputError(
            f"No metric of --preset {preset} can be computed: it reads {', '.join(columns_of(PRESETS[preset]))}. "
            "Name your headers with --column, or your own metrics with --metric."
        )
    if unknown := sorted(set(lower_is_better) - known.keys()):
        raise InputError(f"--lower-is-better names {unknown[0]!r}, and the metrics are {', '.join(known)}.")
    chosen = [metric for name, metric in known.items() if not lacking[name]]
    chosen = [replace(each, lower_is_better=True) if each.name in lower_is_better else each for each in chosen]
    return chosen, {name: columns for name, columns in lacking.items() if columns}
