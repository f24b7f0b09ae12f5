"""Reading and checking input: any table as people save it.

`sheets` turns a file into a `Sheet` of cells, and `cells` turns its columns into values. Each kind of input is built
from those two:

- `market`: logs, campaigns, shops, customers and menus. Its entry points are exported here.
- `trials`: outcomes, assignments, ad events and long logs of visits.
- `ids`: lists of users, normalised by `user_ids` and kept as a `digest` each.
- `clicks`: the two tables behind a click model.

All share `Conventions` (the user's answers on dates, decimals and zones), `layout` (which file of a folder holds which
table) and `output` (the one CSV writer).
"""

from liftworks.conventions import Conventions
from liftworks.tables.cells.amounts import to_cents
from liftworks.tables.market.dataset import Dataset, menu_calendar
from liftworks.tables.market.folder import read_dataset
from liftworks.tables.market.offers import offers_in, read_offers
from liftworks.tables.market.prepared import write_dataset
from liftworks.tables.market.ranked_menus import read_menus
from liftworks.tables.market.shop_lists import read_shop_ids
from liftworks.tables.output import write_csv
from liftworks.tables.sheets.sheet import Finding

__all__ = [
    "Conventions",
    "Dataset",
    "Finding",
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
