"""Made-up trials."""

import numpy as np
import pandas as pd

from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.trial import evaluate_trial


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def evaluated(frame, folder, control="old", **options):
    return evaluate_trial(saved(frame, folder / "trial.csv"), control, **options)


def row_of(evaluation, metric):
    return evaluation.table().set_index("metric").loc[metric]


def said(evaluation):
    return " ".join([*evaluation.warnings, *(finding.message for finding in evaluation.findings)])


def users(old=200, new=200, lift=0.0, seed=0):
    """One row a user, with a `spend` near 50."""
    arm = np.repeat(["old", "new"], [old, new])
    spend = np.random.default_rng(seed).normal(50, 8, old + new) * (1 + lift * (arm == "new"))
    return pd.DataFrame({"user_id": [f"u{n}" for n in range(old + new)], "arm": arm, "spend": spend.round(2)})


def two_periods(old=200, new=200, lift=0.05, seed=0):
    """Rows before and after, with a `spend` that the before period foretells well."""
    before = users(old, new, seed=seed)
    noise = np.random.default_rng(seed + 1).normal(0, 2, old + new)
    spend = (before["spend"] + noise) * (1 + lift * (before["arm"] == "new"))
    after = before.assign(spend=spend.round(2), period="after")
    return pd.concat([before.assign(period="before"), after], ignore_index=True)


def ad_counts(seed=0):
    """The new arm has half the CPA and a third of the NTHR."""
    frame, rng = users(100, 100).drop(columns="spend"), np.random.default_rng(seed)
    new = frame["arm"] == "new"
    clicks = rng.binomial(displays := rng.poisson(5000, 200), 0.02)
    return frame.assign(
        displays=displays,
        clicks=clicks,
        conversions=rng.binomial(clicks, np.where(new, 0.2, 0.1)),
        income=(clicks * rng.uniform(0.4, 0.6, 200)).round(2),
        non_target_clicks=rng.binomial(clicks, np.where(new, 0.1, 0.3)),
    )


def design_shops(history, menus, split, start, weeks, **options):
    return design_menus(history, menus, start, DesignOptions(split, weeks, "shop", **options))
