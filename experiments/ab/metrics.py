"""What is measured: the two papers' presets, and the user's own metrics."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from liftworks.errors import InputError


@dataclass(frozen=True)
class Metric:
    """A ratio of two sums over the units, or without `denom` a mean. Each is its first column less any others."""

    name: str
    numer: tuple[str, ...]
    denom: tuple[str, ...] = ()
    lower_is_better: bool = False
    is_share: bool = False  # shown as a percentage
    caveat: str = ""  # said of a clear effect

    @property
    def columns(self) -> tuple[str, ...]:
        return self.numer + self.denom


def total(term: Sequence[str], sums: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value of a metric's `numer` or `denom` for each unit."""
    first, *others = (sums[column].astype("float64", copy=False) for column in term)
    return first - sum(others) if others else first


def _share(name: str, numer: str, denom: str, *, lower_is_better: bool = False) -> Metric:
    return Metric(name, (numer,), (denom,), lower_is_better, is_share=True)


_SORTED_BY_MENU = "The menu decides which orders are triggered, so a new one moves this even if no basket changes."

PRESETS = {
    "shops": (
        Metric("gmv", ("net_gmv",)),
        Metric("orders", ("orders",)),
        Metric("order_value", ("net_gmv",), ("orders",)),
        Metric("triggered_order_value", ("triggered_net_gmv",), ("triggered_orders",), caveat=_SORTED_BY_MENU),
        Metric(
            "untriggered_order_value",
            ("net_gmv", "triggered_net_gmv"),
            ("orders", "triggered_orders"),
            caveat=_SORTED_BY_MENU,
        ),
        Metric("triggered_share", ("triggered_orders",), ("orders",), is_share=True, caveat=_SORTED_BY_MENU),
        _share("ctr", "visits", "displays"),
        _share("cvr", "orders", "visits"),
    ),
    "ads": (
        Metric("displays", ("displays",)),
        Metric("clicks", ("clicks",)),
        Metric("income", ("income",)),
        _share("ctr", "clicks", "displays"),
        _share("cvr", "conversions", "clicks"),
        Metric("cpa", ("income",), ("conversions",), lower_is_better=True),
        _share("nthr_p", "non_target_clicks", "clicks", lower_is_better=True),
        _share("nthr_a", "advertiser_non_target_clicks", "clicks", lower_is_better=True),
    ),
}
_LOWER_IS_BETTER = {"cpa", "nthr", "nthr_p", "nthr_a"}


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
    return Metric(name, (numer,), (denom,) if denom else (), lower_is_better=name.lower() in _LOWER_IS_BETTER)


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
