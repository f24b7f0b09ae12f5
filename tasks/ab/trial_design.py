"""Tasks that design a trial."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.conventions import Conventions
from liftworks.experiments.ab.design import Design
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.traffic_design import design_traffic
from liftworks.menus.request import Request
from liftworks.tasks import reporting, results
from liftworks.tasks.ab import trial_adoptions
from liftworks.tasks.campaigns.data import Prepared

if TYPE_CHECKING:
    from liftworks.registry.versions import ModelVersion

TRAFFIC_WEEKS = 4


@task(name="Choose menus to learn from", cache_policy=NO_CACHE)
def choose_learning_menus(
    prepared: Prepared, model: "ModelVersion", options: DesignOptions, request: Request, budget: float | None
) -> tuple[pd.DataFrame, str]:
    from liftworks.experiments.ab.learning_menus import learning_menus
    from liftworks.registry import dmcnet

    options = replace(options, adopted=prepared.adopted)
    return learning_menus(dmcnet.load(model), prepared.open(), options, request, budget)


@task(name="Compare the designs", cache_policy=NO_CACHE)
def design_trial(prepared: Prepared, menus: pd.DataFrame, start: date | None, options: DesignOptions) -> Design:
    """Without `start`, the trial begins where the log ends."""
    dataset = prepared.open()
    start = start or dataset.last_day.date() + timedelta(days=1)
    return design_menus(dataset, menus, start, replace(options, adopted=trial_adoptions.current_menus(dataset)))


@task(name="Split the traffic", cache_policy=NO_CACHE)
def split_traffic(
    data: Path | str, start: date, options: DesignOptions, headers: Mapping[str, str], conventions: Conventions
) -> Design:
    return design_traffic(
        data,
        options.split,
        start,
        options.weeks or TRAFFIC_WEEKS,
        control=options.control,
        lift=options.lift,
        seed=options.seed,
        headers=headers,
        conventions=conventions,
    )


@task(name="Write the design", cache_policy=NO_CACHE)
def write_design(design: Design, out: Path, more: list[str]) -> reporting.Outcome:
    with results.saving("A trial's design", out, design.simulated, personal=design.unit == "users") as keep:
        links = keep(files := design.write(out))
    outcome = reporting.Outcome([*design.summary(), *more], files, links=links)
    title = reporting.labelled("The trial's design", design.simulated)
    reporting.publish("trial-design", title, links, reporting.paragraphs(str(outcome).splitlines()))
    return outcome
