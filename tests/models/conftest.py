from dataclasses import replace

import pytest

from liftworks.experiments.market import Market
from liftworks.models.dmcnet.training import TimeSplit, finish, fit
from liftworks.tables import read_dataset


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    def simulate(**settings):
        market, folder = Market(**settings), tmp_path_factory.mktemp("market")
        market.write(folder)
        return market, read_dataset(folder)

    return simulate


@pytest.fixture(scope="session")
def train_briefly():
    def train_briefly(dataset, variant="auto", **changes):
        split = TimeSplit.of(dataset)
        brief = {"epochs": 1, "finish_epochs": 1, "steps": 12, "replicas": 0}
        return finish(fit(split, replace(split.config(variant), **brief | changes)), dataset)

    return train_briefly


@pytest.fixture(scope="session")
def small(simulate):
    return simulate(shops=5, weeks=8, seed=3, visits_per_week=150)[1]


@pytest.fixture(scope="session")
def learned(simulate, train_briefly):
    """A confounded market, with a model trained well enough to be held against the truth."""
    market, dataset = simulate(shops=25, weeks=20, seed=5, behaviour="trimming", confounded=True)
    return market, dataset, train_briefly(dataset)
