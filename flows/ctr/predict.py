"""The flow behind `liftworks ctr predict`."""

from liftworks.flows import paths
from liftworks.flows.ctr.settings import PredictSettings
from liftworks.flows.ctr.train import SAMPLE_MODEL, model_name, train
from liftworks.flows.definition import settings_flow
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("ctr-predict", PredictSettings)
def predict(settings: PredictSettings) -> Outcome:
    """Give each of the publisher's rows its chance of a click: with the advertiser for shared users, else alone."""
    from liftworks.registry import feddnn
    from liftworks.tasks.ctr.parties import parties_of
    from liftworks.tasks.ctr.prediction import predict_rows

    name, file = model_name(settings, new=False), paths.output_file(settings.out, sample=not settings.publisher)
    if name == SAMPLE_MODEL and feddnn.champion_if_any(name) is None:
        train()
    version = feddnn.champion(name)
    with workspace() as scratch:
        parties = parties_of(settings.publisher, settings.advertiser, settings.peer, scratch)
        return predict_rows(parties, version, file, settings.max_leakage)
