"""Tasks on the simulated market. It is passed as its settings, from which it is always the same."""

from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.market import Market
from liftworks.tables import read_menus
from liftworks.tasks import reporting


@task(name="Simulate a market", cache_policy=NO_CACHE)
def simulate(market: dict[str, Any], folder: Path) -> Path:
    Market(**market).write(folder)
    return folder


@task(name="Judge the menus by the truth", cache_policy=NO_CACHE)
def judge_menus(market: dict[str, Any], menus: Path) -> str:
    reporting.say("Finding the truly best menus in the simulator, to compare with.")
    verdict = Market(**market).judge(read_menus(menus))
    line = (
        f"By the simulator's truth, the lift is {verdict.lift:+.1%}, and profit changes by {verdict.profit:+.1%}. "
        f"Shops made worse by over 1%: {verdict.shops_worse} of {len(verdict.lifts)}. The most net GMV that menus "
        f"could bring, at any cost to profit, is {verdict.best_lift:+.1%}."
    )
    reporting.publish("demo", "The menus against the simulated truth", reporting.text(line))
    return line
