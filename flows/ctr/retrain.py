"""The flow behind `liftworks ctr retrain` and its schedule."""

from typing import TYPE_CHECKING

from liftworks.flows.ctr.settings import RetrainSettings
from liftworks.flows.ctr.train import model_name, train
from liftworks.flows.definition import end_run, is_scheduled, settings_flow
from liftworks.tasks.reporting import Outcome, labelled, paragraphs, publish, say
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.registry.versions import ModelVersion


@settings_flow("ctr-retrain", RetrainSettings)
def retrain(settings: RetrainSettings) -> Outcome:
    """Train a challenger with the champion's settings if there are new days, and promote it only if it does better."""
    publisher, advertiser, peer = settings.publisher, settings.advertiser, settings.peer
    if not publisher and is_scheduled():
        return end_run(
            "Waiting", "Set this deployment's publisher and advertiser, under Edit: the two parties' tables."
        )
    name = model_name(settings)
    from liftworks.registry import feddnn, versions
    from liftworks.tasks.ctr import retraining
    from liftworks.tasks.ctr.parties import parties_of

    with workspace() as scratch:
        parties, champion = parties_of(publisher, advertiser, peer, scratch), feddnn.champion_if_any(name)
        versions.check_can_replace_champion(name, parties.simulated)
        if champion is None or champion.simulated != parties.simulated:
            say(f"{name} has no champion to beat, so the first is trained with the default settings.")
            return train(publisher=publisher, advertiser=advertiser, model=name, peer=peer)
        if publisher:
            retraining.check_market(parties, champion)
        skipped, lines = _challenge(parties, champion, settings.holdout_days)
        publish("ctr-retraining", labelled(f"Retraining {name}", parties.simulated), paragraphs(lines))
    outcome = Outcome(lines, [], name, feddnn.champion(name).number)
    return end_run("Skipped", skipped, outcome) if skipped else outcome


def _challenge(parties: "Parties", champion: "ModelVersion", holdout_days: int) -> tuple[str, list[str]]:
    """Why it was skipped, or empty; and what to say."""
    from liftworks.models.feddnn.config import Config
    from liftworks.registry import feddnn, versions
    from liftworks.tasks.ctr import retraining, training

    if feddnn.is_outdated(champion):  # the advertiser would refuse to score with it
        config = Config(
            **feddnn.config_of(champion).model_dump(exclude={"repeats", "cut", "adapt_noise", "embedding_noise"})
        )
        versions.promote((successor := training.train_model(parties, champion.name, config)).version)
        return "", [*successor.lines, f"It replaces version {champion.number}, which had no limit on what it leaks."]
    news = retraining.look_for_new_days(parties, champion, holdout_days)
    if news.reason_to_skip:
        return news.reason_to_skip, [f"Skipped. {news.reason_to_skip}"]
    config, tags = feddnn.config_of(champion).model_copy(update={"repeats": 1}), {"role": "challenger"}
    challenger = training.train_model(parties, champion.name, config, until=news.last_day_to_train, tags=tags)
    return "", [*challenger.lines, *retraining.compare_with_champion(parties, champion, challenger.version, news)]
