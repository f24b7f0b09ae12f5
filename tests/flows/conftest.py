"""One `liftworks up` and one trained model, on a tiny simulated market, for all the tests of the flows."""

from contextlib import ExitStack

import pytest
from flows.driving import Platform, at_home, campaigns, market

from liftworks.registry import versions


@pytest.fixture(scope="package")
def up(tmp_path_factory):
    home = tmp_path_factory.mktemp("flows") / "home"
    with ExitStack() as stack:
        with at_home(home):
            started = stack.enter_context(Platform.started(home))
        yield started


@pytest.fixture(scope="module")
def platform(up):
    """The running platform. Commands find it through its home."""
    with at_home(up.home):
        yield up


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A market whose first shop has markup for a name."""
    folder = market(tmp_path_factory.mktemp("data") / "market")
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("shop-001", "<b>x</b>"))
    return folder


@pytest.fixture(scope="package")
def champion(up, data):
    """The champion of the model `tiny`, trained on `data`."""
    with at_home(up.home):
        campaigns("train", data, "--model", "tiny")
        return versions.champion("tiny")
