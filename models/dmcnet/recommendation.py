"""Menus from a model and a data set, as plain Python."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import torch

from liftworks.menus.chain import recommend_one_menu
from liftworks.menus.recommendation import Recommendation, make_recommendation
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shortlist
from liftworks.menus.shortlist import shortlist
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.model import DMCNet
from liftworks.tables import Dataset, read_dataset

_loading = threading.Lock()


def recommend(model: DMCNet, dataset: Dataset, request: Request | None = None) -> Recommendation:
    request = request or Request()
    rules = request.rules_for(dataset)
    with one_thread():
        forecaster = ShopForecaster(model, dataset)
        if request.one_menu:
            return recommend_one_menu(list(forecaster.of(dataset.shop_ids, request)), rules, request)
        return make_recommendation(shortlists(forecaster, dataset.shop_ids, rules, request), rules, request)


def shortlists(demand: ShopForecaster, shop_ids: Sequence[str], rules: Rules, request: Request) -> list[Shortlist]:
    return [shortlist(shop, forecasts, rules, request) for shop, forecasts in demand.of(shop_ids, request)]


def stored_shortlists(
    data: Path, model: Path, shop_ids: Sequence[str], rules: Rules, request: Request
) -> list[Shortlist]:
    """For one batch of shops, from folders that do not change. A process reads them once for all its batches."""
    with _loading:
        demand = _stored_demand(data, model)
    with one_thread():
        return shortlists(demand, shop_ids, rules, request)


@lru_cache(maxsize=1)
def _stored_demand(data: Path, model: Path) -> ShopForecaster:
    return ShopForecaster(DMCNet.load(model), read_dataset(data))


@contextmanager
def one_thread() -> Iterator[None]:
    """A shop's tensors are too small to share out, and its menus must not depend on how many cores a worker has."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
