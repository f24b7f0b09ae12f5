"""Which lines are sales. Every column that could say otherwise is read, and a value that is not known is asked."""

import re
from collections.abc import Collection
from functools import partial
from itertools import compress

import pandas as pd

from liftworks.conventions import option
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import FLAGS, parse_text
from liftworks.tables.market import status_words as words
from liftworks.tables.market.lines import ORDER, Lines
from liftworks.tables.market.status_words import FAILED, REFUND, REFUND_OF, SALE, UNDONE, UNKNOWN
from liftworks.tables.sheets.headers import header_key
from liftworks.tables.sheets.sheet import NULL_WORDS, Column

EMPTY, ANY = "(empty)", "*"


class Statuses:
    """`verdicts` has an expression for each column that could matter. It is NULL for an empty cell."""

    def __init__(self, lines: Lines, events: Collection[str] | None = None) -> None:
        self._all_count = events is not None
        self._lines, table = lines, lines.table
        is_settled = "refunded" in lines.columns or "refunded" in lines.mapping
        harmless = set(map(header_key, lines.export.harmless + lines.export.about_refunds * is_settled))
        spare = [header for header in lines.columns.spare if header_key(header) not in harmless]
        self._roles: dict[str, words.Role] = {header: words.role_of(header) for header in spare}
        self._roles |= {header: "event" for header in events or () if header in spare}
        if status := lines.header("status"):
            self._roles[status] = "status"
        questions = {"sale": SALE, "void": FAILED, "refund": REFUND}
        entries = (entry.partition("=") for entry in lines.given.answers or ())
        self._said = {_key(said): questions[ask.strip()] for ask, _, said in entries if ask.strip() in questions}
        for header in set(self._roles) - self._suspicious():
            if self._roles[header] == "other" or not table.one(f"FROM cells WHERE {table.names[header]} NOT NULL"):
                del self._roles[header]
        self.verdicts = {f"says_{table.names[header]}": self._expression(header) for header in self._roles}

    def settle(self) -> None:
        """Drop what is no sale, and turn refunds negative."""
        lines, verdicts = self._lines, {}
        for (header, role), name in zip(self._roles.items(), self.verdicts, strict=True):
            blank = self._answered(header, EMPTY)
            blank = (UNKNOWN if role in ("status", "for", "event") else SALE) if blank is None else blank
            # An empty cell takes its order's status, as exports fill it in on one line only.
            theirs = f"min({name}) OVER (PARTITION BY {ORDER})" if role in ("status", "for", "event") else "NULL"
            theirs = theirs if lines.header("order_id") and lines.any(f"{name} IS NULL") else "NULL"
            verdicts[name] = f"coalesce({name}, if(order_id IS NULL, NULL, {theirs}), {blank}) AS {name}"
        if not verdicts:
            return
        filled = f"SELECT * REPLACE ({', '.join(verdicts.values())}) FROM lines"
        worst = f"greatest({', '.join(verdicts)})"
        worst = f"if({worst} = {REFUND_OF} AND is_refund, {REFUND}, {worst})"
        lines.rewrite(f"SELECT *, {worst} AS verdict FROM ({filled})")
        for header, name in zip(self._roles, verdicts, strict=True):
            is_asked = self._all_count or re.search(words.REFUNDS, words.plain_words(header))
            counts = "NOT is_refund" if is_asked else "basket > 0"
            self._ask(header, f"FROM lines WHERE verdict = {UNKNOWN} AND {name} = {UNKNOWN} AND {counts}")
            if lines.header("refunded") and not (lines.export.name or lines.given.answer("cancels")):
                undoes = f"{name} BETWEEN {REFUND_OF} AND {UNDONE}"
                part = "refunded > 0 AND refunded + coalesce(discount_paid, 0) < basket"
                problem = f"undoes a row of which {lines.header('refunded')!r} pays back only a part. Give "
                problem += f"{option('sale', f'{header}:VALUE')} to keep the rest, or else {option('cancels', 'line')}."
                lines.table.refuse(header, f"FROM lines WHERE {undoes} AND {part}", problem)
        paid_back = f"verdict IN ({REFUND_OF}, {REFUND}) AND NOT is_refund"
        negated = (
            f"SELECT * REPLACE (if({paid_back}, -basket, basket) AS basket, is_refund OR {paid_back} AS is_refund)"
        )
        why = "Refunds with positive amounts were read as negative."
        lines.rewrite(f"{negated} FROM lines", why, f"FROM lines WHERE {paid_back}")
        self._drop_void()

    def _drop_void(self) -> None:
        lines = self._lines
        # A negative line that says `refunded` is the refund itself, and a visit without an order stays a visit.
        void = f"(verdict = {FAILED} OR verdict = {UNDONE} AND NOT is_refund)"
        void += " AND (basket NOT NULL OR order_id NOT NULL)" * (not self._all_count)
        standing = f"NOT ({void}) AND NOT is_refund"
        lines.table.run(
            f"""CREATE TABLE voided AS SELECT {ORDER}, min(row) AS first_row, min(date) AS date,
                bool_or(verdict = {UNDONE} AND {void}) AS undone, any_value(customer_id) AS customer_id,
                max(basket) FILTER ({void}) AS lost, sum(basket) FILTER ({void}) AS all_lost,
                max(basket) FILTER ({standing}) AS kept, bool_or(is_refund) AS is_refunded,
                max(date) FILTER ({void}) > max(date) FILTER ({standing}) AS later,
                count(DISTINCT customer_id) AS customers
            FROM lines WHERE order_id NOT NULL GROUP BY ALL HAVING bool_or({void})"""
        )
        # Tills reuse their numbers, so one with several customers is not one order.
        mixed = "undone AND kept IS NOT NULL AND customers < 2"
        count, odd, row = lines.table.one(
            f"SELECT count(*), count_if(lost = kept OR later), min(first_row) FROM voided WHERE {mixed}"
        )
        if count and 2 * odd >= count and not lines.given.answer("cancels"):
            lines.ask(
                row,
                f"{count:,} orders have both cancelled and standing rows, as in a history of their statuses.",
                f"Give {option('cancels', 'order')} if such a row cancels its whole order, {option('cancels', 'line')} "
                f"if only itself, or {option('refund', 'STATUS')} if it is money paid back.",
            )
        whole = "kept IS NULL" + f" OR {mixed}" * (lines.given.answer("cancels") == "order")
        gone = f"({ORDER}) IN (SELECT ({ORDER}) FROM voided WHERE {whole})"
        reversal = f"verdict = {UNDONE} AND ({ORDER}) IN (SELECT ({ORDER}) FROM voided WHERE undone)"
        lines.drop(f"{void} OR {gone} OR {reversal}", "Cancelled, unpaid and fully refunded orders were dropped.")

    def _suspicious(self) -> set[str]:
        """The columns whose headers say nothing, but whose cells speak of refunds or have been answered for."""
        table, scopes = self._lines.table, {key.partition(":")[0] for key in self._said if ":" in key}
        others = [header for header, role in self._roles.items() if role == "other"]
        texts = [header for header in others if table.types[header] == "VARCHAR"]
        found = {header for header in others if _key(header) in scopes}
        if texts:
            tests = (f"bool_or(regexp_full_match({table.names[header]}, $1))" for header in texts)
            found |= set(compress(texts, table.one(f"SELECT {', '.join(tests)} FROM cells", words.SUSPICIOUS)))
        return found

    def _value(self, header: str) -> str:
        """A cell as it is classified, shown and answered for. Times are cut off, so that values are few."""
        cell = f"{self._lines.table.names[header]}::VARCHAR"
        return rf"regexp_replace({cell}, '^(\d+[-/.]\d+[-/.]\d+)[T ,].*', '\1')"

    def _expression(self, header: str) -> str:
        table, key = self._lines.table, self._value(header)
        return sql.looked_up(table, sql.distinct(table, header, key), partial(self._classify, header), key)

    def _classify(self, header: str, column: Column) -> pd.Series:
        text = parse_text(column)
        text = text.mask(text.str.lower().isin(NULL_WORDS))
        are_flags = bool(text.dropna().str.lower().isin(FLAGS).all())

        def verdict(value: str) -> int:
            if (answered := self._answered(header, value)) is not None:
                return answered
            found = words.verdict_on(value, self._roles[header], words.bare(header), are_flags)
            return self._said.get(_key(f"{header}:{ANY}"), found) if found == UNKNOWN else found

        return text.map(verdict, na_action="ignore").astype("Int8")

    def _answered(self, header: str, value: str) -> int | None:
        return self._said.get(_key(f"{header}:{value}"), self._said.get(_key(value))) if self._said else None

    def _ask(self, header: str, rows: str) -> None:
        table, role = self._lines.table, self._roles[header]
        cell, empty = f"trim({self._value(header)})", list({"", *NULL_WORDS})
        found = table.arrow(
            f"SELECT if({cell} IS NULL OR lower({cell}) IN ?, '{EMPTY}', {cell}), count(*), min(row) FROM cells "
            f"WHERE row IN (SELECT row {rows}) GROUP BY ALL ORDER BY 2 DESC, 1",
            empty,
        )
        if not len(found):
            return
        values, counts, firsts = (column.to_pylist() for column in found.columns)
        shown = ", ".join(f"{value[:40]!r} ({count:,})" for value, count in zip(values[:12], counts, strict=False))
        shown += f" and {len(values) - 12:,} more" * (len(values) > 12)
        first = f"{header}:{values[0] if len(values[0]) <= 40 else ANY}"
        remedies = f"Say for each value {option('sale', first)}, {option('void', first)} or {option('refund', first)}"
        remedies += f", where {ANY} stands for all the rest" * (len(values) > 3)
        if re.fullmatch(r"[^\w.,]*[\d,]*\d(?:[.,]\d+)?\W*", values[0]):
            if role == "against" and not re.search(r"(?i)qty|quantity|count\b|units|date|id\b", header):
                remedies += f". If it is money to take off the basket, give {option('refunded', header, 'column')}"
            elif role == "rate" and re.search("(?i)disc|rabatt|descuento|remise|off", header):
                remedies = f"If it is a discount, give {option('discount_rate', header, 'column')}"
        noun = "conversions" if self._all_count else "sales"
        self._lines.ask(
            min(firsts),
            f"the column {header!r} may change what a row means, and these values are not known to be {noun}: {shown}.",
            f"{remedies}. If the column does not matter, give {option('ignore', header)}.",
        )


def _key(answer: str) -> str:
    parts = answer.split(":", 1)
    return ":".join(words.plain_words(part) if any(map(str.isalpha, part)) else part.strip() for part in parts)
