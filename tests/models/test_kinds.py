"""A history that mixes the kinds of tier, against the simulator's truth."""

import numpy as np
import pytest
import torch

from liftworks.menus.request import Request
from liftworks.models.dmcnet.intent.priors import TermValues
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import recommend


@pytest.fixture(scope="module")
def mixed(simulate, train_briefly, tmp_path_factory):
    market, dataset = simulate(shops=8, weeks=12, kind="mixed", percent_value=0.6, delivery_value=1.8)
    train_briefly(dataset).save(folder := tmp_path_factory.mktemp("mixed"))
    return market, dataset, DMCNet.load(folder)


def test_the_model_learns_how_customers_value_each_kind(mixed):
    network, anywhere = mixed[2].network, torch.zeros(1, dtype=torch.long)
    terms = TermValues(network.effects.of_shops(network.mode, anywhere, anywhere))
    assert float(terms["percent_appeal"].exp()) == pytest.approx(0.6, rel=0.25)
    assert float(terms["delivery_appeal"].exp()) == pytest.approx(1.8, rel=0.25)


@pytest.mark.parametrize("kind", ["percent", "delivery"])
def test_its_menus_of_each_kind_gain_and_cost_what_it_says(mixed, kind):
    market, dataset, model = mixed
    found = recommend(model, dataset, Request(objective="gmv", kind=kind, tiers=1))
    changed = {each.shortlist.shop.id: each.ranked[0] for each in found.advice if each.verdict == "change"}
    assert {tier.kind for first in changed.values() for tier in first.menu} == {kind}
    assert market.judge({shop: first.menu for shop, first in changed.items()}).lift > 0
    true = np.sum([market.true_week(shop, first.menu) for shop, first in changed.items()], axis=0)
    stated = np.sum([(first.net_gmv, first.discount_cost) for first in changed.values()], axis=0)
    assert stated[1] / stated[0] == pytest.approx(true[1] / true[0], rel=0.25)
