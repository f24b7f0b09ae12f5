"""`DATA` as local files. A database or a bucket is copied to scratch space, and then read as any folder is."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from liftworks import urls
from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.scratch import scratch_in
from liftworks.tables import answer_file
from liftworks.tables.layout import LOGS, SIMULATED, is_of_refunds, is_simulated, table_named
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.headers import listed
from liftworks.tables.sheets.typed_cells import cell_text

_ROWS_AT_PER_TIME = 50_000
_EXTRAS = {"postgresql": "postgres", "s3": "s3", "s3a": "s3"}


class Data(NamedTuple):
    path: Path
    columns: dict[str, str]
    conventions: Conventions


@contextmanager
def opened_data(data: Path | str, columns: Mapping[str, str], conventions: Conventions) -> Iterator[Data]:
    """With the answers that are kept beside it. Complaints from within name `data`, and not the copy."""
    url = str(data) if urls.is_url(data) else f"sqlite:///{data}" if _is_sqlite(Path(data)) else ""
    if not url:
        yield Data(Path(data), *answer_file.with_kept(Path(data), columns, conventions))
        return
    shown = urls.redacted(url)
    with scratch_in(Path(tempfile.gettempdir()), "liftworks-data-", mode=0o700) as scratch:
        (folder := scratch.path / "copy").mkdir()
        try:
            path, home = _fetch(urls.restore_secrets(url), shown, folder)
        except InputError:
            raise
        except Exception as error:  # each driver has errors of its own
            raise InputError(_complaint(error, url)) from None
        try:
            yield Data(path, *answer_file.with_kept(home, columns, conventions))
        except InputError as error:
            raise InputError(str(error).replace(str(path), shown)) from None


def _is_sqlite(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _fetch(url: str, shown: str, folder: Path) -> tuple[Path, Path]:
    """The copy, and the path beside which answers are kept."""
    import fsspec

    if url.partition(":")[0].lower() in fsspec.available_protocols():
        path = _copy_files(url, shown, folder)
        return path, path
    return _copy_tables(url, shown, folder)


def _complaint(error: Exception, url: str) -> str:
    shown, scheme = urls.redacted(url), url.partition(":")[0].partition("+")[0]
    if isinstance(error, ImportError):
        extra = f'pip install -e ".[{_EXTRAS[scheme]}]"' if scheme in _EXTRAS else f"the one for {scheme}"
        return f"{shown} needs a driver. Install {extra}."
    said = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    for secret in filter(None, [urls.password(), *urls.secrets_of(urls.restore_secrets(url))]):
        said = said.replace(secret, urls.REDACTED)
    return f"Cannot read {shown}: {said.rstrip('.')}. Check the address, and the password in {urls.PASSWORD}."


def _copy_files(url: str, shown: str, folder: Path) -> Path:
    import fsspec

    system, root = fsspec.url_to_fs(url, skip_instance_cache=True)
    root = root.rstrip("/")
    if system.isfile(root):
        parent, _, name = root.rpartition("/")
        beside = (f"{parent}/{each}" for each in (name, f"{name}.{answer_file.NAME}", SIMULATED))
        found, root, path = {each: system.info(each) for each in beside if system.isfile(each)}, parent, folder / name
    else:
        found, path = system.find(root, detail=True), folder
    if not found:
        raise InputError(f"{shown} does not exist, or is empty. Check the address.")
    limits.check_size(shown, len(found), limits.MAX_FILES, "files")
    limits.check_size(shown, sum(about["size"] or 0 for about in found.values()), limits.MAX_BYTES, "bytes")
    for key in (key for key in found if not key.endswith("/")):
        if not (copy := (folder / key.removeprefix(f"{root}/")).resolve()).is_relative_to(folder.resolve()):
            raise InputError(f"{shown} holds {key!r}, which is no name for a file. Rename it.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        system.get_file(key, str(copy))
    return path


def _copy_tables(url: str, shown: str, folder: Path) -> tuple[Path, Path]:
    """The tables and views that are named like files, and the one after `#`, which is the log."""
    import sqlalchemy

    host, hash_mark, chosen = url.rpartition("#") if "#" in url.rpartition("@")[2] else (url, "", "")
    address, home = sqlalchemy.make_url(host.replace("postgres://", "postgresql://", 1)), folder
    if address.password in (None, urls.REDACTED) and address.host:
        address = address._replace(password=urls.password())
    if address.get_backend_name() == "sqlite":  # which would make a file that is not there
        if not (home := Path(address.database or "")).is_file():
            raise InputError(f"{home.absolute()} does not exist. Check the path.")
        if is_simulated(home):
            (folder / SIMULATED).touch()
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        inspector = sqlalchemy.inspect(connection)
        names = [*inspector.get_table_names(), *inspector.get_view_names()]
        names += inspector.get_materialized_view_names() if engine.name == "postgresql" else []
        tables = {name: table for name in names if (table := table_named(name)) and table != "assignment"}
        rivals = LOGS if hash_mark else ["events"] * ("visits" in tables.values())  # a shop's events are not ads'
        tables = {name: table for name, table in tables.items() if table not in rivals}
        if not (tables or hash_mark):
            raise InputError(
                f"{shown} has no table orders, visits or events, but {listed(names)}. End the URL with #NAME."
            )
        for name in filter(is_of_refunds, [] if hash_mark else names):  # so that it is asked about, as a file is
            (folder / f"{name.replace(os.sep, '_')}.parquet").touch()
        for name in tables:
            _copy_table(connection, sqlalchemy.table(name), folder / f"{name}.parquet", shown)
        if hash_mark:
            schema, _, name = chosen.rpartition(".")
            _copy_table(connection, sqlalchemy.table(name, schema=schema or None), folder / "log.parquet", shown)
    return folder, home


def _copy_table(connection: Any, table: Any, file: Path, shown: str) -> None:
    import sqlalchemy

    query = sqlalchemy.select(sqlalchemy.text("*")).select_from(table)
    rows, count = connection.execution_options(yield_per=_ROWS_AT_PER_TIME).execute(query), 0
    with pq.ParquetWriter(file, schema := pa.schema((name, pa.string()) for name in rows.keys())) as writer:  # noqa: SIM118
        for some in rows.partitions():
            limits.check_size(f"{shown}, {table.name},", count := count + len(some), limits.MAX_ROWS, "rows")
            writer.write_table(
                pa.table(
                    [[cell or None for cell in cell_text(each)] for each in zip(*some, strict=True)], schema=schema
                )
            )
