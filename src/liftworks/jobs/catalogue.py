"""What a party publishes of its tables, and whether its grants allow its part of a program."""

from collections.abc import Iterable, Mapping

from liftworks.jobs.entries import ColumnName, ColumnType, RegisteredTable
from liftworks.jobs.language.program import Program, Selection, Step
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Frozen, Name, RefusalError, plan_classes


class CatalogueEntry(Frozen):
    """A table as one party may know of it: no path, no size, no value, and no column that it is not granted."""

    columns: dict[ColumnName, ColumnType]
    uses: dict[Name, tuple[ColumnName, ...] | None]  # None is every column

    def granted(self, use: str) -> list[str]:
        names = self.uses.get(use, ())
        return [name for name in self.columns if names is None or name in names]


Catalogue = Mapping[str, CatalogueEntry]


def catalogue(party: Party, reader: str) -> dict[str, CatalogueEntry]:
    """A party may start a job on any of its tables. For a peer, a table that is not granted does not exist."""
    if reader == party.card.name:
        every_use = dict.fromkeys(plan_classes())
        return {name: CatalogueEntry(columns=table.columns, uses=every_use) for name, table in party.tables().items()}
    listings = {name: _listing(table, reader) for name, table in party.tables().items()}
    return {name: listing for name, listing in listings.items() if listing.uses}


def check_grants(party: Party, program: Program, steps: Iterable[Step] | None = None) -> None:
    """Raise RefusalError unless this party has, and grants the publisher, all that its steps read."""
    publisher, part = program.parties["publisher"], program.part(party.card.name).values()
    check_against(catalogue(party, publisher), publisher, part if steps is None else steps)


def check_against(tables: Catalogue, publisher: str, steps: Iterable[Step]) -> None:
    """The steps are one party's part, and the catalogue is that party's, as the publisher may know it."""
    for step in steps:
        for table in step.tables:
            if fault := _lack(table, tables, publisher, step.kind) or _misuse(table, tables[table.table]):
                raise RefusalError(f"Line {table.line} of the program: {table.party} {fault}")


def _listing(table: RegisteredTable, peer: str) -> CatalogueEntry:
    uses = {grant.use: grant.columns for grant in table.grants if grant.peer == peer}
    shown = {name for columns in uses.values() for name in (table.columns if columns is None else columns)}
    return CatalogueEntry(columns={name: kind for name, kind in table.columns.items() if name in shown}, uses=uses)


def _lack(table: Selection, tables: Catalogue, publisher: str, use: str) -> str:
    usable = [name for name, listing in tables.items() if use in listing.uses]
    others = f" It has: {', '.join(usable)}." if usable else ""
    grant = f"`liftworks party grant {table.table} --to {publisher} --for {use}`"
    if table.table not in usable and table.party == publisher:
        return f"has registered no table {table.table!r}. Run `liftworks party register`.{others}"
    if table.table not in usable:
        return f"grants {publisher} no table {table.table!r} for {use}. It can do so with {grant}.{others}"
    if (granted := tables[table.table].uses[use]) is None:
        return ""
    only = f"It grants only {', '.join(map(repr, granted))}: select among those, or have it widen the grant."
    if table.columns is None:
        return f"has not granted {publisher} every column of {table.table!r} for {use}. {only}"
    if missing := [name for name in table.columns if name not in granted]:
        return f"has not granted {publisher} the column {missing[0]!r} of {table.table!r} for {use}. {only}"
    return ""


def _misuse(table: Selection, listing: CatalogueEntry) -> str:
    if table.is_whole:
        return ""
    types = listing.columns
    for name in (*(table.columns or ()), *(mask.column for mask in table.masks)):
        if name not in types:
            return f"lists no column {name!r} in {table.table!r}. If the file has gained it, register the table again."
    for mask in table.masks:
        if types[mask.column] == "consent" or (types[mask.column] == "id" and mask.kind != "drop"):
            return f"cannot {mask.kind} {mask.column!r}. Consent is always honoured, and ids are never sent or learnt."
    dropped = {mask.column for mask in table.masks if mask.kind == "drop"}
    if not any(types[name] == "id" for name in {*(table.columns or types)} - dropped):
        return f"needs a column of ids from {table.table!r}, by which users are matched. Select one."
    return ""
