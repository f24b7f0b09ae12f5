"""Who may ask for what. A token is shown once, and only its SHA-256 is kept: 256 random bits need no slower hash."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from liftworks.errors import InputError
from liftworks.online import publications
from liftworks.online.database import OnlineStore, timestamp

Scope = Literal["ads", "menus", "shop"]

MAX_DAYS = 3650
_COLUMNS = "id, scope, name, market, created_at, expires_at, revoked_at"


@dataclass(frozen=True)
class Access:
    """What one token allows. With the scope `shop`, `name` is the shop's id, and holds in its `market` alone."""

    id: str
    scope: Scope
    name: str
    market: int | None
    created_at: str
    expires_at: str | None
    revoked_at: str | None

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timestamp() else "active"


def issue(store: OnlineStore, scope: Literal["ads", "menus"], name: str = "", days: int | None = None) -> str:
    """A token for the API. `name` is a reminder of who holds it."""
    return _issue(store, scope, name, None, days)


def issue_for_shops(store: OnlineStore, shop_ids: Sequence[str], days: int | None = None) -> dict[str, str]:
    """A token for each of these published shops. Their earlier ones still hold."""
    with store.transaction():
        publication, known = publications.require_live(store), publications.shop_ids(store)
        if unknown := sorted(set(shop_ids) - set(known)):
            raise InputError(f"The published menus have no shop {unknown[0]!r}. Their ids are like {known[0]!r}.")
        return {shop: _issue(store, "shop", shop, publication.market, days) for shop in dict.fromkeys(shop_ids)}


def check(store: OnlineStore, token: str) -> Access | None:
    row = store.row(f"SELECT {_COLUMNS} FROM tokens WHERE sha256 = ?", _hashed(token))
    return access if row and (access := Access(*row)).state == "active" else None


def every(store: OnlineStore) -> list[Access]:
    return [Access(*row) for row in store.rows(f"SELECT {_COLUMNS} FROM tokens ORDER BY rowid")]


def revoke(store: OnlineStore, token_id: str = "", shop_id: str | None = None) -> int:
    """End one token, given by its id or whole, or else all of a shop's. Returns how many were ended."""
    which, values = "(id = ? OR sha256 = ?)", [token_id, _hashed(token_id)]
    if shop_id is not None:
        which, values = "scope = 'shop' AND name = ?", [shop_id]
    query = f"UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL AND {which}"
    if not (count := store.execute(query, timestamp(), *values).rowcount):
        raise InputError("There is no such token, or it is revoked already. `liftworks web tokens` lists them.")
    return count


def id_of(token: str) -> str:
    """The part of a token that is no secret."""
    return token.split("_")[1]


def _issue(store: OnlineStore, scope: Scope, name: str, market: int | None, days: int | None) -> str:
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise InputError(f"--days must be from 1 to {MAX_DAYS}, not {days}.")
    token = f"lw_{secrets.token_hex(6)}_{secrets.token_urlsafe(32)}"
    expires = None if days is None else timestamp(datetime.now(UTC) + timedelta(days))
    values = id_of(token), _hashed(token), scope, name, market, timestamp(), expires
    store.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", *values)
    return token


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
