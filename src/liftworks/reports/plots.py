"""Plots for MLflow runs and Prefect artifacts. They use no pyplot, so any thread may draw them."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure


def calibration_plot(reliabilities: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Each model's `observed` against its `predicted` rates."""
    figure = Figure(figsize=(5, 4.6), dpi=100, layout="constrained")
    axes = figure.add_subplot()
    top = 1.08 * max(rates.to_numpy().max() for rates in reliabilities.values()) or 1
    axes.plot([0, top], [0, top], color="0.7", linestyle="--", linewidth=1, label="Perfect")
    for (name, rates), marker in zip(reliabilities.items(), "os^", strict=False):
        axes.plot(rates["predicted"], rates["observed"], marker=marker, markersize=4, label=name)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted chance of a trigger", ylabel="Observed rate")
    axes.set_title(title, fontsize=11)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
