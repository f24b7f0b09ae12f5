"""Tasks that export menus to a checkout."""

from itertools import islice
from pathlib import Path

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.checkouts.export import SYSTEMS, summary, write_export
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import select_menus
from liftworks.tables import write_csv
from liftworks.tasks import reporting, results
from liftworks.tiers import AmountOff, FreeDelivery, Tier, as_cells, describe, percent_off

SHOPS_SHOWN = 20
SAMPLE: dict[str, list[Tier | None]] = {
    "shop-001": [AmountOff(4000, 400), AmountOff(6000, 800)],
    "shop-002": [percent_off(5000, 1000), percent_off(8000, 1500)],
    "shop-003": [FreeDelivery(3500, 490)],
    "shop-004": [None],
}


@task(name="Export the menus", cache_policy=NO_CACHE)
def export_menus(table: Path, options: ExportOptions, out: Path) -> reporting.Outcome:
    selection, title = select_menus(table, options), f"Menus for {SYSTEMS[options.to].NAME}"
    with results.saving(title, out, selection.simulated, to=options.to) as keep:
        links = keep(files := write_export(selection, options, out))
    lines = summary(selection, options)
    shown = ({"shop": shop, "menu": describe(menu)} for shop, menu in islice(selection.menus.items(), SHOPS_SHOWN))
    blocks = links, reporting.paragraphs(lines), reporting.table(shown)
    reporting.publish("exported-menus", reporting.labelled(title, selection.simulated), *blocks)
    return reporting.Outcome(lines, files, links=links)


@task(name="Make sample menus", cache_policy=NO_CACHE)
def sample_menus(folder: Path) -> Path:
    """A shop for each kind of tier, and one that ends its campaign."""
    rows = [{"shop_id": shop, **as_cells(tier)} for shop, menu in SAMPLE.items() for tier in menu]
    write_csv(pd.DataFrame(rows).assign(simulated=True), file := folder / "menus.csv")
    return file
