"""An advertiser's conversions: who, when, and for how much. They pass through the rules for a shop's orders."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.id_options import IdOptions
from liftworks.tables.ids import Digests, Kind, digests, locate
from liftworks.tables.market import schemas
from liftworks.tables.market.visits import check_visits
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.formats import read_pieces, require_rows
from liftworks.tables.sheets.headers import Schema, find_column, header_key, match_columns
from liftworks.tables.sheets.masked import Source
from liftworks.tables.sheets.sheet import Finding, Sheet
from liftworks.tables.sheets.table import ROWS_NAMED, Table
from liftworks.tables.user_ids.consent import consent_of
from liftworks.tables.user_ids.id_columns import ID_KEYS, id_headers, kind_headed, kinds_wanted

TABLE = "conversions"
MAX_ROWS = 2_000_000
_ORDERS = schemas.VISITS.synonyms
CONVERSIONS = Schema(
    {
        "date": ["conversion_date", "conversion_time", "event_time", "install_time", "install_date", *_ORDERS["date"]],
        "value": ["conversion_value", "event_value", "event_revenue", "purchase_value", "basket", *_ORDERS["basket"]],
        "order_id": ["conversion_id", "event_id", *_ORDERS["order_id"]],
    }
)
_ONE = "(conversion)"  # a column of amounts, for a file that has none


class ConversionLog(NamedTuple):
    """One entry a conversion. `cents` is None if the file has no values."""

    users: Digests
    days: NDArray[np.int64]  # since 1970
    cents: NDArray[np.int64] | None
    kind: Kind
    findings: list[Finding]


def read_conversions(
    source: Source, headers: Mapping[str, str], conventions: Conventions, ids: IdOptions, prefer: Kind = "unknown"
) -> ConversionLog:
    """Of several columns of ids, that of the kind to `prefer` is read."""
    pieces = read_pieces(source, {*CONVERSIONS.keys, *ID_KEYS, *map(header_key, headers.values())} - {""}, conventions)
    require_rows(first := next(pieces))
    off = {name.casefold() for name in conventions.all_of("ignore")}
    shown = replace(first, cells=first.cells[[each for each in first.headers if each.casefold() not in off]], notes=[])
    headers = own_headers(shown, headers)
    (columns := match_columns(shown, CONVERSIONS, headers)).require("date")
    user = _id_header(shown, headers, ids, prefer)
    has_values = "value" in columns or ("value" not in headers and bool(find_column(shown, "price")))
    amount = {"basket": columns.headers["value"]} if "value" in columns else {"price": "price"}
    mapping = {name: header for name, header in (dict(headers) | dict(columns.headers)).items() if name in _ORDERS}
    mapping |= (amount if has_values else {"basket": _ONE}) | {"customer_id": user, "shop_id": ""}

    with Table(_within_limit(chain([first], pieces), has_values), conventions, ROWS_NAMED) as table:
        whole = table.rows_where()
        refusing = _refusing(whole, user, ids)
        check_visits(table, mapping)
        rows = table.frame(
            "SELECT row, customer_id, date - DATE '1970-01-01' AS day, basket AS cents FROM lines"
        ).set_index("row")
    if has_values := has_values and bool(rows["cents"].any()):
        whole.note("Conversions without a value count as worth nothing.", rows["cents"].isna())
    digested = digests(replace(whole, cells=rows["customer_id"].to_frame(user)).column(user), ids.ids, ids.region)
    withheld = digested.valid & (locate(digested.values, refusing) >= 0)
    whole.note("Conversions without a usable id were left out.", rows.index[~digested.valid])
    whole.note("Conversions of users without consent were left out.", rows.index[withheld])
    if not digested.valid.any():
        raise InputError(f"{source} has no usable id in {user!r}. Check the column, and --ids and --region.")
    kept = digested.valid & ~withheld
    days, cents = (rows[name].fillna(0).to_numpy(np.int64)[kept] for name in ("day", "cents"))
    findings = [each for each in shown.findings(TABLE) + whole.findings(TABLE) if "The log has no" not in each.message]
    return ConversionLog(digested.values[kept], days, cents if has_values else None, digested.kind, findings)


def own_headers(sheet: Sheet, headers: Mapping[str, str]) -> dict[str, str]:
    """One mapping serves both sides' files, and both have an id and a date."""
    return {name: each for name, each in headers.items() if name not in ("id", "date") or find_column(sheet, each)}


def _id_header(sheet: Sheet, headers: Mapping[str, str], ids: IdOptions, prefer: Kind) -> str:
    if "id" in headers:
        return match_columns(sheet, Schema({"id": []}), headers).headers["id"]
    header = id_headers(sheet, kinds_wanted(ids.ids, prefer))[0]
    rivals = [each for each in sheet.headers if each != header and kind_headed(each) == "id"]
    if header_key(header) == "id" and rivals:  # in an export of orders, `id` is the order's
        raise InputError(
            f"{sheet.path} has both {header!r} and {rivals[0]!r}. Say which is the user's id, as the publisher knows "
            f"it: {option('id', rivals[0], 'column')} or {option('id', header, 'column')}."
        )
    return header


def _within_limit(pieces: Iterator[Sheet], has_values: bool) -> Iterator[Sheet]:
    for piece in pieces:
        limits.check_size(piece.path, piece.span.stop - 2, MAX_ROWS, "rows")
        yield piece if has_values else replace(piece, cells=piece.cells.assign(**{_ONE: "1"}))


def _refusing(sheet: Sheet, user: str, ids: IdOptions) -> Digests:
    """The users who refuse, or do not say, in any row."""
    consent = consent_of(sheet)
    rows = pd.Series(False, sheet.cells.index) if consent is None else consent.fillna(0) == 0
    return digests(replace(sheet, cells=sheet.cells[rows]).column(user), ids.ids, ids.region).values
