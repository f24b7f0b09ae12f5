"""A click model's accuracy against what it gives away, in words and as a plot."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = Mapping[str, float]

ATTACKS = {"leakage_per_batch": "Best attack on one batch", "leakage_run_average": "Best attack on the whole run"}
MAX_PER_BATCH, MAX_RUN_AVERAGE = 0.62, 0.70  # what the default noise is meant to hold the attacks to
NO_GAIN = "The advertiser's features brought no gain in training, so the publisher's own model answers for everyone."


def accuracy(figures: Figures, first_day_held_out: str | None) -> list[str]:
    held_out = f"the days from {first_day_held_out}" if first_day_held_out else "held-out users"
    rows, clicks = figures["shared_validation_rows"], figures["shared_validation_clicks"]
    if math.isnan(figures["auc"]):
        return [f"No AUC can be given: the {rows:,} shared rows of {held_out} hold one class. Give more rows."]
    line = (
        f"AUC for shared users, on {held_out} ({rows:,} rows, {clicks:,} clicks): {figures['auc']:.3f}, "
        f"against {figures['auc_publisher_alone']:.3f} for the publisher alone, and "
        f"{figures['auc_baseline']:.3f} for a logistic regression on its columns."
    )
    if not math.isnan(figures["auc_unshared"]):
        line += f" For other users: {figures['auc_unshared']:.3f}."
    return [line, *[NO_GAIN] * (not figures["federates"])]


def label_leakage(figures: Figures) -> str:
    per_batch, run_average = (figures[name] for name in ATTACKS)
    line = (
        f"Label leakage, as an attacker's AUC where 0.5 is a guess: {per_batch:.2f} from one batch, "
        f"{run_average:.2f} from the whole run."
    )
    if per_batch > MAX_PER_BATCH or run_average > MAX_RUN_AVERAGE:
        line += " That is more than usual. A higher --gradient-noise lowers it; with few clicks, chance raises it."
    return f"{line} Each label has differential privacy, with epsilon {figures['label_epsilon']:g}."


def feature_leakage(figures: Figures) -> str:
    """From the advertiser's own figures."""
    guarantee = "There is no differential privacy, since --embedding-noise is 0."
    if math.isfinite(epsilon := figures["epsilon"]):
        guarantee = (
            f"Differential privacy, at delta 1e-5: epsilon {figures['epsilon_per_release']:,.1f} for one embedding, "
            f"and {epsilon:,.1f} for the whole training{', which is no real guarantee' if epsilon > 20 else ''}."
        )
    return (
        f"Feature leakage: with a cut of {figures['cut']} and noise of {figures['embedding_noise']:.2f}, a publisher "
        f"who knew some users' features could rebuild {figures['features_rebuilt']:.0%} of the variance in the "
        f"others', and {figures['worst_feature_rebuilt']:.0%} in the most exposed. {guarantee}"
    )


def run_plot(curve: Sequence[Figures], alone: float, simulated: bool) -> "Figure":
    """One training, with a point for each epoch."""
    title = f"AUC against label leakage, by epoch{' (simulated)' if simulated else ''}"
    return leakage_plot({str(epoch): figures for epoch, figures in enumerate(curve, start=1)}, alone, title)


def leakage_plot(points: Mapping[str, Figures], alone: float, title: str) -> "Figure":
    """Each labelled point has an `auc` and the ATTACKS. `alone` is the AUC of the publisher's own model."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4.4), dpi=100, layout="constrained")
    axes = figure.add_subplot()
    aucs = [point["auc"] for point in points.values()]
    for (name, attack), marker in zip(ATTACKS.items(), "so", strict=True):
        axes.plot([point[name] for point in points.values()], aucs, marker=marker, markersize=4, label=attack)
    for label, point in points.items():
        place = point["leakage_run_average"], point["auc"]
        axes.annotate(label, place, xytext=(5, -9), textcoords="offset points", fontsize=8)
    axes.axhline(alone, color="0.5", linestyle="--", linewidth=1, label="The publisher alone")
    axes.margins(y=0.15)
    axes.set_xlim(0.5, max(0.75, axes.get_xlim()[1]))
    axes.set(xlabel="The attacker's AUC on labels (0.5 is a guess)", ylabel="The model's AUC for shared users")
    axes.set_title(title, fontsize=11)
    axes.legend(frameon=False, loc="center right", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
