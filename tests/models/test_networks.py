"""Every variant as a probability model, against numerical integration and against itself computed another way."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from liftworks.models.dmcnet.assumption import ASSUMPTION
from liftworks.models.dmcnet.batch import Batch, Tiers
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.logs import shown_in
from liftworks.models.dmcnet.paper import isotonic

MENU = ((4000, 400), (5500, 900), (9000, 2000))


@pytest.fixture(scope="module", params=["intent", "paper", "paper-no-attention", "paper-no-lstm"])
def model(request, small, train_briefly):
    return frozen(train_briefly(small, request.param, epochs=1, finish_epochs=3 if request.param == "intent" else 1))


def frozen(model):
    model.network.requires_grad_(False)
    return model


def one_shop(model, dataset, menu, beside=()):
    """One week's visitors facing `menu`, which is padded to the length of `beside`."""
    batch = model.encoder.encode(shown_in(dataset), Context.of(dataset)).of_showings(torch.tensor([4]))
    tiers = Tiers(*(part[:1] for part in Tiers.of([menu, beside])))
    return Batch(batch.showings._replace(**tiers._asdict()), batch.visits)


def test_chances_sum_to_one_and_baskets_reach_their_tier(model, small):
    chances, baskets = model.network(one_shop(model, small, MENU))
    assert chances.min() > 0
    assert chances.sum(1).tolist() == pytest.approx([1] * len(chances), abs=1e-5)
    assert (baskets[:, 2:] >= torch.tensor([4000, 5500, 9000])).all()


def test_padding_changes_nothing(model, small):
    alone, padded = (model.network(one_shop(model, small, MENU[:1], beside)) for beside in ((), MENU))
    assert padded.chances[:, 3:].max() < 1e-6
    torch.testing.assert_close(padded.chances[:, :3], alone.chances, atol=1e-5, rtol=1e-4)


def test_other_tiers_matter_except_without_the_lstm(model, small):
    def odds_of_first_tier(menu):
        chances = model.network(one_shop(model, small, menu)).chances
        return chances[:, 2] / chances[:, 1]

    alike = torch.allclose(odds_of_first_tier(MENU[:1]), odds_of_first_tier(MENU), rtol=1e-5)
    assert alike == (model.card.config.variant == "paper-no-lstm")


def test_a_shops_takings_are_the_mean_over_its_visitors(model, small):
    batch = one_shop(model, small, MENU)
    chances, baskets = model.network(batch)
    takings = model.network.at_shop(batch, torch.ones(len(chances)))(Tiers.of([MENU]))
    cost = chances[:, 2:] @ torch.tensor([400.0, 900.0, 2000.0])
    expected = [(1 - chances[:, 0]).mean(), (chances * baskets).sum(1).mean(), cost.mean()]
    tolerance = 0.01 if model.card.config.variant == "intent" else 0.06  # the paper's network samples its audience
    assert torch.cat(takings).tolist() == pytest.approx(torch.stack(expected).tolist(), rel=tolerance)


@pytest.mark.parametrize("model", ["intent"], indirect=True)
def test_the_likelihood_integrates_to_the_predicted_outcomes(model, small):
    batch = one_shop(model, small, MENU).of_visits(torch.tensor([0]))

    def likelihood(basket):
        return float((-model.network.loss(Batch(batch.showings, batch.visits._replace(basket=basket[None])))).exp())

    ends = np.log([200, 4000, 5500, 9000, 60_000])
    # Landing densities are steep just above a threshold, so the nodes crowd there.
    edges = ends[:-1, None] + np.diff(ends)[:, None] * np.linspace(0, 1, 161) ** 2
    baskets = torch.tensor(np.exp((edges[:, 1:] + edges[:, :-1]) / 2), dtype=torch.float32)
    masses = np.array([[likelihood(basket) for basket in row] for row in baskets]) * np.diff(edges)

    chances, expected_baskets = model.network(batch)
    assert likelihood(torch.tensor(torch.nan)) == pytest.approx(float(chances[0, 0]), rel=1e-4)
    assert masses.sum(1) == pytest.approx(chances[0, 1:].numpy(), rel=0.02)
    assert (masses * baskets.numpy()).sum(1) / masses.sum(1) == pytest.approx(expected_baskets[0, 1:].numpy(), rel=0.02)


def test_the_assumed_response_is_the_stated_one(small, train_briefly):
    dataset = replace(small, campaigns=small.campaigns[:0])
    assumed = frozen(train_briefly(dataset))

    def share_reaching(threshold, discount=0):
        chances = assumed.network(one_shop(assumed, dataset, ((threshold, discount),))).chances[0]
        return float(chances[2] / chances[1:].sum())

    edges = np.arange(500, 6001, 50)
    reaching = np.array([share_reaching(edge) for edge in edges])
    baskets = (edges[1:] + edges[:-1]) / 2
    gap = 6000 - baskets
    wanted = gap * ASSUMPTION.wanted_share * 2 ** (gap / baskets / ASSUMPTION.doubling_stretch)
    topping_up = ASSUMPTION.noticing / (1 + (wanted / 600) ** ASSUMPTION.sharpness)
    assert share_reaching(6000, 600) - reaching[-1] == pytest.approx(-np.diff(reaching) @ topping_up, rel=0.02)


def test_the_isotonic_code_is_a_thermometer():
    code = isotonic(torch.tensor([0.0, 250.0, 1e9]), step=100.0)
    assert code.shape == (3, 500)
    assert code[1, :4].tolist() == [1, 1, 0.5, 0]
    assert code.sum(1).tolist() == [0, 2.5, 500]
