import pytest
from feddnn.pairs import small, train_pair

from liftworks.experiments.ads import AdMarket


@pytest.fixture(scope="session")
def ad_market():
    return AdMarket(users=1500, daily_impressions=1000, base_rate=0.1)


@pytest.fixture(scope="session")
def ad_files(ad_market, tmp_path_factory):
    return ad_market.write(tmp_path_factory.mktemp("ads"))


@pytest.fixture(scope="session")
def tiny_files(tmp_path_factory):
    return AdMarket(users=200, days=5, daily_impressions=80, base_rate=0.2).write(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def trained_pair(ad_files, tmp_path_factory):
    """Both sides' results, and the publisher's messages, with the default noise."""
    config = small(batch_size=2048, epochs=4)
    return train_pair(ad_files.publisher, ad_files.advertiser, tmp_path_factory.mktemp("pair"), config)
