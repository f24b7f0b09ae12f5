"""The flows behind `liftworks ctr train`."""

from liftworks.flows.ctr.settings import PartySettings, TrainSettings, TuneSettings
from liftworks.flows.definition import settings_flow
from liftworks.models.feddnn.config import Config
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace

SAMPLE_MODEL = "feddnn-simulated-sample"


@settings_flow("ctr-train", TrainSettings)
def train(settings: TrainSettings) -> Outcome:
    """Train FedDNN between a publisher and an advertiser, audit its leakage, and make it its name's champion."""
    return _train(settings, trials=0)


@settings_flow("ctr-tune", TuneSettings)
def tune(settings: TuneSettings) -> Outcome:
    """Search FedDNN's hyperparameters with Optuna, and make the best run's model its name's champion."""
    return _train(settings, settings.trials)


def model_name(settings: PartySettings, *, new: bool = True) -> str:
    """Only with `new` may a default name be taken for these tables."""
    if settings.model or not settings.publisher:
        return settings.model or SAMPLE_MODEL
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.tasks.ctr.parties import default_model_name

    return default_model_name(Parties(settings.publisher, settings.advertiser, settings.peer), new)


def _train(settings: TrainSettings, trials: int) -> Outcome:
    from liftworks.registry import versions
    from liftworks.tasks.ctr.parties import parties_of
    from liftworks.tasks.ctr.training import train_model

    name, config = model_name(settings), settings.part(Config)
    with workspace() as scratch:
        parties = parties_of(settings.publisher, settings.advertiser, settings.peer, scratch)
        if trials:
            from liftworks.tasks.ctr.tuning import tune_model

            trained = tune_model(parties, name, config, trials)
        else:
            trained = train_model(parties, name, config)
    versions.promote(trained.version)
    return Outcome([*trained.lines, f"It is now models:/{name}@champion."], [], name, trained.version.number)
