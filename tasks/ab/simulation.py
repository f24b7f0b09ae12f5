"""The task that runs a designed trial in the simulated market."""

from pathlib import Path
from typing import Any

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ab.plan import MenuPlan, TrialPlan
from liftworks.experiments.market import Market


@task(name="Run the trial's weeks", cache_policy=NO_CACHE)
def run_weeks(market: dict[str, Any], weeks: int, trial: Path) -> tuple[Path, str]:
    """The folder of the longer log, and a sentence on the true lift. The design is in `trial`, with no varied menus."""
    before, plan = Market(**market), TrialPlan.load(trial)
    assert isinstance(plan, MenuPlan)
    before.continued(weeks, pd.read_csv(trial / "campaigns.csv")).write(folder := trial / "simulated-market")
    old, new = (sum(before.true_week(shop, plan.menu(shop, arm, 0))[0] for shop in plan.menus) for arm in plan.split)
    return folder, f"By the simulator's truth, the new menus change these shops' net GMV by {new / old - 1:+.1%}."
