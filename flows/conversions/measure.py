"""The flow behind `liftworks conversions measure`."""

from liftworks.flows import paths
from liftworks.flows.conversions.settings import MeasureSettings
from liftworks.flows.definition import settings_flow
from liftworks.jobs.measure.plan import MeasureOptions, TrialOptions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("conversions-measure", MeasureSettings)
def measure(settings: MeasureSettings) -> Outcome:
    """Compare the arms' CVR, CPA and return on ad spend, without either party learning who converted or clicked."""
    from liftworks.experiments.ads.conversions import ConversionTrial
    from liftworks.jobs.party import Party
    from liftworks.tasks.conversions import measuring

    folder = paths.output_folder(settings.out, sample=not settings.publisher)
    choices = dict(settings.part(MeasureOptions)) | dict(settings.part(TrialOptions))
    if settings.peer:
        tables = {"events": settings.publisher, "conversions": settings.advertiser}
        tables |= {"non_targeting": settings.non_targeting} if settings.non_targeting else {}
        return measuring.with_peer(Party.open(), settings.peer, tables | choices, folder)
    with workspace() as scratch:
        given = map(paths.input_path, (settings.publisher, settings.advertiser, settings.non_targeting))
        return measuring.here(list(given if settings.publisher else ConversionTrial().write(scratch)), choices, folder)
