"""The lines of a log as a relation, which each rule narrows or rewrites in turn, with an account of what it took."""

from collections.abc import Mapping
from typing import NoReturn

from liftworks.conventions import Conventions, option
from liftworks.errors import InputError
from liftworks.tables.cells import expressions as sql
from liftworks.tables.cells.labels import parse_customer_ids, parse_ids, parse_text
from liftworks.tables.market import schemas
from liftworks.tables.market.exports import recognise
from liftworks.tables.sheets.headers import Schema, header_key, listed, match_columns
from liftworks.tables.sheets.junk_rows import NOTE_WINDOW
from liftworks.tables.sheets.table import Table

ORDER = "shop_id, order_id"
_VITAL = ("date", "basket", "price", "quantity", "shop_id", "order_id")  # a file without one cannot join the others
_KEYS = ("shop_id", "customer_id", "order_id")


class Lines:
    """`lines` has row, date, shop_id, customer_id, order_id, and basket and discount_paid in cents, among others."""

    def __init__(self, table: Table, mapping: Mapping[str, str]) -> None:
        self.table, self.mapping, self.export = table, mapping, recognise(table.sheet.headers)
        self.changes: list[tuple[str, int, int]] = []  # why, to how many rows, and by how many cents
        self._version = 0
        # What an export says of its amounts does not hold for a column that the user chose.
        amounts = ("amounts", "basket") if {"basket", "price"} & mapping.keys() else ()
        known = [answer for answer in self.export.answers if answer.partition("=")[0] not in amounts]
        given = table.sheet.conventions or Conventions()
        self.given = given.model_copy(update={"answers": [*known, *(given.answers or ())]})
        self.columns = columns = match_columns(table.sheet, self._schema(), self._chosen())
        self.by_item = "basket" not in columns or ("price" in mapping and "basket" not in mapping)
        self.by_item &= "price" in columns and ("quantity" in columns or "price" in mapping)
        columns.require("date", "price" if self.by_item else "basket")
        self._join_parts()
        date = table.names[columns.headers["date"]]
        undated = f"{date} IS NULL" + f" OR ascii({date}) NOT BETWEEN 48 AND 57" * (
            columns["date"].cells.dtype == "str"
        )
        self.totals = table.drop_totals(columns, "date", f"{undated} OR row > {table.last_row - NOTE_WINDOW}")

    def header(self, name: str) -> str | None:
        return self.columns.headers.get(name)

    def begin(self, **more: str) -> None:
        table, header = self.table, self.header
        shop = sql.ids(table, header("shop_id"), parse_ids) if header("shop_id") else sql.quoted(schemas.DEFAULT_SHOP)
        customer = sql.ids(table, header("customer_id"), parse_customer_ids)
        if self.export.ids_are_emails:
            customer = f"lower({customer})"
        amount, returned = self._amount()
        relation = table.select(
            date=sql.days(table, header("date")),
            shop_id=shop,
            customer_id=f"nullif({customer}, {sql.quoted(self.export.guest)})" if self.export.guest else customer,
            order_id=self.ids("order_id"),
            basket=amount,
            discount_paid=sql.cents(table, header("discount_paid")),
            is_refund=f"coalesce({returned}, false)",
            **more,
        )
        self._total = 0
        self.rewrite(f"FROM {relation}")
        self.read = self._total
        self._check_currency()
        if table.note(
            "Negative discounts, as tills write them, were made positive.", "FROM lines WHERE discount_paid < 0"
        ):
            self.rewrite("SELECT * REPLACE (abs(discount_paid) AS discount_paid) FROM lines")

    def ids(self, name: str) -> str:
        try:
            return sql.ids(self.table, self.header(name), lambda column: parse_ids(column.without_null_words()))
        except InputError as error:
            raise InputError(f"{error} If it is not needed, give {option(name, '', 'column')}.") from None

    def rewrite(self, query: str, why: str = "", rows: str = "") -> bool:
        """Replace the lines by a query, unless the clause `rows`, which finds those that it changes, finds none."""
        if not (count := self.table.note(why, rows) if rows else 1):
            return False
        old, self._version = f"lines{self._version}", self._version + 1
        self.table.run(f"CREATE TABLE lines{self._version} AS {query}")
        self.table.run(f"CREATE OR REPLACE VIEW lines AS FROM lines{self._version}; DROP TABLE IF EXISTS {old}")
        (total,) = self.table.one("SELECT coalesce(sum(basket), 0) FROM lines")
        if why:
            self.changes.append((why, count, total - self._total))
        self._total = total
        return True

    def drop(self, condition: str, why: str) -> bool:
        return self.rewrite(f"FROM lines WHERE ({condition}) IS NOT TRUE", why, f"FROM lines WHERE {condition}")

    def any(self, condition: str) -> bool:
        return bool(self.table.one(f"SELECT 1 FROM lines WHERE {condition} LIMIT 1"))

    def refuse(self, name: str, condition: str, problem: str) -> None:
        if header := self.header(name):
            self.table.refuse(header, f"FROM lines WHERE {condition}", problem)

    def ask(self, row: int, doubt: str, remedies: str) -> NoReturn:
        raise InputError(f"{self.table.sheet.place(row)}: {doubt} {remedies}")

    def _schema(self) -> Schema:
        own = {name: headers.split("|") for name, headers in self.export.columns.items()}
        if self.export.name:
            self.table.sheet.note(f"Read as an export of {self.export.name}.")
        return Schema({**schemas.VISITS.synonyms, **own})

    def _chosen(self) -> dict[str, str]:
        """An export's exact header wins over others that are spelt much like it."""
        firsts = {name: headers.split("|")[0] for name, headers in self.export.columns.items()}
        exact = {name: header for name, header in firsts.items() if not header or header in self.table.names}
        if basket := self.mapping.get("basket"):  # the export's other amounts may be in another currency
            own = f"{basket} Refunded"
            exact |= {"total": "", "refunded": own if "refunded" in firsts and own in self.table.names else ""}
        taken = set(map(header_key, self.mapping.values())) - {""}
        exact = {name: header for name, header in exact.items() if header_key(header) not in taken}
        only_by_name = dict.fromkeys(["refunded", "discount_rate"], "")  # their headers alone do not show it
        return only_by_name | exact | dict(self.mapping)

    def _join_parts(self) -> None:
        """Exports of other periods may have other headers. Those for ids and dates are joined; amounts may differ."""
        table, used = self.table, self.columns.headers
        for row, headers in table.headings.items():
            for name in (name for name in used if used[name] not in headers):
                words = [header_key(word) for word in (name, *schemas.VISITS.synonyms.get(name, ()))]
                twin = next((each for word in words for each in headers if header_key(each) == word), "")
                if twin and (name in ("date", "status", *_KEYS) or header_key(twin) == header_key(used[name])):
                    table.fill(used[name], twin)
                elif twin or (name in _VITAL and (self.by_item or name not in ("price", "quantity"))):
                    lack = f"from here on there is no column {used[name]!r}, which other rows have for {name}."
                    leave = f", or leave the file out with {option('ignore', 'FILE')}" * bool(table.sheet.parts)
                    self.ask(row, lack, f"The columns are {listed(headers)}. Give that header to the right one{leave}.")
        if self.columns.spare and (missing := [name for name in _KEYS if name not in used]) and not self.export.name:
            table.sheet.note(
                f"The log has no {' or '.join(missing)}, and these columns were not used: "
                f"{listed(self.columns.spare)}. If one is that, name it like --column {missing[0]}=HEADER."
            )

    def _amount(self) -> tuple[str, str]:
        """A line's amount, and whether it is a return, which may carry its minus on either factor or on both."""
        table, quantity = self.table, self.header("quantity")
        if not self.by_item:
            amount = sql.cents(table, self.header("basket"))
            returned = f"{amount} < 0" + (
                f" OR {table.names[quantity]}::VARCHAR SIMILAR TO '-.*[1-9].*'" if quantity else ""
            )
            return f"if({returned}, -abs({amount}), {amount})", returned
        price, count = sql.numbers(table, self.header("price")), sql.numbers(table, quantity) if quantity else "1"
        if quantity:
            table.sheet.note(f"A line's amount is {self.header('price')!r} times {quantity!r}.")
            unknown = f"FROM {table.select(price=price, count=count)} WHERE price IS NOT NULL AND count IS NULL"
            table.refuse(quantity, unknown, "stands where a quantity is needed. Fill it in, or delete the row.")
        large = f"FROM {table.select(amount=f'abs({price} * {count})')} WHERE amount >= 1e12"
        table.refuse(self.columns.headers["price"], large, "makes too large an amount. Correct it.")
        returned = f"{price} < 0 OR {count} < 0"
        return f"floor(abs({price} * {count}) * 100 + 0.500001)::BIGINT * if({returned}, -1, 1)", returned

    def _check_currency(self) -> None:
        if header := self.header("currency"):
            column = sql.distinct(self.table, header)
            if len(names := parse_text(column).dropna().str.upper()):
                remedy = "Convert to one currency, or name converted columns with --column basket=... and currency=..."
                column.refuse(names != names.iloc[0], f"differs from {names.iloc[0]} above. {remedy}")
