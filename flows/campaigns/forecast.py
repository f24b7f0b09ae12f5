"""The flow behind `liftworks campaigns forecast`."""

from liftworks.flows import paths
from liftworks.flows.campaigns.forecast_settings import ForecastSettings
from liftworks.flows.campaigns.train import model_of
from liftworks.flows.definition import settings_flow
from liftworks.menus.options import MenuOptions
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("forecast", ForecastSettings)
def forecast(settings: ForecastSettings) -> Outcome:
    """Value your own menus beside today's and ours, and say what past campaigns earned."""
    from liftworks.registry import dmcnet
    from liftworks.tasks.campaigns import forecast as forecasting
    from liftworks.tasks.campaigns import menus, model_selection, sellers
    from liftworks.tasks.campaigns.data import prepare_data

    folder = paths.output_folder(settings.out, sample=not settings.data)
    forecasting.check_folder(folder)
    champion = dmcnet.champion(settings.model) if settings.model else None
    with workspace() as scratch:
        prepared = prepare_data(settings.data, settings.columns or [], scratch, settings.part(Conventions))
        prepared = sellers.apply_adoptions(prepared)
        request, rules = menus.check_request(
            prepared, settings.part(MenuOptions), settings.seed, settings.current, settings.locks, folder
        )
        file = paths.input_path(settings.menus) or (None if settings.data else forecasting.sample_ideas(scratch))
        asked = forecasting.check_ideas(prepared, file)
        if champion:
            model_selection.check_market(champion, prepared.open())
        version = champion or model_of(prepared, settings.seed)
        model = menus.share_model(version, scratch)
        recommendation = menus.search_all(prepared, model, rules, request)
        valued = forecasting.value_menus(prepared, model, recommendation, asked)
        return forecasting.write_forecast(valued, asked, prepared, version, model, folder)
