"""An advertiser's conversions: who, when, and for how much. They pass through the rules for a shop's orders."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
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
from liftworks.tables.sheets.masked import Source, file_behind
from liftworks.tables.sheets.sheet import Finding, Sheet
from liftworks.tables.sheets.table import ROWS_NAMED, Table
from liftworks.tables.trials.conversion_kinds import ONE, counts_of, kinds_of_event, without_a_conversion
from liftworks.tables.user_ids.consent import consent_of
from liftworks.tables.user_ids.id_columns import ID_KEYS, id_headers, kind_headed, kinds_wanted

TABLE = "conversions"
MAX_ROWS = 2_000_000
MAX_TOTAL = 10**15
_ORDERS = schemas.VISITS.synonyms
CONVERSIONS = Schema(
    {
        "date": [
            "conversion_date",
            "conversion_time",
            "converted_at",
            "event_time",
            "event_date",
            "install_time",
            "install_date",
            *_ORDERS["date"],
        ],
        "value": [
            "conversion_value",
            "event_value",
            "event_revenue",
            "purchase_value",
            "purchase_revenue",
            "basket",
            *_ORDERS["basket"],
        ],
    }
)
_DETAILS = Schema(
    {
        "order_id": ["conversion_id", "event_id", *_ORDERS["order_id"]],
        "currency": ["conversion_currency", "event_currency", "event_revenue_currency", *_ORDERS["currency"]],
    }
)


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
    """Of several columns of ids, that of the kind to `prefer` is read.

    Ids, dates and values come from the columns that a contract selects. The others still tell which rows count.
    """
    known = {*CONVERSIONS.keys, *_DETAILS.keys, *ID_KEYS, *map(header_key, headers.values())} - {""}
    shown, unmasked = (first_rows(each, known, conventions) for each in (source, file_behind(source)))
    # The messages of the rules for orders call a value a basket.
    headers = {"value" if name == "basket" else name: each for name, each in own_headers(shown, headers).items()}
    (columns := match_columns(shown, CONVERSIONS, headers)).require("date")
    user = _id_header(shown, headers, ids, prefer)
    has_values = bool(amount := _amount(shown, headers))
    amount = amount or _amount(unmasked, headers)  # a negative one is a refund, whether it is selected or not
    details = match_columns(unmasked, _DETAILS, headers).headers
    mapping = {name: header for name, header in {**headers, **details, **columns.headers}.items() if name in _ORDERS}
    mapping |= (amount or {"basket": ONE, "currency": ""}) | {"customer_id": user, "shop_id": ""}

    pieces = _within_limit(read_pieces(file_behind(source), known, conventions), bool(amount))
    with Table(pieces, conventions, ROWS_NAMED) as table:
        whole = table.rows_where()
        consent, rows = consent_of(whole), _counted(table, whole, mapping)
    limits.check_size(whole.path, rows["count"].sum(), MAX_ROWS, "conversions")
    limits.check_size(whole.path, int(rows["cents"].astype("Float64").sum() / 100), MAX_TOTAL, "in value")
    if has_values := has_values and bool(rows["cents"].any()):
        whole.note("Conversions without a value count as worth nothing.", rows["cents"].isna())
    digested = digests(replace(whole, cells=rows["customer_id"].to_frame(user)).column(user), ids.ids, ids.region)
    withheld = digested.valid & (locate(digested.values, _refusing(whole, consent, rows.index, user, ids)) >= 0)
    whole.note("Conversions without a usable id were left out.", rows.index[~digested.valid])
    whole.note("Conversions of users without consent were left out.", rows.index[withheld])
    if not digested.valid.any():
        raise InputError(f"{source} has no usable id in {user!r}. Check the column, and --ids and --region.")
    kept = digested.valid & ~withheld
    days, cents, counts = (rows[name].fillna(0).to_numpy(np.int64)[kept] for name in ("day", "cents", "count"))
    each = (cents // counts).repeat(counts)
    each[counts.cumsum() - counts] += cents % counts
    users, days = digested.values[kept].repeat(counts), days.repeat(counts)
    findings = [one for one in shown.findings(TABLE) + whole.findings(TABLE) if "The log has no" not in one.message]
    return ConversionLog(users, days, each if has_values else None, digested.kind, findings)


def first_rows(source: Source, known: set[str], conventions: Conventions) -> Sheet:
    """Without the columns that were switched off."""
    require_rows(first := next(read_pieces(source, known, conventions)))
    off = {name.casefold() for name in conventions.all_of("ignore")}
    return replace(first, cells=first.cells[[each for each in first.headers if each.casefold() not in off]], notes=[])


def own_headers(sheet: Sheet, headers: Mapping[str, str]) -> dict[str, str]:
    """One mapping serves both sides' files, and both have an id and a date."""
    return {name: each for name, each in headers.items() if name not in ("id", "date") or find_column(sheet, each)}


def _id_header(sheet: Sheet, headers: Mapping[str, str], ids: IdOptions, prefer: Kind) -> str:
    if "id" in headers:
        return match_columns(sheet, Schema({"id": []}), headers).headers["id"]
    try:
        header = id_headers(sheet, kinds_wanted(ids.ids, prefer))[0]
    except InputError as error:
        raise InputError(f"{error} Or name it: {option('id', 'HEADER', 'column')}.") from None
    rivals = [each for each in sheet.headers if each != header and kind_headed(each) == "id"]
    if header_key(header) == "id" and rivals:  # in an export of orders, `id` is the order's
        raise InputError(
            f"{sheet.path} has both {header!r} and {rivals[0]!r}. Say which is the user's id, as the publisher knows "
            f"it: {option('id', rivals[0], 'column')} or {option('id', header, 'column')}."
        )
    return header


def _amount(sheet: Sheet, headers: Mapping[str, str]) -> dict[str, str]:
    """The column of money, by its name among an order's. Empty if there is none."""
    columns = match_columns(replace(sheet, notes=[]), Schema({"value": CONVERSIONS.synonyms["value"]}), headers)
    if "value" in columns:
        return {"basket": columns.headers["value"]}
    return {"price": "price"} if "value" not in headers and find_column(sheet, "price") else {}


def _counted(table: Table, whole: Sheet, mapping: Mapping[str, str]) -> pd.DataFrame:
    """The rows that are conversions: `customer_id`, `day`, `cents`, and the `count` that each stands for."""
    spare = [header for header in whole.headers if header not in mapping.values()]
    if (counts := counts_of(whole, spare)) is not None:
        spare.remove(str(counts.name))
        if not counts.any():
            raise InputError(f"{whole.path} has no conversions, by its column {counts.name!r}.")
    if (others := without_a_conversion(whole, counts, mapping)).any():
        by = mapping["date"] if counts is None else counts.name
        whole.note(f"Rows without a conversion in {by!r} were left out.", others)
        table.add("others", pd.DataFrame({"row": others.index[others]}))
        table.delete("FROM others")
    events, answers = kinds_of_event(whole, spare)
    answers += ["amounts=order"] * (ONE in mapping.values())
    given = whole.conventions or Conventions()
    given = given.model_copy(update={"answers": [*answers, *(given.answers or ())]})
    table.sheet = replace(table.sheet, conventions=given)
    check_visits(table, mapping, events)
    rows = table.frame("SELECT row, customer_id, date - DATE '1970-01-01' AS day, basket AS cents FROM lines")
    return rows.set_index("row").assign(count=lambda some: 1 if counts is None else counts[some.index].clip(lower=1))


def _within_limit(pieces: Iterator[Sheet], has_values: bool) -> Iterator[Sheet]:
    for piece in pieces:
        limits.check_size(piece.path, piece.span.stop - 2, MAX_ROWS, "rows")
        yield piece if has_values else replace(piece, cells=piece.cells.assign(**{ONE: "1"}))


def _refusing(sheet: Sheet, consent: pd.Series | None, counted: pd.Index, user: str, ids: IdOptions) -> Digests:
    """The users who refuse in any row, or do not say in one that counts. An order's further lines seldom say."""
    rows = pd.Series(False, sheet.cells.index)
    if consent is not None:
        rows = (consent == 0).fillna(False) | (consent.isna() & consent.index.isin(counted))
    return digests(replace(sheet, cells=sheet.cells[rows]).column(user), ids.ids, ids.region).values
