"""The flow behind `liftworks campaigns recommend`: the main job."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from pydantic import ConfigDict, create_model

from liftworks.flows import checks
from liftworks.flows import parameters as p
from liftworks.flows.campaigns.train import model_of
from liftworks.flows.entry import tidied
from liftworks.menus.request import Request
from liftworks.tables import Conventions
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace
from liftworks.urls import is_url


@flow(name="recommend")
@tidied
def recommend(
    data: p.Data = "",
    out: p.OutFolder = "menus",
    model: p.AnsweringModel = "",
    search: p.Search = "best",
    tiers: p.Tiers = 3,
    exact_tiers: p.ExactTiers = False,
    min_gap: p.MinGap = None,
    step: p.Step = None,
    max_rate: p.MaxRate = 0.3,
    objective: p.Objective = "gmv-no-loss",
    margin: p.Margin = None,
    budget: p.Budget = None,
    max_change: p.MaxChange = None,
    max_changed_shops: p.MaxChangedShops = None,
    explore: p.Explore = False,
    current: p.Current = "",
    locks: p.Locks = "",
    seed: p.Seed = 0,
    columns: p.Columns = None,
    publish: p.Publish = False,
    dates: p.Dates = "auto",
    decimal: p.DecimalMark = "auto",
    time_zone: p.TimeZone = "",
    threshold_step: p.ThresholdStep = None,
    encoding: p.Encoding = "",
    answers: p.Answers = None,
) -> Outcome:
    """Give every shop its three best menus, as menus.csv and report.html."""
    request, folder = request_of(locals()), checks.output_folder(out, sample=not data)
    checks.model_and_seed(model, seed)
    from liftworks.registry import dmcnet
    from liftworks.tasks.campaigns import menus, model_selection, sellers
    from liftworks.tasks.campaigns.data import prepare_data

    champion = dmcnet.champion(model) if model else None
    with workspace() as scratch:
        conventions = Conventions(dates, decimal, time_zone, encoding, answers)
        prepared = prepare_data(data, columns or [], scratch, conventions)
        prepared = sellers.apply_adoptions(prepared)
        request, rules = menus.check_request(prepared, request, current, locks, folder)
        if champion:
            model_selection.check_market(champion, prepared.open())
        if publish:
            sellers.check_publishable(prepared, champion)
        version = champion or model_of(prepared, seed)
        shared_model = menus.share_model(version, scratch)
        plan = menus.search_all(prepared, shared_model, rules, request)
        outcome = menus.write_recommendation(
            plan, prepared, version, shared_model, folder, _reading(data, columns or [], conventions)
        )
        try:
            shown = sellers.publish(plan, prepared, version, shared_model) if publish else sellers.still_shown()
            outcome = replace(outcome, lines=[*outcome.lines, *shown])
        finally:
            menus.show_recommendation(plan, outcome, version, prepared.open().simulated or version.simulated)
        return outcome


def request_of(parameters: dict[str, Any]) -> Request:
    """The checked limits among a flow's parameters. Those that name files are read later."""
    names = inspect.signature(Request).parameters.keys() - {"current", "locked"}
    return Request(**{name: value for name, value in parameters.items() if name in names})


def _reading(data: str, columns: list[str], conventions: Conventions) -> list[str]:
    """The words by which another command would read the same data. The sample has none."""
    if not data:
        return []
    given = [(name, value) for name, value in vars(conventions).items() if value != getattr(Conventions(), name)]
    options = [("column", column) for column in columns] + [("answer", each) for each in conventions.answers or ()]
    options += [(name, value) for name, value in given if name != "answers"]
    return [
        data if is_url(data) else str(Path(data).expanduser().absolute()),
        *(f"--{name.replace('_', '-')}={value}" for name, value in options),
    ]


def _options() -> dict[str, Any]:
    parameters = inspect.signature(recommend.fn).parameters.values()
    own = {"data", "out", "model", "seed", "columns", "dates", "decimal", "time_zone", "encoding", "answers"}
    return {each.name: (each.annotation, each.default) for each in parameters if each.name not in own}


# The recommendation's options as one form, for a flow that ends with a recommendation.
MenuOptions = create_model("MenuOptions", __config__=ConfigDict(extra="forbid"), **_options())
