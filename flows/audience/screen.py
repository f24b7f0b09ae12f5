"""The flow behind `liftworks audience screen`."""

from pathlib import Path

from prefect import flow

from liftworks.errors import InputError
from liftworks.flows import checks
from liftworks.flows.audience import parameters as p
from liftworks.flows.entry import tidied
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@flow(name="audience-screen")
@tidied
def screen(
    audience: p.AudienceFolder = "", users: p.Users = "", out: p.Verdicts = "passed.csv", rule: p.Rule = "auto"
) -> Outcome:
    """Say of each user in a list whether the advertiser's ads may be shown to them."""
    file = checks.output_file(out, sample=not audience)
    if bool(audience.strip()) != bool(users.strip()):
        raise InputError("Give both the folder that a match wrote and a file of ids.")
    from liftworks.tasks.audience.screening import sample_audience, screen_users

    if audience.strip():
        return screen_users(checks.output_path(audience), Path(users).expanduser(), file, rule)
    with workspace() as scratch:
        return screen_users(*sample_audience(scratch), file, rule)
