"""What a party stores: its own card, its peers' cards, and its tables' entries. Each is a small JSON file."""

import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field

from liftworks.errors import InputError
from liftworks.jobs import documents
from liftworks.jobs.plans import Frozen, Member, Name, RoleName
from liftworks.transport import certificates

FORMAT = 1
MAX_NAME = 200  # of a column

ColumnName = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
ColumnType = Literal["id", "consent", "number", "text"]


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63})):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[3]) < 65536:
        raise InputError(f"{address!r} is not an address. Write HOST:PORT, such as ads.example.com:7431.")
    return found[1] or found[2], int(found[3])


def checked_address(address: str) -> str:
    host_and_port(address)
    return address


class PartyCard(Frozen):
    """What a party hands to its peers. It holds no secret."""

    format: int = FORMAT
    name: Name
    role: RoleName
    address: Annotated[str, AfterValidator(checked_address)]
    certificate: Annotated[str, AfterValidator(certificates.checked)]

    @property
    def member(self) -> Member:
        return Member(role=self.role, name=self.name, fingerprint=certificates.fingerprint(self.certificate))


class ColumnGrant(Frozen):
    """What a peer may ask for in a contract. It allows no run by itself."""

    peer: Name
    use: Name  # a kind of plan
    columns: tuple[ColumnName, ...] | None  # None is every column, now and later


class RegisteredTable(Frozen):
    """A registered file, with its columns as they were then, and its owner's grants."""

    format: int = FORMAT
    name: Name
    path: Path
    columns: dict[ColumnName, ColumnType]
    grants: tuple[ColumnGrant, ...] = ()


Stored = TypeVar("Stored", PartyCard, RegisteredTable)


def read(kind: type[Stored], file: Path) -> Stored:
    """A card or a table's entry."""
    remedy = (
        "Get it again from `liftworks party card`." if kind is PartyCard else "Delete it, and register the table again."
    )
    return documents.read(kind, file, f"a party's {'card' if kind is PartyCard else 'table'}", remedy)
