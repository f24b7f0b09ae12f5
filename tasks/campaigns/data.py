"""Tasks that read and check the user's data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.market import Market
from liftworks.tables import Conventions, Dataset, Finding, read_dataset, write_dataset
from liftworks.tables.answer_file import remember
from liftworks.tables.layout import SIMULATED
from liftworks.tables.market.prepared import FINDINGS, FINDINGS_BY_ROW
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks import reporting, results
from liftworks.tiers import Menu
from liftworks.urls import name_of, path_or_url

SAMPLE = {"shops": 12, "weeks": 12}  # the simulated market that a flow runs on when given no data

_described = ContextVar("described", default=False)


@dataclass(frozen=True)
class Prepared:
    """Checked tables in shared storage."""

    folder: Path
    origin: Path | str  # the file, folder or URL that they came from
    adopted: Mapping[str, Menu] = field(default_factory=dict, hash=False)  # sellers' choices since the log's last day
    adoptions: tuple[str, ...] = ()  # what became of sellers' adoptions, a line each

    @property
    def source(self) -> str:
        return name_of(self.origin)

    def open(self) -> Dataset:
        return _opened(self.folder)


@task(name="Check the data", cache_policy=NO_CACHE)
def prepare_data(data: str, columns: list[str], workspace: Path, conventions: Conventions | None = None) -> Prepared:
    """`columns` holds entries such as basket=Total. Empty `data` stands for a small simulated market."""
    mapping = parse_mapping(columns)
    source = path_or_url(data) if data else workspace / "simulated-sample"
    if not data:
        Market(**SAMPLE).write(Path(source))  # type: ignore[arg-type]
    dataset = read_dataset(source, mapping, **dict(conventions or Conventions()))
    write_dataset(dataset, workspace / "data")

    findings = [{"Table": found.table, "Rows": _rows_of(found), "Finding": found.message} for found in dataset.findings]
    lines = [describe(dataset), *dataset.reconciliation]
    reporting.publish("data", "The data", reporting.paragraphs(lines), reporting.table(findings))
    for found in dataset.findings:
        lines.append(f"Found in {found.table}{f' ({_rows_of(found)})' if found.rows else ''}: {found.message}")
    if not _described.get():
        for line in lines:
            reporting.say(line)
    return Prepared(workspace / "data", source if data else "simulated-sample")


@contextmanager
def already_described() -> Iterator[None]:
    """For a flow within a flow, which need not print what it finds in the same data again."""
    token = _described.set(True)
    try:
        yield
    finally:
        _described.reset(token)


@task(name="Write the checked tables", cache_policy=NO_CACHE)
def export_data(prepared: Prepared, out: Path) -> list[Path]:
    dataset, title = prepared.open(), f"Checked tables of {prepared.source}"
    files = [*(out / f"{table}.parquet" for table in dataset.tables), out / FINDINGS, out / FINDINGS_BY_ROW]
    with results.saving(title, out, dataset.simulated, personal=True) as keep:
        write_dataset(dataset, out, by_row=True)
        links = keep([*files, *[out / SIMULATED] * dataset.simulated])
    reporting.publish("prepared", reporting.labelled(title, dataset.simulated), reporting.text(f"Wrote {out}"), links)
    return files


@task(name="Keep the answers", cache_policy=NO_CACHE)
def keep_answers(data: str, columns: list[str], conventions: Conventions) -> Path:
    return remember(Path(data).expanduser(), parse_mapping(columns), conventions)


@task(name="Hold back the last days", cache_policy=NO_CACHE)
def data_until(prepared: Prepared, day: str) -> Prepared:
    folder = prepared.folder.with_name(f"data-until-{day}")
    write_dataset(prepared.open().until(day), folder)
    return Prepared(folder, prepared.origin)


def describe(dataset: Dataset) -> str:
    rows = f"{len(dataset.log):,} {'order' if dataset.orders_only else 'offer'}{'s' * (len(dataset.log) != 1)}"
    if dataset.visits is not None and not dataset.orders_only:
        rows = f"{len(dataset.visits):,} visits with {dataset.visits['basket'].count():,} orders"
    days = f"from {dataset.first_day:%Y-%m-%d} to {dataset.last_day:%Y-%m-%d}"
    shops = f"{len(dataset.shop_ids):,} shop{'s' * (len(dataset.shop_ids) != 1)}"
    return f"{'SIMULATED data: ' if dataset.simulated else ''}{rows} at {shops}, {days}."


def _rows_of(found: Finding) -> str:
    if len(found.rows) > 3:
        return f"{found.count:,} rows, from row {found.rows[0]}"
    return f"row{'s' * (found.count > 1)} {', '.join(map(str, found.rows))}" if found.rows else ""


@lru_cache(maxsize=2)
def _opened(folder: Path) -> Dataset:
    return read_dataset(folder)
