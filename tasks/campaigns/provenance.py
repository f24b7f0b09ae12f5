"""Where a report's figures come from, and the saving of its table and page with that provenance."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from liftworks.files import staged
from liftworks.models.dmcnet.logs import missing_days_note, without_stray_dates
from liftworks.models.dmcnet.model import ModelCard
from liftworks.registry.versions import ModelVersion
from liftworks.reports.menus import Provenance
from liftworks.tables import Finding, write_csv
from liftworks.tasks import results
from liftworks.tasks.campaigns.data import Prepared


def provenance_of(
    prepared: Prepared, version: ModelVersion, model: Path, findings: Sequence[Finding] = ()
) -> tuple[Provenance, list[str]]:
    """The provenance, and the notes on the data that end the command's summary."""
    whole, card = prepared.open(), ModelCard.load(model)
    dataset, holes = without_stray_dates(whole), missing_days_note(whole)
    provenance = Provenance(
        source=prepared.source,
        first_day=dataset.first_day.date(),
        last_day=dataset.last_day.date(),
        model=f"{version.name} version {version.number}",
        model_last_day=date.fromisoformat(card.last_day),
        simulated=dataset.simulated or card.simulated,
        orders_only=dataset.orders_only,
        why_assumed=card.evidence.why_assumed,
        trial_command="",
        findings=[*findings, *dataset.findings, *[Finding("visits", holes, 1)] * bool(holes)],
    )
    return provenance, [*filter(None, [holes]), *prepared.adoptions]


def save_report(
    title: str, name: str, table: pd.DataFrame, page: str, provenance: Provenance, out: Path
) -> tuple[list[Path], str]:
    """Writes the table under this name, and the page beside it. Returns the files, and links to their stored copies."""
    files = [out / name, out / "report.html"]
    with results.saving(title, out, provenance.simulated, model=provenance.model) as keep:
        with staged(out) as scratch:
            write_csv(table.assign(simulated=provenance.simulated), scratch / name)
            (scratch / "report.html").write_text(page, encoding="utf-8")
        return files, keep(files)
