"""The demo's trial: the recommended menus are tried in the simulator, and the model learns from it."""

from pathlib import Path
from typing import Any

from liftworks.flows.ab.design import design
from liftworks.flows.ab.evaluate import evaluate
from liftworks.flows.campaigns.retrain import retrain
from liftworks.flows.paths import next_free_folder
from liftworks.tasks.reporting import Outcome

WEEKS = 8


def try_the_menus(market: dict[str, Any], data: Path, folder: Path, model: str, seed: int) -> Outcome:
    """Design the trial, run the weeks, evaluate, and retrain `model`. Call it within a flow.

    `market` holds the settings of the simulated market whose log is in `data`, and `folder` its menus.csv.
    """
    from liftworks.tasks.ab.simulation import run_weeks

    trial = next_free_folder(folder / "trial")
    designed = design(data=str(data), menus=str(folder / "menus.csv"), weeks=WEEKS, out=str(trial), seed=seed)
    later, truth = run_weeks(market, WEEKS, trial)
    results = evaluate(data=str(later), out=str(trial), assignment=str(trial / "assignment.csv"))
    retrained = retrain(data=str(later), model=model, seed=seed)
    lines = [*designed.lines, *results.lines, truth, *retrained.lines]
    return Outcome(lines, [*designed.files, later, *results.files], retrained.model, retrained.version)
