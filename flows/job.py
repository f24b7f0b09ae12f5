"""The flow behind `liftworks job run`."""

from liftworks.flows import paths
from liftworks.flows.definition import settings_flow
from liftworks.flows.settings import JobSettings
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("job-run", JobSettings)
def run(settings: JobSettings) -> Outcome:
    """As the publisher, run each step of a signed program with the peers, who must be serving."""
    folder = paths.output_folder(settings.out, sample=not settings.contract)
    from liftworks.jobs.party import Party
    from liftworks.tasks import job

    if settings.contract:
        return job.run_steps(Party.open(), settings.contract, folder)
    with workspace() as scratch, job.simulated_parties(scratch) as (publisher, signed):
        return job.run_steps(publisher, signed, folder, audience="audience-simulated")
