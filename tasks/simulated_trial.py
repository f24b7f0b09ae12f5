"""The task that runs a designed trial in the simulated market."""

from pathlib import Path
from typing import Any

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.market import Market


@task(name="Run the trial's weeks", cache_policy=NO_CACHE)
def run_weeks(market: dict[str, Any], weeks: int, trial: Path) -> tuple[Path, str]:
    """The folder of the longer log, and a sentence on the true lift. The design is in `trial`, with no varied menus."""
    before, arms = Market(**market), pd.read_csv(trial / "assignment.csv")
    after = before.continued(weeks, pd.read_csv(trial / "campaigns.csv"))
    after.write(folder := trial / "simulated-market")
    treated = arms.loc[arms["arm"] != "control", "shop_id"]
    old, new = (sum(before.true_week(shop, each.current_menu(shop))[0] for shop in treated) for each in (before, after))
    return folder, f"By the simulator's truth, the treated shops' net GMV changed by {new / old - 1:+.1%}."
