"""A party: who it is, whom it trusts, and which tables it holds and grants.

Its folder has `card.json`, `key.pem`, and a file for each peer and each table, so every change is one atomic write.
They are read at each use, so a running server follows them. Its contracts and its record lie there too.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from liftworks import environment
from liftworks.errors import InputError
from liftworks.jobs.documents import write
from liftworks.jobs.entries import ColumnGrant, ColumnType, PartyCard, RegisteredTable, Stored, checked_address, read
from liftworks.jobs.plans import RoleName, check_name, plan_classes
from liftworks.transport import certificates

DEFAULT_ADDRESS = "127.0.0.1:7431"


@dataclass(frozen=True)
class Party:
    card: PartyCard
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
        card = PartyCard(name=name, role=role, address=checked_address(address), certificate=certificate)
        if home is None:
            home = environment.create_home("")
        folder = folder or home / "party"
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".party-"))
        try:
            with os.fdopen(os.open(draft / "key.pem", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(key + certificate)
            write(card, draft / "card.json")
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
        home = home or environment.home()
        folder = folder or home / "party"
        if not (folder / "card.json").exists():
            raise InputError(f"There is no party in {folder}. Run `liftworks party init`, or set LIFTWORKS_HOME.")
        return cls(read(PartyCard, folder / "card.json"), folder, home)

    @property
    def identity(self) -> Path:
        """The private key, followed by the certificate."""
        return self.folder / "key.pem"

    def moved_to(self, address: str) -> Self:
        """Change the address on the card. Peers learn of it by trusting the card again."""
        card = self.card.model_copy(update={"address": checked_address(address)})
        write(card, self.folder / "card.json")
        return type(self)(card, self.folder, self.home)

    def peers(self) -> dict[str, PartyCard]:
        return self._all(PartyCard, "peers")

    def peer(self, name: str) -> PartyCard:
        if name not in (peers := self.peers()):
            known = f"Choose one of {', '.join(peers)}, or add" if peers else "Add"
            raise InputError(f"{name!r} is not a trusted peer. {known} its card with `liftworks party trust`.")
        return peers[name]

    def trust(self, card: PartyCard, *, fingerprint: str | None = None, replace: bool = False) -> None:
        """Pin a peer's certificate, which must have `fingerprint` if that is given. It is granted nothing yet."""
        if fingerprint is not None and re.sub(r"[\s:]", "", fingerprint).lower() != card.member.fingerprint:
            raise InputError(
                f"The card of {card.name} has the fingerprint {card.member.fingerprint}, not {fingerprint}. "
                "It may have been changed on its way: ask for it again."
            )
        if card.name == self.card.name or card.certificate == self.card.certificate:
            raise InputError(f"The card of {card.name} has this party's own name or certificate. Give the peer's card.")
        for known in self.peers().values():
            if known.name != card.name and known.certificate == card.certificate:
                raise InputError(f"The certificate on the card of {card.name} is trusted already, as {known.name}.")
            if known.name.lower() == card.name.lower() and known.member != card.member and not replace:
                raise InputError(
                    f"{known.name} is trusted already, with another certificate or role. If that has truly changed, "
                    "add --replace: the new card then inherits all that is granted to the name."
                )
        write(card, self.folder / "peers" / f"{card.name}.json")

    def distrust(self, name: str) -> None:
        """Forget a peer, and all that was granted to it."""
        self.peer(name)
        for table in self.tables():
            self.withdraw(table, name)
        (self.folder / "peers" / f"{name}.json").unlink()

    def tables(self) -> dict[str, RegisteredTable]:
        return self._all(RegisteredTable, "tables")

    def table(self, name: str) -> RegisteredTable:
        if name not in (tables := self.tables()):
            raise InputError(f"No table is registered as {name!r}. `liftworks party show` lists them.")
        return tables[name]

    def register(self, name: str, path: Path, columns: Mapping[str, ColumnType] | None = None) -> RegisteredTable:
        """Enter a file in the catalogue. Without `columns`, they are read from it. A name in use keeps its grants."""
        check_name(name, "a table")
        if not (path := path.expanduser().absolute()).is_file():
            fault = "is not an ordinary file" if path.exists() else "does not exist"
            raise InputError(f"{path} {fault}. Give the path of a saved table.")
        if columns is None:
            from liftworks.jobs.columns import columns_of  # it needs pandas, which a server does without

            columns = columns_of(path)
        grants = earlier.grants if (earlier := self.tables().get(name)) else ()
        return self._enter(RegisteredTable(name=name, path=path, columns=dict(columns), grants=grants))

    def unregister(self, name: str) -> None:
        (self.folder / "tables" / f"{self.table(name).name}.json").unlink()

    def grant(
        self, name: str, peer: str, uses: Collection[str], columns: Collection[str] | None = None
    ) -> RegisteredTable:
        """Let a peer's contracts use these columns, or all, in place of what it was granted for those uses."""
        table, granted = self.table(name), None if columns is None else tuple(dict.fromkeys(columns))
        self.peer(peer)
        _check_uses(uses)
        if unknown := [column for column in granted or () if column not in table.columns]:
            raise InputError(f"{name} has no column {unknown[0]!r}. It has {', '.join(map(repr, table.columns))}.")
        if granted is not None and not any(table.columns[column] == "id" for column in granted):
            ids = [repr(column) for column, kind in table.columns.items() if kind == "id"]
            raise InputError(f"Users are matched by their ids, so the columns must include {' or '.join(ids)}.")
        others = (grant for grant in table.grants if grant.peer != peer or grant.use not in uses)
        new = (ColumnGrant(peer=peer, use=use, columns=granted) for use in dict.fromkeys(uses))
        return self._enter(table.model_copy(update={"grants": (*others, *new)}))

    def withdraw(self, name: str, peer: str, uses: Collection[str] = ()) -> RegisteredTable:
        """Take back a peer's grants on a table, for some uses or for all. Its contracts can no longer start on them."""
        table = self.table(name)
        self.peer(peer)
        _check_uses(uses)
        others = (grant for grant in table.grants if grant.peer != peer or (uses and grant.use not in uses))
        return self._enter(table.model_copy(update={"grants": tuple(others)}))

    def _enter(self, table: RegisteredTable) -> RegisteredTable:
        write(table, self.folder / "tables" / f"{table.name}.json")
        return table

    def _all(self, kind: type[Stored], part: str) -> dict[str, Stored]:
        entries = [read(kind, file) for file in sorted((self.folder / part).glob("*.json"))]
        return {entry.name: entry for entry in entries}


def _check_uses(uses: Collection[str]) -> None:
    if unknown := [use for use in uses if use not in plan_classes()]:
        raise InputError(f"{unknown[0]!r} is not a use. Choose among {', '.join(plan_classes())}.")
