"""Menus from a model and a data set, as plain Python."""

from collections.abc import Iterator, Sequence

from liftworks.menus.plan import Plan, make_plan
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shortlist
from liftworks.menus.shortlist import shortlist
from liftworks.models.dmcnet.demand import Demand
from liftworks.models.dmcnet.model import DMCNet
from liftworks.tables import Dataset


def shortlists(demand: Demand, shop_ids: Sequence[str], rules: Rules) -> Iterator[Shortlist]:
    return (shortlist(*forecasts, rules, demand.request) for forecasts in demand.of(shop_ids))


def recommend(model: DMCNet, dataset: Dataset, request: Request | None = None) -> Plan:
    request = request or Request()
    rules = request.rules_for(dataset)
    return make_plan(list(shortlists(Demand(model, dataset, request), dataset.shop_ids, rules)), rules, request)
