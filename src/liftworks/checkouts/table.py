"""A plain table of rules, for any other checkout."""

from pathlib import Path

import pandas as pd

from liftworks.checkouts.bands import PREFIX, Band, in_money, translated
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection
from liftworks.tables import write_csv

NAME, FILE = "any checkout", "discount_rules.csv"
COLUMNS = ["shop_id", "code", "threshold", "below", "discount", "kind", "simulated"]


def write(folder: Path, selection: Selection, options: ExportOptions) -> None:
    rows = [
        {"shop_id": shop, **cells, "simulated": selection.simulated}
        for shop, rules in translated(selection, lambda bands: [*map(_cells, bands)]).items()
        for cells in rules or [{}]
    ]
    write_csv(pd.DataFrame(rows, columns=COLUMNS), folder / FILE)


def _cells(band: Band) -> dict[str, str]:
    return {
        "code": band.code,
        "threshold": str(in_money(band.tier.threshold)),
        "below": str(in_money(band.below)) if band.below else "",
        "discount": str(band.value),
        "kind": band.kind,
    }


def instructions(options: ExportOptions) -> tuple[list[str], str, list[str]]:
    steps = [
        f"For each shop in {FILE}, end the old menu: the rules whose code begins with {PREFIX}-, and any that was "
        "made by hand for it. A row that has only a shop is no campaign. An id that a spreadsheet would take for a "
        "formula has gained a leading apostrophe.",
        "Create a rule from each other row. It applies from `threshold` up to, but not including, `below`, so a "
        "basket meets at most one. By `kind`, `discount` is an amount off, a percentage of the whole subtotal that is "
        "rounded down to the cent, or the delivery fee that is waived.",
    ]
    subtotal = f"The shop's items {'with' if options.with_tax else 'before'} tax, before any discount and delivery."
    return steps, subtotal, []
