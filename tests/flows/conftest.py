"""One `liftworks up` and one trained model, on a tiny simulated market, for all the tests of the flows."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
from flows.driving import Platform, campaigns, market

from liftworks.models.dmcnet.training import Split
from liftworks.registry import versions


@contextmanager
def at_home(home):
    """Commands in this process use `home`, and train briefly: how well a model learns is tested in tests/models."""
    in_full = Split.config

    def brief(*arguments):
        config = in_full(*arguments)
        return replace(config, epochs=6, finish_epochs=2, replicas=min(config.replicas, 2), replica_epochs=1)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("PREFECT_API_URL", "PREFECT_HOME"):
            patch.delenv(name, raising=False)
        patch.setenv("LIFTWORKS_HOME", str(home))
        patch.setattr(Split, "config", brief)
        yield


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
