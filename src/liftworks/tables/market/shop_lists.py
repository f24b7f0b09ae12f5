"""A list of shops' ids, such as that of --locks."""

from pathlib import Path

from liftworks.tables.cells.labels import parse_ids
from liftworks.tables.market import schemas
from liftworks.tables.sheets.headers import match_columns
from liftworks.tables.sheets.sheet import Sheet
from liftworks.tables.sheets.table import read_sheet


def read_shop_ids(path: Path) -> list[str]:
    """The distinct ids of a `shop_id` column, or of a single column with or without a header, in order."""
    # A shop may be called Outlet, so only a name such as `shop_id` can make the rows above it a title.
    sheet = read_sheet(Path(path), {key for key in schemas.SHOP_IDS.keys if key.endswith("id")})
    columns = match_columns(sheet, schemas.SHOP_IDS)
    if len(sheet.headers) == 1:
        (first,) = sheet.headers
        is_id = sheet.header_is_row and (
            "shop_id" not in columns or (first == schemas.DEFAULT_SHOP and sheet.cells.empty)
        )
        return list(dict.fromkeys([first] * is_id + _ids(sheet, first)))
    columns.require("shop_id")
    return _ids(sheet, columns.headers["shop_id"])


def _ids(sheet: Sheet, header: str) -> list[str]:
    return parse_ids(sheet.column(header), verbatim=True).dropna().unique().tolist()
