"""The SQLite files under `online` in the home. Any number of threads and processes may use them at once."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from filelock import FileLock

from liftworks import environment
from liftworks.errors import InputError
from liftworks.files import check_format

BUSY_SECONDS = 20

_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space, and try again.",
    sqlite3.SQLITE_IOERR: "Check that its disk is not full, and try again.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions, and that its disk is not full.",
    sqlite3.SQLITE_READONLY: "Check its permissions.",
    sqlite3.SQLITE_BUSY: "Another program is writing to it. Try again when that has finished.",
}

# Version 1 knew no profit and no status, and gave a margin of error in place of an interval.
_WITH_STATUS_AND_PROFIT = (
    """UPDATE listings SET record = json_set(
        record, '$.margin', NULL, '$.trial', json('true'),
        '$.status', CASE
            WHEN json_extract(record, '$.hold') = 'inactive' THEN 'inactive'
            WHEN json_extract(record, '$.hold') IS NOT NULL THEN 'keep'
            WHEN json_extract(record, '$.offers[0].menu') = json_extract(record, '$.current') THEN 'keep'
            WHEN json_extract(record, '$.evidence') = 'assumed' THEN 'test'
            ELSE 'change'
        END,
        '$.offers', json((
            SELECT json_group_array(json_set(
                json_remove(value, '$.margin_of_error'), '$.profit_change', NULL, '$.break_even', NULL,
                '$.interval', json(CASE WHEN error IS NOT NULL THEN json_array(gain - error, gain + error) END)
            ))
            FROM (
                SELECT value, json_extract(value, '$.gain') AS gain, json_extract(value, '$.margin_of_error') AS error
                FROM json_each(record, '$.offers')
            )
        ))
    )""",
)

_CALENDAR_TABLES = (
    "ALTER TABLE adoptions ADD COLUMN by_operator INTEGER NOT NULL DEFAULT 0",
    """CREATE TABLE calendars (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (market, shop_id)
    )""",
    """CREATE TABLE trial_spells (
        market INTEGER NOT NULL, shop_id TEXT NOT NULL, start TEXT NOT NULL, end TEXT NOT NULL, menu TEXT NOT NULL,
        arm TEXT, hash_range TEXT
    )""",
    "CREATE INDEX trial_spells_by_shop ON trial_spells (market, shop_id)",
)

# Of the campaigns table, version 2 kept only each shop's current menu. That goes on without an end, and where it is not
# the latest adoption's, that one had ended by the log's last day. After a withdrawal not even that much is known.
_WITH_CALENDARS = (
    *_CALENDAR_TABLES,
    """INSERT INTO calendars
    SELECT json_extract(p.record, '$.market'), l.shop_id, json_object(
        'rows', json((
            SELECT json_group_array(json_array('0001-01-01', '9999-12-31', json(value)))
            FROM json_each(l.record, '$.current') WHERE type = 'array'
        )),
        'known', json_extract(l.record, '$.current') IS NOT NULL,
        'cuts', json(CASE WHEN EXISTS (
            SELECT 1 FROM adoptions
            WHERE start <= json_extract(p.record, '$.last_day')
            AND json(menu) IS NOT json_extract(l.record, '$.current')
            AND id = (
                SELECT max(id) FROM adoptions
                WHERE market = json_extract(p.record, '$.market') AND shop_id = l.shop_id AND undone_at IS NULL
            )
        ) THEN json_array(json_extract(p.record, '$.last_day')) ELSE '[]' END)
    ) FROM publication p, listings l""",
    """INSERT OR IGNORE INTO calendars
    SELECT market, shop_id, '{"rows": [], "known": false, "cuts": []}' FROM adoptions""",
    """INSERT INTO settings
    SELECT 'market', json_array(json_extract(record, '$.market'), json_extract(record, '$.simulated'))
    FROM publication""",
    """INSERT OR IGNORE INTO settings
    SELECT 'market', json_array(m.id, json_extract(m.record, '$.simulated'))
    FROM adoptions a JOIN markets m ON m.id = a.market ORDER BY a.id DESC LIMIT 1""",
)

_CONVERSION_RATES = "CREATE TABLE conversion_rates (advertiser TEXT PRIMARY KEY, record TEXT NOT NULL)"


class StorageError(OSError):
    """A database could not be read or written, as on a full disk. It holds what it held before."""


class Database:
    """A file with its schema's version in `user_version`. Each thread has a connection of its own."""

    name: ClassVar[str]
    version: ClassVar[int]
    schema: ClassVar[str]
    migrations: ClassVar[Mapping[int, Sequence[str]]] = {}  # the statements that lead to each later version
    synchronous: ClassVar[str] = "FULL"  # a commit is on the disk when it returns

    def __init__(self) -> None:
        self.folder = environment.create_home("online")
        self.folder.chmod(0o700)
        self.path = self.folder / self.name
        self._thread = threading.local()
        try:
            with FileLock(self.path.with_suffix(".lock")), self._explained():
                if not self.rows("SELECT 1 FROM sqlite_schema"):
                    self._connection.executescript(
                        f"PRAGMA journal_mode=WAL; BEGIN; {self.schema} PRAGMA user_version={self.version}; COMMIT;"
                    )
                check_format(self.path, found := self.rows("PRAGMA user_version")[0][0], self.version)
                for version in range(found + 1, self.version + 1):
                    with self.transaction():
                        for statement in self.migrations[version]:
                            self.execute(statement)
                        self.execute(f"PRAGMA user_version={version}")
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use {self.path}: {error}. Restore it from a backup.") from None

    @classmethod
    def exists(cls) -> bool:
        return Path(environment.home(), "online", cls.name).exists()

    def execute(self, query: str, *values: object) -> sqlite3.Cursor:
        with self._explained():
            return self._connection.execute(query, values)

    def execute_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        with self._explained():
            self._connection.executemany(query, rows)

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nobody else writes from the block's first read to its end."""
        with self._explained(), self._connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The block's reads see one state of the file, whoever writes meanwhile. It may lie within a transaction."""
        self.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            self.execute("RELEASE snapshot")

    def revision(self) -> object:
        """Differs from what this thread last got if anyone has written since."""
        return self._connection, self._connection.total_changes, self.rows("PRAGMA data_version")[0][0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if (remedy := _REMEDIES.get(error.sqlite_errorcode & 0xFF)) is None:  # the high bits only refine it
                raise
            raise StorageError(f"Cannot use {self.path}: {error}. {remedy}") from None

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._thread, "connection"):
            connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.executescript(f"PRAGMA synchronous={self.synchronous}; PRAGMA fullfsync=ON;")
            self._thread.connection = connection
        return self._thread.connection


class OnlineStore(Database):
    """Everything but the ad events. Its version covers the JSON in the `record` columns too."""

    name, version = "online.db", 4
    schema = f"""
        CREATE TABLE markets (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE publication (id TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE listings (shop_id TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE adoptions (
            id INTEGER PRIMARY KEY, market INTEGER NOT NULL, publication TEXT NOT NULL, shop_id TEXT NOT NULL,
            menu TEXT NOT NULL, rank INTEGER, adopted_at TEXT NOT NULL, start TEXT NOT NULL,
            undone_at TEXT, undone_from TEXT
        );
        CREATE INDEX adoptions_by_shop ON adoptions (market, shop_id);
        CREATE TABLE tokens (
            id TEXT PRIMARY KEY, sha256 BLOB NOT NULL UNIQUE, scope TEXT NOT NULL, name TEXT NOT NULL,
            market INTEGER, created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        );
        CREATE TABLE advertisers (name TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE settings (name TEXT PRIMARY KEY, record TEXT NOT NULL);
        {";".join(_CALENDAR_TABLES)};
        {_CONVERSION_RATES};
    """

    migrations: ClassVar = {2: _WITH_STATUS_AND_PROFIT, 3: _WITH_CALENDARS, 4: [_CONVERSION_RATES]}

    def setting(self, name: str) -> str:
        return row["record"] if (row := self.row("SELECT record FROM settings WHERE name = ?", name)) else ""

    def set(self, name: str, record: str) -> None:
        self.execute("REPLACE INTO settings VALUES (?, ?)", name, record)


def timestamp(when: datetime | None = None) -> str:
    """Now, by default. In UTC, so that times compare as text."""
    return (when or datetime.now()).astimezone(UTC).isoformat(timespec="seconds")
