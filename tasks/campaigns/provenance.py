"""What a report says of the data and the model that its figures come from."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from liftworks.models.dmcnet.logs import missing_days_note, without_stray_dates
from liftworks.models.dmcnet.model import ModelCard
from liftworks.registry.versions import ModelVersion
from liftworks.reports.menus import Provenance
from liftworks.tables import Finding
from liftworks.tasks.campaigns.data import Prepared


def provenance_of(
    prepared: Prepared, version: ModelVersion, model: Path, trial_command: str = "", findings: Sequence[Finding] = ()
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
        trial_command=trial_command,
        findings=[*findings, *dataset.findings, *[Finding("visits", holes, 1)] * bool(holes)],
    )
    return provenance, [*filter(None, [holes]), *prepared.adoptions]
