"""Tasks that design a trial."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ab.design import Design
from liftworks.experiments.ab.shop_design import design_shops
from liftworks.experiments.ab.traffic_design import design_traffic
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tasks import telling, trial_adoptions
from liftworks.tasks.data import Prepared


@task(name="Assign the shops", cache_policy=NO_CACHE)
def assign_shops(
    prepared: Prepared, menus: Path, start: date | None, options: dict[str, Any], out: Path
) -> telling.Outcome:
    """`options` are those of `design_shops`. Without `start`, the trial begins where the log ends."""
    dataset = prepared.open()
    start = start or dataset.last_day.date() + timedelta(days=1)
    adopted = trial_adoptions.current_menus(dataset)
    return _write_design(design_shops(dataset, read_ranked_menus(menus), start=start, adopted=adopted, **options), out)


@task(name="Split the traffic", cache_policy=NO_CACHE)
def split_traffic(data: Path | str, start: date, options: dict[str, Any], out: Path) -> telling.Outcome:
    """`options` are those of `design_traffic`."""
    return _write_design(design_traffic(data, start=start, **options), out)


def _write_design(design: Design, out: Path) -> telling.Outcome:
    outcome = telling.Outcome(design.summary(), design.write(out))
    title = telling.labelled("The trial's design", design.simulated)
    telling.publish("trial-design", title, telling.paragraphs(str(outcome).splitlines()))
    return outcome
