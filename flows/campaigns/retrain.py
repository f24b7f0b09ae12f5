"""The flow behind `liftworks campaigns retrain` and the weekly schedule."""

from dataclasses import replace
from typing import TYPE_CHECKING

from liftworks.flows import paths
from liftworks.flows.campaigns.settings import RetrainSettings
from liftworks.flows.definition import end_run, is_scheduled, settings_flow
from liftworks.flows.recommend import recommend
from liftworks.flows.settings import ReaderSettings
from liftworks.menus.options import MenuOptions
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome, labelled, paragraphs, publish
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.registry.versions import ModelVersion
    from liftworks.tasks.campaigns.data import Prepared


@settings_flow("retrain", RetrainSettings)
def retrain(settings: RetrainSettings) -> Outcome:
    """Train a challenger if the data has new days, promote it only if it beats the champion, then recommend."""
    data, menus, seed = settings.data, settings.menus, settings.seed
    if not data and is_scheduled():
        return end_run(
            "Waiting", "Set this deployment's data, under Edit: the log, where it is exported afresh each week."
        )
    from liftworks.registry import versions
    from liftworks.tasks.campaigns import model_selection, retraining, sellers
    from liftworks.tasks.campaigns.data import already_described, describe, prepare_data
    from liftworks.tasks.campaigns.menus import check_request

    folder = paths.output_folder(settings.out, sample=not data) if settings.out else None
    with workspace() as scratch:
        prepared = prepare_data(data, settings.columns or [], scratch, settings.part(Conventions))
        prepared = sellers.apply_adoptions(prepared)
        if folder:
            check_request(prepared, menus.part(MenuOptions), seed, menus.current, menus.locks, folder)
        if menus.publish:
            sellers.check_publishable(prepared, None)
        name = settings.model or model_selection.name_for(prepared, "dmcnet")
        champion = retraining.champion_to_beat(prepared, name)
        skipped = champion and retraining.reason_to_skip(prepared, champion)
        lines = [describe(prepared.open()), *(() if folder else prepared.adoptions)]  # else the recommendation tells
        if skipped:
            lines.append(f"Skipped. {skipped}")
        else:
            lines += _challenge(prepared, name, champion, settings.holdout_days, seed)
    outcome = Outcome(lines, [], name, versions.champion(name).number)
    try:
        if folder:
            options = dict(settings.part(ReaderSettings)) | dict(menus)
            with already_described():
                weekly = recommend(data=data, out=settings.out, model=name, seed=seed, **options)
            outcome = replace(weekly, lines=lines + weekly.lines)
    finally:
        title = labelled(f"Retraining {name}", prepared.open().simulated)
        publish("retraining", title, outcome.links, paragraphs(dict.fromkeys(str(outcome).splitlines())))
    return end_run("Skipped", skipped, outcome) if skipped else outcome


def _challenge(
    prepared: "Prepared", name: str, champion: "ModelVersion | None", holdout_days: int, seed: int
) -> list[str]:
    from liftworks.registry import versions
    from liftworks.tasks.campaigns import retraining
    from liftworks.tasks.campaigns.data import data_until
    from liftworks.tasks.campaigns.training import default_config, train_model

    # The menus that ran were promised by the model that recommended them, which need not be this name's champion.
    recommender, review = retraining.last_recommender(prepared), []
    if recommender and (champion is None or recommender.tags["last_day"] > champion.tags["last_day"]):
        review = retraining.review_champion(prepared, recommender)[0]
    if champion is None:
        first = train_model(prepared, name, default_config(prepared, seed=seed))
        versions.promote(first.version)
        return [*review, *first.lines, f"It is the first champion of {name}."]

    own, metrics = retraining.review_champion(prepared, champion)
    earlier = data_until(prepared, retraining.last_day_to_train(prepared, champion, holdout_days))
    config = retraining.inherited_config(champion, default_config(earlier, seed=seed))
    challenger = train_model(earlier, name, config, {"role": "challenger"})
    return [
        *review[1:-1],
        *own,
        *challenger.lines,
        *retraining.compare_with_champion(prepared, champion, challenger.version, metrics),
    ]
