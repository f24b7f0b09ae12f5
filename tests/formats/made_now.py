"""The settings and inputs that the samples were made with."""

from types import SimpleNamespace

import pandas as pd
from optuna.distributions import FloatDistribution

from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.jobs import masking
from liftworks.jobs.language.program import Mask, Selection
from liftworks.reports.trial_files import write_evaluation
from liftworks.tables.clicks import read_users

CHECKPOINTED = {"epochs": 2, "batch_size": 64, "bottom": (8,), "interactive": 8, "top": (4,)}
SPACE, DEFAULTS = (
    {"learning_rate": FloatDistribution(0.005, 0.06, log=True)},
    SimpleNamespace(learning_rate=0.02, seed=0),
)


def trial_files(folder):
    rows = [{"unit": unit, "arm": "old" if unit % 2 else "new", "sales": 10 + unit % 7} for unit in range(41)]
    pd.DataFrame(rows).to_csv(folder / "units.csv", index=False)
    (folder / "SIMULATED.txt").write_text("A formula made this data.\n")
    write_evaluation(evaluate_trial(folder / "units.csv", control="old", metrics=["sales"]), folder)


def masked(city, home):
    (home / "users.csv").write_text(f"id,city\n1,{city}\n")
    selection = Selection(party="acme", table="users", masks=[Mask(kind="hash", column="city")])
    return (
        read_users(masking.masked_view(home / "users.csv", selection, home), home).features.column("city").cells.item()
    )
