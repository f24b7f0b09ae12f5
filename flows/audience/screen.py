"""The flow behind `liftworks audience screen`."""

from pathlib import Path

from liftworks.flows import paths
from liftworks.flows.audience.settings import ScreenSettings
from liftworks.flows.definition import settings_flow
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("audience-screen", ScreenSettings)
def screen(settings: ScreenSettings) -> Outcome:
    """Say of each user in a list whether the advertiser's ads may be shown to them."""
    from liftworks.tasks.audience.screening import sample_audience, screen_users

    file = paths.output_file(settings.out, sample=not settings.audience)
    if settings.audience.strip():
        return screen_users(
            paths.output_path(settings.audience), Path(settings.users).expanduser(), file, settings.rule
        )
    with workspace() as scratch:
        return screen_users(*sample_audience(scratch), file, settings.rule)
