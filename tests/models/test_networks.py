"""Every variant as a probability model, against itself computed another way."""

import pytest
import torch

from liftworks.models.dmcnet.batch import Batch, TierTensors
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.models.dmcnet.paper import isotonic

MENU = ((4000, 400), (5500, 900), (9000, 2000))


@pytest.fixture(scope="module", params=["intent", "paper", "paper-no-attention", "paper-no-lstm"])
def model(request, small, train_briefly):
    return frozen(train_briefly(small, request.param))


def frozen(model):
    model.network.requires_grad_(False)
    return model


def one_shop(model, dataset, menu, beside=()):
    """One week's visitors facing `menu`, which is padded to the length of `beside`."""
    batch = model.encoder.encode(exposure_log_of(dataset), Context.of(dataset)).of_exposures(torch.tensor([4]))
    tiers = TierTensors(*(part[:1] for part in TierTensors.of([menu, beside])))
    return Batch(batch.exposures._replace(**tiers._asdict()), batch.visits)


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


@pytest.mark.parametrize("model", ["paper", "paper-no-lstm"], indirect=True)
def test_a_shops_revenue_are_the_mean_over_its_visitors(model, small):
    batch = one_shop(model, small, MENU)
    chances, baskets = model.network(batch)
    revenue = model.network.at_shop(batch, torch.ones(len(chances)))(TierTensors.of([MENU]))
    cost = chances[:, 2:] @ torch.tensor([400.0, 900.0, 2000.0])
    expected = [(1 - chances[:, 0]).mean(), (chances * baskets).sum(1).mean(), cost.mean()]
    assert torch.cat(revenue).tolist() == pytest.approx(torch.stack(expected).tolist(), rel=0.06)  # it samples them


def test_the_isotonic_code_is_a_thermometer():
    code = isotonic(torch.tensor([0.0, 250.0, 1e9]), step=100.0)
    assert code.shape == (3, 500)
    assert code[1, :4].tolist() == [1, 1, 0.5, 0]
    assert code.sum(1).tolist() == [0, 2.5, 500]
