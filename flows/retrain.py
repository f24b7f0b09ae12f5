"""The flow behind `liftworks campaigns retrain` and the weekly schedule."""

from typing import TYPE_CHECKING, Annotated, Any

from prefect import flow

from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.recommend import MenuOptions, recommend, request_of
from liftworks.tables import Conventions
from liftworks.tasks.telling import Outcome, paragraphs, publish, say
from liftworks.tasks.workspace import workspace

if TYPE_CHECKING:
    from liftworks.tasks.data import Prepared

DEFAULT_OPTIONS = MenuOptions()


@flow(name="retrain")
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
    data = checks.without_secrets(data)
    options: dict[str, Any] = dict(menus)
    request_of(options)
    folder = checks.output_path(out) if out else None
    checks.model_and_seed(model, seed)
    checks.whole_number("holdout-days", holdout_days, 1, 365)
    from liftworks.registry import versions
    from liftworks.tasks.data import describe, prepare_data
    from liftworks.tasks.sellers import take_in_adoptions

    with workspace() as scratch:
        prepared = take_in_adoptions(
            prepare_data(data, columns or [], scratch, Conventions(dates, decimal, time_zone, encoding, answers))
        )
        name = model or prepared.model_name("dmcnet")
        adoptions = () if folder else prepared.adoptions  # else the recommendation tells of them
        lines = [describe(prepared.open()), *adoptions, *_challenge(prepared, name, holdout_days, seed)]
    publish("retraining", f"Retraining {name}", paragraphs(lines))
    if folder is None:
        return Outcome(lines, [], name, versions.champion(name).number)
    weekly = recommend(
        data,
        str(folder),
        name,
        seed=seed,
        columns=columns,
        dates=dates,
        decimal=decimal,
        time_zone=time_zone,
        encoding=encoding,
        answers=answers,
        **options,
    )
    return Outcome(lines + weekly.lines, weekly.files, name, weekly.version)


def _challenge(prepared: "Prepared", name: str, holdout_days: int, seed: int) -> list[str]:
    from liftworks.registry import dmcnet, versions
    from liftworks.tasks import retraining
    from liftworks.tasks.data import data_until

    champion = dmcnet.champion_if_any(name)
    if champion and (reason := retraining.reason_to_skip(prepared, champion)):
        say(reason)
        return [f"Skipped. {reason}"]
    from liftworks.tasks.training import default_config, train_model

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
    return [*review[1:-1], *own, *challenger.lines, *retraining.judge(prepared, champion, challenger.version, metrics)]
