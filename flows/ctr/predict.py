"""The flow behind `liftworks ctr predict`."""

from prefect import flow

from liftworks.flows.checks import output_file
from liftworks.flows.ctr import checks
from liftworks.flows.ctr import parameters as p
from liftworks.flows.ctr.train import train
from liftworks.flows.entry import tidied
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@flow(name="ctr-predict")
@tidied
def predict(
    publisher: p.Publisher = "",
    advertiser: p.Advertiser = "",
    model: p.Model = "",
    out: p.OutFile = "ctr.csv",
    peer: p.Peer = "",
    max_leakage: p.MaxLeakageNow = None,
) -> Outcome:
    """Give each of the publisher's rows its chance of a click: with the advertiser for shared users, else alone."""
    name, file = (
        checks.model_name(publisher, advertiser, peer, model, new=False),
        output_file(out, sample=not publisher),
    )
    from liftworks.registry import feddnn
    from liftworks.tasks.ctr import training

    if name == checks.SAMPLE_MODEL and feddnn.champion_if_any(name) is None:
        train()
    version = feddnn.champion(name)
    with workspace() as scratch:
        return training.predict_rows(
            training.parties_of(publisher, advertiser, peer, scratch), version, file, max_leakage
        )
