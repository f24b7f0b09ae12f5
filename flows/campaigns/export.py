"""The flow behind `liftworks campaigns export`."""

from liftworks.checkouts.options import ExportOptions
from liftworks.flows import paths
from liftworks.flows.campaigns.export_settings import ExportSettings
from liftworks.flows.definition import settings_flow
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("export", ExportSettings)
def export(settings: ExportSettings) -> Outcome:
    """Write what a checkout needs to end the old menus and create the new ones."""
    from liftworks.tasks.campaigns.export import export_menus, sample_menus

    folder = paths.output_folder(settings.out, sample=not settings.menus)
    with workspace() as scratch:
        table = paths.input_path(settings.menus) or sample_menus(scratch)
        return export_menus(table, settings.part(ExportOptions), folder)
