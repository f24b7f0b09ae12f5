"""The flow behind `liftworks campaigns score`."""

from liftworks.flows import paths
from liftworks.flows.campaigns.settings import ScoreSettings
from liftworks.flows.campaigns.train import model_of
from liftworks.flows.definition import settings_flow
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import path_or_url


@settings_flow("score", ScoreSettings)
def score(settings: ScoreSettings) -> Outcome:
    """Give each offer the chance that it is triggered."""
    from liftworks.registry import dmcnet
    from liftworks.tasks.campaigns.data import prepare_data
    from liftworks.tasks.campaigns.scoring import sample_offers, score_offers

    file = paths.output_file(settings.out, sample=not settings.offers)
    with workspace() as scratch:
        if settings.offers:
            table, version = path_or_url(settings.offers), dmcnet.champion(settings.model)
        else:
            table = sample_offers(sample := prepare_data("", [], scratch))
            version = dmcnet.champion(settings.model) if settings.model else model_of(sample, seed=0)
        return score_offers(table, version, file, settings.columns or [], settings.part(Conventions))
