"""Keeps the tests out of the user's home and servers, and gives them one Prefect server to share."""

import gc
import os
import shutil
import socket
import tempfile
from pathlib import Path

import certifi
import pytest
from hypothesis import HealthCheck, settings

# At import, because Prefect and MLflow read their environment when the first test module imports them.
for name in [name for name in os.environ if name.startswith(("LIFTWORKS_", "MLFLOW_", "PREFECT_"))]:
    del os.environ[name]
gc.set_threshold(50_000)  # at Python's 700, seconds go to searching the libraries' objects for garbage
# Tiny models gain nothing from more threads, and they crawl when those compete with the servers for cores.
os.environ["OMP_NUM_THREADS"] = "1"
HOME = os.environ["LIFTWORKS_HOME"] = tempfile.mkdtemp(prefix="liftworks-tests-")
# Each of thousands of HTTP clients would load every authority's certificate, and no test leaves this machine.
os.environ["SSL_CERT_FILE"] = f"{HOME}/one-authority.pem"
Path(os.environ["SSL_CERT_FILE"]).write_text("".join(certifi.contents().partition("END CERTIFICATE-----")[:2]))

from servers import bucket, postgres  # noqa: E402, F401

from liftworks.launcher import prefect_server  # noqa: E402

settings.register_profile(
    "liftworks", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("liftworks")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries' objects last, and searching them for garbage again and again is time lost."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each folder stays on one worker, so that its servers and models are made once. The slowest go first."""
    items.sort(key=lambda item: item.path.parent.name not in ("flows", "launcher"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """On a user's machine a test may skip itself for want of Chromium or a server. In CI it fails."""
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"It may not be skipped here. {report.longrepr[2]}"
    return report


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and packed files hold the time at which they were made."""
    return argname if isinstance(val, bytes) else None


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_api():
    """The address of a real Prefect server. Flows use it, and so do subprocesses, through PREFECT_API_URL."""
    with prefect_server() as server:
        server.wait()
        yield server.api_url


@pytest.fixture
def closed_port():
    """A port on loopback that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
