"""Doubts about whether the right columns were taken, for a log that is no known export."""

import re

from liftworks.conventions import option
from liftworks.tables.market import schemas
from liftworks.tables.market.lines import Lines
from liftworks.tables.market.status_words import plain_words
from liftworks.tables.sheets.headers import header_key

_NUMBER = r"\b(?:id|nr|no|num|n|ref|reference|code)\b|num[bm]?er|号"
_NUMBER += r"|^(?:order|orden|ordine|pedido|commande|invoice|receipt|ticket|bill|bon|transaction|check|folio)$"
_OF_OTHERS = r"product|item|sku|stock|arti[ck]|customer|user|client|member|phone|post|zip|promo|coupon|商品"


def check_order_id(lines: Lines) -> None:
    """Item lines would otherwise pass for small orders. An order's number repeats, and on one day only."""
    if lines.header("order_id") or "order_id" in lines.mapping or lines.export.name:
        return
    for header in lines.columns.spare:
        words, name = plain_words(header.replace("#", " no")), lines.table.names[header]
        if re.search(_NUMBER, words) and not re.search(_OF_OTHERS, words):
            count, brief, row = lines.table.one(
                f"""SELECT count(*), count_if(days IS NULL OR days = 0), min(row) FROM (
                    SELECT min(row) AS row, max(date) - min(date) AS days
                    FROM lines JOIN (SELECT row, {name} FROM cells) USING (row)
                    WHERE {name} NOT NULL AND (basket NOT NULL OR date IS NULL) AND NOT is_refund
                    GROUP BY {name} HAVING count(*) > 1)"""
            )
            if count and (brief > count / 2 or re.search("order|receipt|ticket|bon", words)):
                lines.ask(
                    row,
                    f"the log has no order id, and {count:,} values of {header!r} stand on several rows.",
                    f"If those are lines of one order, give {option('order_id', header, 'column')}. "
                    f"If each row is an order, give {option('order_id', '', 'column')}.",
                )


def check_amount(lines: Lines) -> None:
    if lines.export.name or {"basket", "price"} & lines.mapping.keys():
        return
    header, (row,) = (
        lines.columns.headers["price" if lines.by_item else "basket"],
        lines.table.one("SELECT min(row) FROM lines"),
    )
    if lines.by_item and re.search(r"(?i)\(.*(?:gross|net|total|brutto)", header):
        remedies = f"Give {option('basket', header, 'column')} if so, and else {option('price', header, 'column')}."
        lines.ask(row, f"{header!r} may be for the line's whole quantity.", remedies)
    keys = set(map(header_key, schemas.VISITS.synonyms["basket"]))
    rival = next((each for each in lines.columns.spare if header_key(each) in keys), None)
    if rival and header_key(header) == "amount" and not lines.any("basket % 100 <> 0 OR basket > 3000"):
        remedies = f"Name the money with {option('basket', rival, 'column')} or {option('basket', header, 'column')}."
        lines.ask(row, f"{header!r} holds small whole numbers, and may be a count.", remedies)
