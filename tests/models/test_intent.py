"""The parts of the intent network, against brute force."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from liftworks.models.dmcnet.batch import TierTensors
from liftworks.models.dmcnet.features import Context
from liftworks.models.dmcnet.intent.baskets import CENTRES, BasketGrid, BasketProfile
from liftworks.models.dmcnet.intent.likelihood import CUTS, chunks_of
from liftworks.models.dmcnet.intent.posterior import Posterior
from liftworks.models.dmcnet.intent.priors import COLUMNS, MEANS, TERMS, TermValues
from liftworks.models.dmcnet.intent.response import respond
from liftworks.models.dmcnet.intent.transitions import Transitions
from liftworks.models.dmcnet.logs import exposure_log_of
from liftworks.tiers import FreeDelivery, payout, percent_off

SMOOTH = BasketProfile(torch.tensor([0.6]), torch.zeros(1, 0), torch.zeros(1, 0), torch.ones(1, len(CENTRES)))
menus = st.lists(st.tuples(st.integers(1, 60), st.integers(1, 9)), min_size=1, max_size=4).map(
    lambda steps: tuple(map(tuple, (100 * np.cumsum(steps, 0) + [1500, 0]).tolist()))
)


def grid_of(menu):
    return BasketGrid.of(TierTensors.of([menu]), torch.tensor([4000.0]), SMOOTH, 4000, CUTS)


def terms_of(seed=None, **fixed):
    """The prior's centre, or a draw from it."""
    spreads = torch.tensor([term.market for term in TERMS.values() for _ in term.means])
    values = MEANS.clone()
    if seed is not None:
        values += spreads * torch.randn(len(MEANS), generator=torch.Generator().manual_seed(seed))
    for name, value in fixed.items():
        values[COLUMNS[name]] = value
    return TermValues(values[None])


def test_the_shares_are_those_of_customers_who_each_take_their_best_tier():
    nothing_else = {"effort": -30, "stretch": -30, "skipping": -30, "indifference": -30, "variety": -30, "reach": 9}
    terms = terms_of(noticing=0, concavity=0, reluctance=np.log(0.4), sharpness=np.log(2), **nothing_else)
    grid = grid_of(((4000, 300), (5000, 800), (8000, 1600)))
    reluctance = 0.4 * np.exp(np.random.default_rng(0).logistic(size=(20_000, 1, 1)) / 2)
    gaps = (grid.thresholds.T - grid.amounts).numpy()
    gains = np.where(gaps > 0, (grid.discounts.T - grid.in_hand).numpy() - reluctance * gaps, -1)
    chosen = [((gains.argmax(1) == tier) & (gains.max(1) > 0)).mean(0) / 2 for tier in range(3)]
    assert torch.cat(respond(terms, grid).top_ups).numpy() == pytest.approx(np.array(chosen), abs=0.01)


@given(menus, st.integers(0, 99))
def test_orders_are_neither_lost_nor_made_in_moving_them(menu, seed):
    terms, grid = terms_of(seed), grid_of(menu)
    flows = Transitions.of(terms, grid, 0.0)
    totals, observed = flows.totals(terms, grid), flows.observed(terms, grid)[0]
    assert min(part.min() for part in (flows.stays, flows.trims, *flows.top_ups)) > -1e-7
    assert grid.reached[0].bincount(observed, 1 + len(menu)) == pytest.approx(totals.orders[0], abs=1e-4)
    assert float(observed @ grid.amounts[0]) == pytest.approx(float(totals.gross.sum()), rel=2e-3)


@given(menus, st.integers(0, 99))
def test_a_deeper_top_tier_never_repels_and_a_cent_off_moves_nobody(menu, seed):
    def moved(menu):
        grid = grid_of(menu)
        return sum(respond(terms_of(seed), grid).top_ups), Transitions.of(terms_of(seed), grid, 0.0).natural

    deeper = (*menu[:-1], (menu[-1][0], menu[-1][1] + 100))
    assert (moved(deeper)[0] >= moved(menu)[0] - 1e-5).all()
    assert torch.mul(*moved(((menu[0][0], 1),))).sum() < 0.005


def test_the_prior_is_centred_among_real_logs_and_spans_them():
    grid = grid_of(((4800, 480),))
    near = (grid.amounts > 0.7 * grid.thresholds) & (grid.amounts < grid.thresholds)

    def moved(terms):
        baskets = Transitions.of(terms, grid, 0.0).natural * near
        return float((respond(terms, grid).top_ups[0] * baskets).sum() / baskets.sum())

    assert moved(terms_of()) == pytest.approx(0.22, abs=0.03)
    low, high = np.quantile([moved(terms_of(seed)) for seed in range(300)], [0.05, 0.95])
    assert low < 0.03
    assert high > 0.46


def test_the_posteriors_draws_spread_as_the_exact_information_says(small, train_briefly):
    dataset = small.until("2025-02-02")
    model = train_briefly(dataset)
    network = model.network
    chunks = list(chunks_of(model.encoder.encode(exposure_log_of(dataset), Context.of(dataset)), network))
    posterior = Posterior(network.effects, chunks, network.mode, network.scales, seed=0)
    posterior.step()

    def roots(effects):
        """Their Jacobian's Gram matrix is the Fisher information of multinomial baskets and binomial orders."""
        parts = []
        for chunk in chunks:
            shares, link = chunk.predict(network.values(chunk.exposures, effects))
            variance = chunk.moments(link.detach())[1]
            parts.append(2 * (shares * chunk.counts.sum(1, keepdim=True) / posterior.dispersion.baskets + 1e-20).sqrt())
            parts.append(link * (variance / (1 + posterior.dispersion.orders * variance)).sqrt())
        return torch.cat([part.flatten() for part in parts])

    jacobian = torch.func.jacfwd(roots)(network.mode).double().numpy()
    prior = network.scales.numpy()[network.effects.groups[0]]
    exact = np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian + np.diag(prior**-2.0))))
    assert (exact < 0.7 * prior).sum() > 5
    assert posterior.deviations(3000).std(0) == pytest.approx(exact, rel=0.12)


def test_a_kind_moves_customers_as_the_amount_that_it_is_worth_to_them_and_costs_its_own():
    doubled, plain = grid_of((FreeDelivery(5000, 400),)), grid_of(((5000, 800),))
    terms = terms_of(delivery_appeal=np.log(2))
    free, off = (Transitions.of(terms, grid, 0.0).totals(terms, grid) for grid in (doubled, plain))
    assert (free.orders.numpy(), 2 * free.paid.numpy()) == (
        pytest.approx(off.orders.numpy()),
        pytest.approx(off.paid.numpy()),
    )


@pytest.mark.parametrize("cap", [0, 900])
def test_a_percentage_costs_what_the_orders_at_each_place_are_paid(cap):
    menu = percent_off(4000, 500, cap), percent_off(7000, 1200, cap)
    grid, terms = grid_of(menu), terms_of(1)
    moved = Transitions.of(terms, grid, 0.0)
    paid = moved.observed(terms, grid).numpy() * payout(menu, 4000 * grid.amounts.numpy())
    assert 4000 * float(moved.totals(terms, grid).paid.sum()) == pytest.approx(paid.sum(), rel=0.01)


def test_a_percentage_off_everything_advertises_its_rate():
    assert grid_of((percent_off(0, 2000),)).rates.item() == pytest.approx(0.2)
