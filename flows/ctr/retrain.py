"""The flow behind `liftworks ctr retrain` and its schedule."""

from typing import TYPE_CHECKING

from prefect import flow

from liftworks.flows.checks import whole_number
from liftworks.flows.ctr import checks
from liftworks.flows.ctr import parameters as p
from liftworks.flows.ctr.train import train
from liftworks.flows.parameters import HoldoutDays
from liftworks.tasks.telling import Outcome, paragraphs, publish, say
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.registry.versions import ModelVersion


@flow(name="ctr-retrain")
def retrain(
    publisher: p.Publisher = "",
    advertiser: p.Advertiser = "",
    model: p.Model = "",
    holdout_days: HoldoutDays = 7,
    peer: p.Peer = "",
) -> Outcome:
    """Train a challenger with the champion's settings if there are new days, and promote it only if it does better."""
    name = checks.model_name(publisher, advertiser, peer, model)
    whole_number("holdout-days", holdout_days, 1, 365)
    from liftworks.registry import feddnn
    from liftworks.tasks.ctr import parties_of

    if (champion := feddnn.champion_if_any(name)) is None:
        say(f"{name} has no champion, so the first is trained with the default settings.")
        return train(publisher, advertiser, name, peer=peer)
    with workspace() as scratch:
        lines = _challenge(parties_of(publisher, advertiser, peer, scratch), champion, holdout_days)
    publish("ctr-retraining", f"Retraining {name}", paragraphs(lines))
    return Outcome(lines, [], name, feddnn.champion(name).number)


def _challenge(parties: "Parties", champion: "ModelVersion", holdout_days: int) -> list[str]:
    from liftworks.models.feddnn.config import Config
    from liftworks.registry import feddnn, versions
    from liftworks.tasks import ctr, ctr_retraining

    if feddnn.is_outdated(champion):  # the advertiser would refuse to score with it
        config = Config(
            **feddnn.config_of(champion).model_dump(exclude={"repeats", "cut", "adapt_noise", "embedding_noise"})
        )
        versions.promote((successor := ctr.train_model(parties, champion.name, config)).version)
        return [*successor.lines, f"It replaces version {champion.number}, which had no limit on what it leaks."]
    news = ctr_retraining.look_for_new_days(parties, champion, holdout_days)
    if news.reason_to_skip:
        return [f"Skipped. {news.reason_to_skip}"]
    config, tags = feddnn.config_of(champion).model_copy(update={"repeats": 1}), {"role": "challenger"}
    challenger = ctr.train_model(parties, champion.name, config, until=news.last_day_to_train, tags=tags)
    return [*challenger.lines, *ctr_retraining.judge(parties, champion, challenger.version, news)]
