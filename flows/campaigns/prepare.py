"""The flow behind `liftworks campaigns prepare`."""

from liftworks.flows import paths
from liftworks.flows.campaigns.settings import PrepareSettings
from liftworks.flows.definition import settings_flow
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("prepare", PrepareSettings)
def prepare(settings: PrepareSettings) -> Outcome:
    """Check the input tables, and write them as Parquet with a list of what was found."""
    from liftworks.tasks.campaigns.data import describe, export_data, keep_answers, prepare_data
    from liftworks.tasks.campaigns.sellers import adoptions_left_out

    folder = paths.output_folder(settings.out, sample=not settings.data)
    columns, conventions = settings.columns or [], settings.part(Conventions)
    with workspace() as scratch:
        prepared = prepare_data(settings.data, columns, scratch, conventions)
        files, dataset = export_data(prepared, folder), prepared.open()
        files += [keep_answers(settings.data, columns, conventions)] if settings.remember else []
        return Outcome([describe(dataset), f"Findings: {len(dataset.findings)}.", *adoptions_left_out(prepared)], files)
