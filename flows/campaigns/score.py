"""The flow behind `liftworks campaigns score`."""

from prefect import flow

from liftworks.errors import InputError
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.campaigns.train import model_of
from liftworks.flows.entry import tidied
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import path_or_url


@flow(name="score")
@tidied
def score(
    offers: p.Offers = "",
    model: p.ScoringModel = "",
    out: p.OutFile = "scores.csv",
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    encoding: p.Encoding = "",
    answers: p.Answers = None,
) -> Outcome:
    """Give each offer the chance that it is triggered."""
    file = checks.output_file(out, sample=not offers)
    if offers and not model:
        raise InputError("--model is empty. Name the registered model that should score these offers.")
    from liftworks.registry import dmcnet
    from liftworks.tasks.campaigns.data import prepare_data
    from liftworks.tasks.campaigns.scoring import sample_offers, score_offers

    with workspace() as scratch:
        if offers:
            table, version = path_or_url(offers), dmcnet.champion(model)
        else:
            sample = prepare_data("", [], scratch)
            table, version = sample_offers(sample), dmcnet.champion(model) if model else model_of(sample, seed=0)
        return score_offers(
            table, version, file, columns or [], Conventions(dates, decimal, time_zone, encoding, answers)
        )
