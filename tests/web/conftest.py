import pytest
from web.driving import at_home, dataset_in, plan_for, write_market

from liftworks.online.database import OnlineStore


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return write_market(tmp_path_factory.mktemp("web") / "market")


@pytest.fixture(scope="session")
def dataset(market):
    return dataset_in(market)


@pytest.fixture(scope="session")
def plan(dataset):
    return plan_for(dataset)


@pytest.fixture
def store(tmp_path):
    with at_home(tmp_path / "home"):
        yield OnlineStore()
