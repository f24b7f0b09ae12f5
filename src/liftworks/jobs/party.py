"""A party: who it is, whom it trusts, and which tables it holds and offers.

Its folder has `card.json`, `key.pem`, and a file for each peer and each table, so every change is one atomic write.
They are read at each use, so a running server follows them.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationError

from liftworks import settings
from liftworks.errors import InputError
from liftworks.files import check_format, staged
from liftworks.jobs.plans import Frozen, Member, Name, RoleName, check_name
from liftworks.transport import certificates

FORMAT = 1
DEFAULT_ADDRESS = "127.0.0.1:7431"

_LARGEST_FILE = 1 << 20


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63})):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[3]) < 65536:
        raise InputError(f"{address!r} is not an address. Write HOST:PORT, such as ads.example.com:7431.")
    return found[1] or found[2], int(found[3])


def _checked_address(address: str) -> str:
    host_and_port(address)
    return address


class Card(Frozen):
    """What a party hands to its peers. It holds no secret."""

    format: int = FORMAT
    name: Name
    role: RoleName
    address: Annotated[str, AfterValidator(_checked_address)]
    certificate: Annotated[str, AfterValidator(certificates.checked)]

    @property
    def member(self) -> Member:
        return Member(role=self.role, name=self.name, fingerprint=certificates.fingerprint(self.certificate))


class Table(Frozen):
    """A registered file, and its owner's terms."""

    format: int = FORMAT
    name: Name
    path: Path
    ids: str | None = None  # the id profile that jobs must use; None allows any
    min_size: Annotated[int, Field(ge=0)] = 0  # the least `min_size` that a job may ask for
    offered_to: tuple[Name, ...] = ()
    uses: tuple[Name, ...] = ()


Stored = TypeVar("Stored", Card, Table)


@dataclass(frozen=True)
class Party:
    card: Card
    folder: Path
    home: Path  # LIFTWORKS_HOME of its jobs: their registry, results and scratch files

    @classmethod
    def create(
        cls,
        name: str,
        role: RoleName,
        address: str = DEFAULT_ADDRESS,
        *,
        home: Path | None = None,
        folder: Path | None = None,
    ) -> Self:
        """Make a new identity, by default in `party` under the user's home."""
        key, certificate = certificates.create(check_name(name, "a party"))
        card = Card(name=name, role=role, address=_checked_address(address), certificate=certificate)
        if home is None:
            home = settings.create_home("")
        folder = folder or home / "party"
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".party-"))
        try:
            with os.fdopen(os.open(draft / "key.pem", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(key + certificate)
            _write(card, draft / "card.json")
            if folder.exists():
                raise InputError(
                    f"There is a party in {folder} already. For another, set LIFTWORKS_HOME to another folder."
                )
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return cls(card, folder, home)

    @classmethod
    def open(cls, home: Path | None = None, folder: Path | None = None) -> Self:
        home = home or settings.home()
        folder = folder or home / "party"
        if not (folder / "card.json").exists():
            raise InputError(f"There is no party in {home}. Run `liftworks party init`, or set LIFTWORKS_HOME.")
        return cls(read(Card, folder / "card.json"), folder, home)

    @property
    def identity(self) -> Path:
        """The private key, followed by the certificate."""
        return self.folder / "key.pem"

    def peers(self) -> dict[str, Card]:
        return self._all(Card, "peers")

    def peer(self, name: str) -> Card:
        if name not in (peers := self.peers()):
            known = f"Choose one of {', '.join(peers)}, or add" if peers else "Add"
            raise InputError(f"{name!r} is not a trusted peer. {known} its card with `liftworks party trust`.")
        return peers[name]

    def trust(self, card: Card, *, replace: bool = False) -> None:
        """Pin a peer's certificate. It is offered nothing yet."""
        if card.name == self.card.name or card.certificate == self.card.certificate:
            raise InputError(f"The card of {card.name} has this party's own name or certificate. Give the peer's card.")
        for known in self.peers().values():
            if known.name != card.name and known.certificate == card.certificate:
                raise InputError(f"The certificate on the card of {card.name} is trusted already, as {known.name}.")
            if known.name.lower() == card.name.lower() and known.member != card.member and not replace:
                raise InputError(
                    f"{known.name} is trusted already, with another certificate or role. If that has truly changed, "
                    "add --replace: the new card then inherits all that is offered to the name."
                )
        _write(card, self.folder / "peers" / f"{card.name}.json")

    def distrust(self, name: str) -> None:
        """Forget a peer, and all that was offered to it."""
        self.peer(name)
        for table in self.tables().values():
            others = tuple(peer for peer in table.offered_to if peer != name)
            _write(table.model_copy(update={"offered_to": others}), self.folder / "tables" / f"{table.name}.json")
        (self.folder / "peers" / f"{name}.json").unlink()

    def tables(self) -> dict[str, Table]:
        return self._all(Table, "tables")

    def register(
        self,
        name: str,
        path: Path,
        *,
        to: Collection[str] = (),
        uses: Collection[str] = ("match",),
        ids: str | None = None,
        min_size: int = 0,
    ) -> Table:
        """Enter a file in the catalogue, in place of any table of that name. Only the peers in `to` may ask for it."""
        if not (path := path.expanduser().absolute()).is_file():
            raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give the path of a file.")
        table = Table(
            name=check_name(name, "a table"),
            path=path,
            ids=ids,
            min_size=min_size,
            offered_to=tuple(self.peer(peer).name for peer in to),
            uses=tuple(check_name(use, "a use") for use in uses),
        )
        _write(table, self.folder / "tables" / f"{name}.json")
        return table

    def unregister(self, name: str) -> None:
        if name not in self.tables():
            raise InputError(f"No table is registered as {name!r}. `liftworks party show` lists them.")
        (self.folder / "tables" / f"{name}.json").unlink()

    def _all(self, kind: type[Stored], part: str) -> dict[str, Stored]:
        entries = [read(kind, file) for file in sorted((self.folder / part).glob("*.json"))]
        return {entry.name: entry for entry in entries}


def read(kind: type[Stored], file: Path) -> Stored:
    """A card or a table's entry."""
    remedy = "Get it again from `liftworks party card`." if kind is Card else "Delete it, and register the table again."
    try:
        with file.open("rb") as handle:
            stored = json.loads(handle.read(_LARGEST_FILE))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise InputError(f"{file} is not a party's {kind.__name__.lower()}. {remedy}")
    check_format(file, stored.get("format"), FORMAT)
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{file} has no valid {error.errors()[0]['loc'][0]!r}. {remedy}") from None


def _write(entry: Card | Table, file: Path) -> None:
    with staged(file.parent) as scratch:
        (scratch / file.name).write_text(entry.model_dump_json(indent=2) + "\n", encoding="utf-8")
