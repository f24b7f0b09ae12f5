"""The flows behind `liftworks ctr train`."""

from collections.abc import Mapping
from typing import Any

from prefect import flow

from liftworks.flows.audience.parameters import Ids, Region
from liftworks.flows.checks import whole_number
from liftworks.flows.ctr import checks
from liftworks.flows.ctr import parameters as p
from liftworks.flows.entry import tidied
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace

MAX_TRIALS = 100


@flow(name="ctr-train")
@tidied
def train(
    publisher: p.Publisher = "",
    advertiser: p.Advertiser = "",
    model: p.Model = "",
    label: p.Label = "clicked",
    positive_only: p.PositiveOnly = False,
    prior: p.Prior = None,
    encryption: p.Encryption = "seal",
    ids: Ids = "auto",
    region: Region = "",
    categorical: p.Categorical = None,
    epochs: p.Epochs = 4,
    batch_size: p.BatchSize = 4096,
    embedding_noise: p.EmbeddingNoise = 0.05,
    gradient_noise: p.GradientNoise = 4.0,
    bottom: p.Bottom = "512,256,64",
    interactive: p.Interactive = 1024,
    top: p.Top = "256,256",
    peer: p.Peer = "",
    seed: p.Seed = 0,
    max_leakage: p.MaxLeakage = 0.35,
    cut: p.Cut = None,
    label_epsilon: p.LabelEpsilon = 1.0,
) -> Outcome:
    """Train FedDNN between a publisher and an advertiser, audit its leakage, and make it its name's champion."""
    return _train(locals())


@flow(name="ctr-tune")
@tidied
def tune(
    publisher: p.Publisher = "",
    advertiser: p.Advertiser = "",
    model: p.Model = "",
    trials: p.Trials = 5,
    label: p.Label = "clicked",
    positive_only: p.PositiveOnly = False,
    prior: p.Prior = None,
    encryption: p.Encryption = "seal",
    ids: Ids = "auto",
    region: Region = "",
    categorical: p.Categorical = None,
    epochs: p.Epochs = 4,
    batch_size: p.BatchSize = 4096,
    embedding_noise: p.EmbeddingNoise = 0.05,
    gradient_noise: p.GradientNoise = 4.0,
    bottom: p.Bottom = "512,256,64",
    interactive: p.Interactive = 1024,
    top: p.Top = "256,256",
    peer: p.Peer = "",
    seed: p.Seed = 0,
    max_leakage: p.MaxLeakage = 0.35,
    cut: p.Cut = None,
    label_epsilon: p.LabelEpsilon = 1.0,
) -> Outcome:
    """Search FedDNN's hyperparameters with Optuna, and make the best trial's model its name's champion."""
    whole_number("trials", trials, 1, MAX_TRIALS)
    return _train(locals())


def _train(parameters: Mapping[str, Any]) -> Outcome:
    publisher, advertiser, peer = (parameters[name] for name in ("publisher", "advertiser", "peer"))
    name, config = checks.model_name(publisher, advertiser, peer, parameters["model"]), checks.config_of(parameters)
    from liftworks.registry import versions
    from liftworks.tasks.ctr import training

    with workspace() as scratch:
        parties = training.parties_of(publisher, advertiser, peer, scratch)
        if "trials" in parameters:
            from liftworks.tasks.ctr.tuning import tune_model

            trained = tune_model(parties, name, config, parameters["trials"])
        else:
            trained = training.train_model(parties, name, config)
    versions.promote(trained.version)
    return Outcome([*trained.lines, f"It is now models:/{name}@champion."], [], name, trained.version.number)
