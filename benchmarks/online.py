"""The web app's latency, on simulated data, with the app, the advertiser and the load all on this machine.

    python -m benchmarks.online [--seconds 15] [--rate 200] [--ctr-rate 25 100] [--keep DIR] [--no-ads]

Requests go out on a fixed schedule, and each is timed from when it was due, so a stall counts against every request
that it holds up. The peer is `/health`, which passes the same server and guard and then does nothing.

Quotes are for random baskets, each of another customer, while every shop is in a trial by customer.

The advertiser has the longest deadline that there is. Under the default, a late answer would be replaced by the
publisher's own, and no request could be slow.
"""

import argparse
import asyncio
import gc
import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import scratch_home, show
from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.experiments.ads import AdMarket, population
from liftworks.experiments.market import Market
from liftworks.jobs import ctr_jobs
from liftworks.jobs.audiences import match_files
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import TimeSplit, finish, fit
from liftworks.models.feddnn.config import Config
from liftworks.online import menu_trials, publications, serving_config, tokens
from liftworks.online.database import OnlineStore
from liftworks.registry import audiences, versions
from liftworks.tables import read_dataset
from liftworks.tables.market.ranked_menus import read_ranked_menus

ADS = 10
IDLE_SECONDS = 2  # an older connection is not used again, or the server might close it as a request goes out
MIN_REQUESTS = 1000  # ten of them lie beyond the 99th percentile


@dataclass
class App:
    process: psutil.Process
    port: int

    def cpu_seconds(self) -> float:
        """Of the app and the advertiser together."""
        return sum(sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children(recursive=True)))


def publish_menus(folder: Path) -> None:
    Market(shops=20, weeks=10).write(folder / "market")
    dataset = read_dataset(folder / "market")
    split = TimeSplit.of(dataset)
    model = finish(fit(split, replace(split.config("auto"), epochs=2, finish_epochs=2, replicas=2)), dataset)
    (folder / "model").mkdir()
    model.save(folder / "model")
    about = {"source": "market", "model_name": "benchmark"}
    publications.publish(OnlineStore(), recommend(model, dataset), dataset, folder / "model", **about, simulated=True)

    tiers = {"threshold": [35, 50, 80], "discount": [4, 6, 10], "kind": ["delivery", "amount", "percent"]}
    pd.DataFrame({"shop_id": dataset.shop_ids}).merge(pd.DataFrame(tiers), how="cross").to_csv(
        folder / "menus.csv", index=False
    )
    options = DesignOptions(weeks=26, by="customer")
    design = design_menus(dataset, read_ranked_menus(folder / "menus.csv"), date.today(), options)
    design.write(folder / "trial")
    assert isinstance(design.plan, MenuPlan)
    menu_trials.start(OnlineStore(), folder / "trial", design.plan)


def add_advertiser(folder: Path) -> None:
    """The default networks under `seal`. `rows.csv` gets ten rows a request, and `ctr.csv` their batch prediction."""
    market = AdMarket(days=3)
    files = market.write(folder / "ads")
    report = match_files(files.publisher_ids, files.targeting, files.non_targeting, folder / "match")
    audiences.register("audience", folder / "match", report)
    parties = ctr_jobs.Parties(files.publisher, files.advertiser)
    version = ctr_jobs.train(parties, "clicks", Config(epochs=1, embedding_noise=0, max_leakage=1, cut=1)).version
    versions.promote(version)
    tables = {"publisher": str(files.publisher_ids), "advertiser": str(files.advertiser)}
    terms = {"audience": "audience", "model": "clicks", "deadline_ms": serving_config.MAX_DEADLINE_MS}
    serving_config.add(OnlineStore(), serving_config.Advertiser(name="acme", **terms, **tables))

    rows = market.requests(500, ADS)
    rows = rows[rows["id"].isin(market.targeting)].reset_index(drop=True)
    rows.to_csv(folder / "rows.csv", index=False)
    ctr_jobs.predict(replace(parties, publisher=folder / "rows.csv"), version, folder / "ctr.csv")


@contextmanager
def served() -> Iterator[App]:
    command = [sys.executable, "-m", "liftworks", "web", "serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            (port,) = re.findall(r":(\d+)", next(iter(process.stdout or ())))
            yield App(psutil.Process(process.pid), int(port))
        finally:
            process.terminate()


def request(path: str, token: str = "", body: object = None) -> bytes:
    content = "" if body is None else json.dumps(body)
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
    method = "GET" if body is None else "POST"
    return f"{method} {path} HTTP/1.1\r\n{headers}Content-Length: {len(content)}\r\n\r\n{content}".encode()


def ad_request(rows: pd.DataFrame) -> dict[str, Any]:
    records = json.loads(rows.to_json(orient="records"))
    ads = [
        {
            "ad_id": row["ad_id"],
            "advertiser": "acme",
            "bid": 1,
            "features": {name: row[name] for name in population.AD_FEATURES},
        }
        for row in records
    ]
    features = {name: records[0][name] for name in population.PUBLISHER_FEATURES}
    return {"user": records[0]["id"], "features": features, "ads": ads}


async def load(port: int, requests: Sequence[bytes], rate: float, seconds: float) -> list[tuple[float, Any]]:
    """Each request's delay and answer. Plain sockets, since an HTTP client would cost more than the app does."""
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def send(data: bytes, due: float) -> tuple[float, bytes]:
        while idle and time.monotonic() - idle[-1][2] > IDLE_SECONDS:
            idle.pop()[1].close()
        reader, writer = idle.pop()[:2] if idle else await asyncio.open_connection("127.0.0.1", port)
        writer.write(data)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            sys.exit(f"A request failed: {body!r}")
        idle.append((reader, writer, time.monotonic()))
        return time.monotonic() - due, body

    start, sent = time.monotonic(), []
    for number, data in zip(range(round(rate * seconds)), itertools.cycle(requests)):
        due = start + number / rate
        await asyncio.sleep(due - time.monotonic())
        sent.append(asyncio.create_task(send(data, due)))
    answers = await asyncio.gather(*sent)
    for _, writer, _ in idle:
        writer.close()
    return [(delay, json.loads(body)) for delay, body in answers]


def measure(app: App, requests: Sequence[bytes], rate: float, seconds: float) -> tuple[dict[str, float], list[Any]]:
    asyncio.run(load(app.port, requests, rate, 1))
    before = app.cpu_seconds()
    timed = asyncio.run(load(app.port, requests, rate, max(seconds, MIN_REQUESTS / rate)))
    delays, answers = zip(*timed, strict=True)
    median, p99, longest = 1000 * np.quantile(delays, [0.5, 0.99, 1])
    cpu = 1000 * (app.cpu_seconds() - before) / len(delays)
    figures = {"requests": len(delays), "median ms": median, "p99 ms": p99, "longest ms": longest, "CPU ms": cpu}
    return figures, list(answers)


def wait_until_ready(app: App) -> None:
    for _ in range(300):
        with closing(http.client.HTTPConnection("127.0.0.1", app.port)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == http.HTTPStatus.OK:
                return
        time.sleep(1)
    sys.exit("The app did not get ready.")


def wait_for_link(app: App, token: str) -> None:
    for _ in range(300):
        ((_, (acme,)),) = asyncio.run(load(app.port, [request("/v1/advertisers", token)], 1, 1))
        if acme["shared_users"]:
            return
        time.sleep(1)
    sys.exit(f"The advertiser did not connect: {acme['problems']}")


def time_look_ups(app: App, users: Sequence[str], token: str, rate: float, seconds: float) -> None:
    for_menus, shops = tokens.issue(OnlineStore(), "menus"), publications.shop_ids(OnlineStore())
    baskets = np.random.default_rng(0).uniform(10, 120, MIN_REQUESTS).round(2).tolist()
    quotes = [
        {"shop_id": shop, "basket": basket, "customer_id": f"customer-{number}"}
        for number, (basket, shop) in enumerate(zip(baskets, itertools.cycle(shops)))
    ]
    kinds = {
        "/health": [request("/health")],
        "quote": [request("/v1/quote", for_menus, body) for body in quotes],
        "menu look-up": [request(f"/v1/menus?shop_id={quote(shop)}", for_menus) for shop in shops],
        "screening": [request("/v1/screenings", token, {"user": user}) for user in users],
    }
    show({f"{name}, {rate:g} a second": measure(app, each, rate, seconds)[0] for name, each in kinds.items() if each})


def time_ads(app: App, rows: pd.DataFrame, token: str, rates: Sequence[float], seconds: float) -> None:
    visits = [visit for _, visit in rows.groupby(rows.index // ADS)]
    asked, results = [request("/v1/ads", token, ad_request(visit)) for visit in visits], {}
    batch = [dict(zip(visit["ad_id"], visit["ctr"], strict=True)) for visit in visits]
    for rate in rates:
        figures, answers = measure(app, asked, rate, seconds)
        errors = [
            abs(ad["ctr"] - expected[ad["ad_id"]])
            for answer, expected in zip(answers, itertools.cycle(batch))
            for ad in answer["ads"]
            if ad["source"] == "federated"
        ]
        figures["share federated"] = len(errors) / ADS / len(answers)
        figures["most off the batch, millionths"] = 1e6 * max(errors, default=np.nan)
        results[f"ten ads, {rate:g} a second"] = figures
    show(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=15, help=f"of each kind, or {MIN_REQUESTS} requests if more")
    parser.add_argument("--rate", type=float, default=200, help="look-ups or screenings a second")
    parser.add_argument("--ctr-rate", type=float, nargs="*", default=[25, 100], help="ad requests a second")
    parser.add_argument("--keep", type=Path, help="a folder for the models, which a second run then need not train")
    parser.add_argument("--no-ads", action="store_true", help="time only quotes and menus, with no advertiser")
    options = parser.parse_args()
    with nullcontext(options.keep.absolute()) if options.keep else scratch_home() as folder:
        os.environ["LIFTWORKS_HOME"] = str(folder / "home")
        if not (folder / "trial").exists():
            publish_menus(folder)
        if options.no_ads:
            gc.disable()
            with served() as app:
                wait_until_ready(app)
                time_look_ups(app, [], "", options.rate, options.seconds)
            return
        if not (folder / "ctr.csv").exists():
            add_advertiser(folder)
        rows = pd.read_csv(folder / "rows.csv").assign(ctr=pd.read_csv(folder / "ctr.csv")["ctr"])
        token = tokens.issue(OnlineStore(), "ads")
        gc.disable()  # a pause in this process would be taken for the app's
        with served() as app:
            wait_for_link(app, token)
            time_look_ups(app, rows["id"].unique(), token, options.rate, options.seconds)
            time_ads(app, rows, token, options.ctr_rate, options.seconds)


if __name__ == "__main__":
    main()
