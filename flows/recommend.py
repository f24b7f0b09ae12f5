"""The flow behind `liftworks campaigns recommend`: the main job."""

from dataclasses import replace
from pathlib import Path

from liftworks.flows import paths
from liftworks.flows.campaigns.settings import RecommendSettings
from liftworks.flows.campaigns.train import model_of
from liftworks.flows.definition import settings_flow
from liftworks.flows.settings import ReaderSettings
from liftworks.menus.options import MenuOptions
from liftworks.settings import parameters_of
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import is_url


@settings_flow("recommend", RecommendSettings)
def recommend(settings: RecommendSettings) -> Outcome:
    """Give every shop its three best menus, as menus.csv and report.html."""
    from liftworks.registry import dmcnet
    from liftworks.tasks.campaigns import menus, model_selection, sellers
    from liftworks.tasks.campaigns.data import prepare_data

    folder = paths.output_folder(settings.out, sample=not settings.data)
    champion = dmcnet.champion(settings.model) if settings.model else None
    with workspace() as scratch:
        prepared = prepare_data(settings.data, settings.columns or [], scratch, settings.part(Conventions))
        prepared = sellers.apply_adoptions(prepared)
        request, rules = menus.check_request(
            prepared, settings.part(MenuOptions), settings.seed, settings.current, settings.locks, folder
        )
        if champion:
            model_selection.check_market(champion, prepared.open())
        if settings.publish:
            sellers.check_publishable(prepared, champion)
        version = champion or model_of(prepared, settings.seed)
        model = menus.share_model(version, scratch)
        recommendation = menus.search_all(prepared, model, rules, request)
        outcome = menus.write_recommendation(
            recommendation, prepared, version, model, folder, _reader_arguments(settings)
        )
        try:
            shown = (
                sellers.publish(recommendation, prepared, version, model) if settings.publish else sellers.still_shown()
            )
            outcome = replace(outcome, lines=[*outcome.lines, *shown])
        finally:
            menus.show_recommendation(recommendation, outcome, version, prepared.open().simulated or version.simulated)
        return outcome


def _reader_arguments(settings: RecommendSettings) -> list[str]:
    """The words by which another command would read the same data. The sample has none."""
    if not (data := settings.data):
        return []
    words = [data if is_url(data) else str(Path(data).expanduser().absolute())]
    for each in parameters_of(ReaderSettings):
        if (value := getattr(settings, each.name)) != each.default:
            words += [f"{each.flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return words
