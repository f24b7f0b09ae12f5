"""Prefect's SQLite database in the home."""

import asyncio
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, NullPool, create_engine


def url_of(database: Path) -> str:
    return URL.create("sqlite+aiosqlite", database=str(database)).render_as_string()


def migrate(database: Path) -> None:
    """Bring up to date the database that Prefect is set to use. A new one is built aside, so a kill leaves no half."""
    from prefect.server.database import provide_database_interface

    with FileLock(database.with_suffix(".lock")):
        if not database.exists():
            draft = database.parent / "draft" / database.name
            shutil.rmtree(draft.parent, ignore_errors=True)
            draft.parent.mkdir()
            _build(draft)
            draft.replace(database)
            shutil.rmtree(draft.parent)
        asyncio.run(provide_database_interface().create_db())


def use_immediate_transactions() -> None:
    """Have each transaction take SQLite's write lock as it begins.

    Prefect's read first. If another has written since, SQLite cannot wait for the lock and fails at once, whatever
    its timeout. Prefect then answers 503, which its Python client tries again and its UI does not.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    usual = AioSqliteConfiguration.begin_transaction

    def immediate(self: Any, session: Any, with_for_update: bool = False) -> Any:
        return usual(self, session, with_for_update=True)

    AioSqliteConfiguration.begin_transaction = immediate


def _build(draft: Path) -> None:
    """Prefect's own migrations, on a plain connection: its asynchronous one changes threads 34,000 times for them."""
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory
    from prefect.server.database import provide_database_interface
    from prefect.server.database.alembic_commands import alembic_config

    interface, scripts = provide_database_interface(), ScriptDirectory.from_config(alembic_config())
    scripts.version_locations = [interface.orm.versions_dir]

    def steps(*_: Any) -> list[Any]:
        newest_first = scripts.iterate_revisions("head", "base")
        return [MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in newest_first][::-1]

    options = {"fn": steps, "target_metadata": interface.Base.metadata, "transaction_per_migration": True}
    with create_engine(URL.create("sqlite", database=str(draft)), poolclass=NullPool).connect() as connection:
        for setting in ("synchronous=OFF", "journal_mode=MEMORY"):  # nothing is lost with a draft
            connection.exec_driver_sql(f"PRAGMA {setting}")
        connection.commit()
        with (
            Operations.context(context := MigrationContext.configure(connection, opts=options)),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Skipped unsupported reflection")
            context.run_migrations()
        connection.commit()
    with closing(sqlite3.connect(draft)) as finished:
        finished.execute("PRAGMA journal_mode=WAL")  # as Prefect keeps it; this write also reaches the disk
