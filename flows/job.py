"""The flow behind `liftworks job run`."""

from prefect import flow

from liftworks.flows import checks
from liftworks.flows import job_parameters as p
from liftworks.flows.entry import tidied
from liftworks.flows.parameters import OutFolder
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@flow(name="job-run")
@tidied
def run(contract: p.Contract = "", out: OutFolder = "job") -> Outcome:
    """As the publisher, run each step of a signed program with the peers, who must be serving."""
    folder = checks.output_folder(out, sample=not contract)
    from liftworks.jobs.party import Party
    from liftworks.tasks import job

    if contract:
        return job.run_steps(Party.open(), contract, folder)
    with workspace() as scratch, job.simulated_parties(scratch) as (publisher, signed):
        return job.run_steps(publisher, signed, folder, audience="audience-simulated")
