"""Reading and checking input: any table as people save it, to one `Dataset`.

The generic half turns a file into a `Sheet` of cells (`formats`, `delimited`, `workbook`, `headers`, `clutter`) and
cells into values (`amounts`, `dates`, `labels`). The other modules build the campaign tables from those.
"""

from liftworks.tables.amounts import to_cents
from liftworks.tables.conventions import Conventions
from liftworks.tables.dataset import Dataset, menu_calendar
from liftworks.tables.folder import read_dataset
from liftworks.tables.offers import offers_in, read_offers
from liftworks.tables.output import write_csv
from liftworks.tables.prepared import write_dataset
from liftworks.tables.ranked_menus import read_menus
from liftworks.tables.sheet import Finding
from liftworks.tables.shop_lists import read_shop_ids
from liftworks.tables.spells import Menu

__all__ = [
    "Conventions",
    "Dataset",
    "Finding",
    "Menu",
    "menu_calendar",
    "offers_in",
    "read_dataset",
    "read_menus",
    "read_offers",
    "read_shop_ids",
    "to_cents",
    "write_csv",
    "write_dataset",
]
