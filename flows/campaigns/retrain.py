"""The flow behind `liftworks campaigns retrain` and the weekly schedule."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from prefect import flow

from liftworks.errors import InputError
from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.entry import end_run, is_scheduled, tidied
from liftworks.flows.recommend import MenuOptions, recommend, request_of
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome, labelled, paragraphs, publish
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.registry.versions import ModelVersion
    from liftworks.tasks.campaigns.data import Prepared

DEFAULT_OPTIONS = MenuOptions()


@flow(name="retrain")
@tidied
def retrain(
    data: p.Data = "",
    model: p.NewModel = "",
    holdout_days: p.HoldoutDays = 7,
    out: p.MenusFolder = "",
    menus: Annotated[MenuOptions, p.MENU_OPTIONS] = DEFAULT_OPTIONS,  # type: ignore[valid-type]
    seed: p.Seed = 0,
    columns: p.Columns = None,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    encoding: p.Encoding = "",
    answers: p.Answers = None,
) -> Outcome:
    """Train a challenger if the data has new days, promote it only if it beats the champion, then recommend."""
    if not data and is_scheduled():
        return end_run(
            "Waiting", "Set this deployment's data, under Edit: the log, where it is exported afresh each week."
        )
    options: dict[str, Any] = dict(menus)
    request, folder = request_of(options), checks.output_folder(out, sample=not data) if out else None
    if options["publish"] and not out:
        raise InputError("--publish needs --out, since without it no menus are made.")
    checks.model_and_seed(model, seed)
    checks.whole_number("holdout-days", holdout_days, 1, 365)
    from liftworks.registry import versions
    from liftworks.tasks.campaigns import model_selection, retraining, sellers
    from liftworks.tasks.campaigns.data import describe, prepare_data
    from liftworks.tasks.campaigns.menus import check_request

    with workspace() as scratch:
        conventions = Conventions(dates, decimal, time_zone, encoding, answers)
        prepared = sellers.apply_adoptions(prepare_data(data, columns or [], scratch, conventions))
        if folder:
            check_request(prepared, request, options["current"], options["locks"], folder)
        if options["publish"]:
            sellers.check_publishable(prepared, None)
        name = model or model_selection.name_for(prepared, "dmcnet")
        champion = retraining.champion_to_beat(prepared, name)
        skipped = champion and retraining.reason_to_skip(prepared, champion)
        lines = [describe(prepared.open()), *(() if folder else prepared.adoptions)]  # else the recommendation tells
        lines += [f"Skipped. {skipped}"] if skipped else _challenge(prepared, name, champion, holdout_days, seed)
    outcome = Outcome(lines, [], name, versions.champion(name).number)
    try:
        if folder:
            weekly = recommend(data, out, name, seed=seed, columns=columns, **vars(conventions), **options)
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
