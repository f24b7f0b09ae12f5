"""The flow behind `liftworks ab design`."""

from pathlib import Path

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.flows import paths
from liftworks.flows.ab.settings import DesignSettings
from liftworks.flows.definition import settings_flow
from liftworks.menus.request import Request
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import path_or_url


@settings_flow("design", DesignSettings)
def design(settings: DesignSettings) -> Outcome:
    """Assign shops, customers, periods or users to arms, and say what the trial can detect."""
    from liftworks.experiments.ab import simulated
    from liftworks.experiments.ab.menu_design import DesignOptions
    from liftworks.tables.market.ranked_menus import check_not_simulated, read_ranked_menus
    from liftworks.tasks import results
    from liftworks.tasks.ab import trial_design
    from liftworks.tasks.campaigns.data import prepare_data

    data, folder = settings.data, paths.output_folder(settings.out, sample=not settings.data)
    folder, conventions = folder if data else paths.next_free_folder(folder), settings.part(Conventions)
    options = DesignOptions(
        split=parse_split(settings.split),
        weeks=settings.weeks,
        by=settings.by,
        control=settings.control,
        vary=settings.vary or settings.learn,
        learning=settings.learn,
        lift=settings.lift,
        washout=settings.washout,
        seed=settings.seed,
    )
    if settings.traffic and settings.first_day:
        headers = parse_mapping(settings.columns)
        designed = trial_design.split_traffic(path_or_url(data), settings.first_day, options, headers, conventions)
        return trial_design.write_design(designed, folder, [])
    with workspace() as scratch:
        source, table = (path_or_url(data), None) if data else simulated.write_history(scratch)
        _refuse_to_overwrite_history(source, folder)
        prepared, more = prepare_data(str(source), settings.columns or [], scratch, conventions), list[str]()
        results.check_store()
        if settings.learn:
            _refuse_to_overwrite_design(folder)
            from liftworks.flows.campaigns.train import model_of
            from liftworks.tasks.campaigns.sellers import apply_adoptions

            amended = apply_adoptions(prepared)
            request = Request(objective="gmv", budget=settings.budget, max_rate=settings.max_rate)
            model = model_of(amended, settings.seed)
            ranked, *more = trial_design.choose_learning_menus(amended, model, options, request, settings.budget)
        else:
            file, dataset = paths.input_path(settings.menus) or table or Path(), prepared.open()
            ranked = read_ranked_menus(file, dataset.shop_ids, dataset.delivery_fee)
            check_not_simulated(file, dataset)
        designed = trial_design.design_trial(prepared, ranked, settings.first_day, options)
    return trial_design.write_design(designed, folder, more)


def _refuse_to_overwrite_history(data: Path | str, folder: Path) -> None:
    if folder.resolve() == Path(data).resolve():
        raise InputError(f"The trial's campaigns.csv would replace the history in {data}. Choose another --out.")


def _refuse_to_overwrite_design(folder: Path) -> None:
    """Before any training. Every file is checked as the design is written."""
    from liftworks.experiments.ab.plan import FILE

    if (folder / FILE).exists():
        raise InputError(f"{folder} holds a design already, whose trial may be running. Choose another --out.")
