"""A published market and the app's own process, on real sockets."""

import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import httpx
import pytest
import uvicorn
from flows.driving import LIFTWORKS, command, process, read_until

from liftworks.experiments.ab.measurement import Measurement
from liftworks.experiments.market import Market
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.online import calendars, publications
from liftworks.online.database import OnlineStore
from liftworks.tables import read_dataset
from liftworks.web.app import create_app

TESTS = Path(__file__).parent.parent
MODEL = TESTS / "models" / "stored" / "intent-1"
SHOPS = SHOP, MARKUP, SLASH, ZEROS, FORMULA, FOREIGN = "shop-001", "<b>x</b>", "a/b", "007", "=1+1", "Café 北 & 50% #1"


@contextmanager
def at_home(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIFTWORKS_HOME", str(home))
        yield home


def write_market(folder, **settings):
    Market(shops=len(SHOPS), weeks=9, visits_per_week=60, **settings).write(folder)
    for table in folder.glob("*.csv"):
        text = re.sub(r"shop-(\d+)", lambda found: SHOPS[int(found[1]) - 1], table.read_text(encoding="utf-8"))
        table.write_text(text, encoding="utf-8")
    return folder


@cache
def dataset_in(folder):
    return read_dataset(folder)


def plan_for(dataset):
    model = DMCNet.load(MODEL)
    return recommend(replace(model, replicas=2 * model.replicas), dataset)  # an interval takes two replicas


def publish(dataset, plan, **more):
    about = {"source": "market", "model_name": "tiny version 1", "simulated": dataset.simulated}
    return publications.publish(OnlineStore(), plan, dataset, MODEL, **about, **more)


def run_menus(menus):
    """Each of these shops runs its menu on every day, as if that had been published. It takes no model."""
    shops = {
        shop: calendars.Calendar([calendars.Row(date.min, date.max, tier) for tier in menu])
        for shop, menu in menus.items()
    }
    calendars.save_tables(OnlineStore(), calendars.Market(1, simulated=True), shops.items())


@contextmanager
def app_in_process(token=None, app=None):
    """A client of the app, which is served by a thread: it starts at once, and its clock is this process's."""
    server = uvicorn.Server(uvicorn.Config(app or create_app(), lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url, headers = f"http://127.0.0.1:{listening.getsockname()[1]}", bearer(token) if token else {}
        (thread := threading.Thread(target=server.run, args=([listening],))).start()
        try:
            options = {"timeout": 120, "trust_env": False, "verify": False, "follow_redirects": True}
            with httpx.Client(base_url=url, headers=headers, **options) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def measure(folder, conversions=50, *, advertiser="acme", age=10, simulated=False):
    """Writes a measurement of 1,000 clicks in two arms, the last `age` days ago, and returns its folder."""
    arms = {
        arm: {
            "users": 5000,
            "clickers": clicks,
            "clicks": {"total": clicks, "squares": clicks},
            "open_clicks": 0,
            "spend": None,
            "conversions": {"total": conversions / 2, "squares": conversions / 2, "variance": 4},
        }
        for arm, clicks in (("old", 400), ("new", 600))
    }
    days = {"first_day": date.today() - timedelta(age + 6), "last_day": date.today() - timedelta(age), "window_days": 7}
    limits = {"epsilon": 1, "max_conversions": 1, "max_value": None}
    Measurement(simulated=simulated, advertiser=advertiser, arms=arms, **days, **limits).save(folder)
    return folder


def as_real(dataset):
    return replace(dataset, simulated=False)


def web(*arguments):
    """What a `web` command that must succeed has printed."""
    ended = command("web", *arguments)
    assert ended.code == 0, ended.err
    return ended.out.strip()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def eventually(condition):
    deadline = time.monotonic() + 240
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return value


@dataclass
class App:
    process: subprocess.Popen
    url: str
    log: Path

    @classmethod
    @contextmanager
    def started(cls, home):
        serve = *LIFTWORKS, "web", "serve", "--port=0", "--refresh=1"
        home.mkdir(exist_ok=True)
        with (home / "app.log").open("a") as log, process(*serve, stdout=subprocess.PIPE, stderr=log) as started:
            yield cls(started, re.search(r"http\S+", read_until(started.stdout, "Ctrl-C"))[0], home / "app.log")

    def client(self, token=None):
        headers = bearer(token) if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)


def hidden_fields(page, action):
    """Those of each form on a page that posts to `action`."""
    forms = []
    for form in re.findall(rf'<form method="post" action="{action}">(.*?)</form>', page, re.DOTALL):
        forms.append(fields := {})
        for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form):
            fields.setdefault(name, []).append(value)
    return forms
