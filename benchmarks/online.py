"""The web app's latency, on simulated data, with the app, the advertiser and the load all on this machine.

    python -m benchmarks.online [--seconds 30] [--rate 200] [--ctr-rate 20]

Requests go out on a fixed schedule, and each is timed from when it was due, so a stall counts against every request
that it holds up. The peer is `/health`, which passes the same server and guard and then does nothing.
"""

import argparse
import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import scratch_home, show
from liftworks.experiments.ads import AdMarket, population
from liftworks.experiments.market import Market
from liftworks.jobs import ctr_jobs
from liftworks.jobs.audiences import match_files
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import Split, finish, fit
from liftworks.models.feddnn.config import Config
from liftworks.online import lineup, publications, tokens
from liftworks.online.database import Store
from liftworks.registry import audiences, versions
from liftworks.tables import read_dataset

ADS = 10


@dataclass
class App:
    process: psutil.Process
    port: int

    def cpu_seconds(self) -> float:
        """Of the app and the advertiser together."""
        return sum(sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children(recursive=True)))


def publish_menus(folder: Path) -> list[str]:
    Market(shops=20, weeks=10).write(folder / "market")
    dataset = read_dataset(folder / "market")
    split = Split.of(dataset)
    model = finish(fit(split, replace(split.config("auto"), epochs=2, finish_epochs=2, replicas=2)), dataset)
    (folder / "model").mkdir()
    model.save(folder / "model")
    about = {"source": "market", "model_name": "benchmark"}
    publications.publish(Store(), recommend(model, dataset), dataset, folder / "model", **about, simulated=True)
    return dataset.shop_ids


def add_advertiser(folder: Path) -> pd.DataFrame:
    """The default networks under `seal`. Returns ten rows a request, for shared users, with their batch `ctr`."""
    market = AdMarket(days=3)
    files = market.write(folder / "ads")
    report = match_files(files.publisher_ids, files.targeting, files.non_targeting, folder / "match")
    audiences.register("audience", folder / "match", report)
    parties = ctr_jobs.Parties(files.publisher, files.advertiser)
    version = ctr_jobs.train(parties, "clicks", Config(epochs=1, embedding_noise=0)).version
    versions.promote(version)
    tables = {"publisher": str(files.publisher_ids), "advertiser": str(files.advertiser)}
    lineup.add(Store(), lineup.Advertiser(name="acme", audience="audience", model="clicks", **tables))

    rows = market.requests(500, ADS)
    rows = rows[rows["id"].isin(market.targeting)].reset_index(drop=True)
    rows.to_csv(folder / "rows.csv", index=False)
    ctr_jobs.predict(replace(parties, publisher=folder / "rows.csv"), version, folder / "ctr.csv")
    return rows.assign(ctr=pd.read_csv(folder / "ctr.csv")["ctr"])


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
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(data: bytes, due: float) -> tuple[float, bytes]:
        while idle and idle[-1][0].at_eof():
            idle.pop()[1].close()
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        writer.write(data)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            sys.exit(f"A request failed: {body!r}")
        idle.append((reader, writer))
        return time.monotonic() - due, body

    start, sent = time.monotonic(), []
    for number, data in zip(range(round(rate * seconds)), itertools.cycle(requests)):
        due = start + number / rate
        await asyncio.sleep(due - time.monotonic())
        sent.append(asyncio.create_task(send(data, due)))
    answers = await asyncio.gather(*sent)
    for _, writer in idle:
        writer.close()
    return [(delay, json.loads(body)) for delay, body in answers]


def measure(app: App, requests: Sequence[bytes], rate: float, seconds: float) -> tuple[dict[str, float], list[Any]]:
    asyncio.run(load(app.port, requests, rate, 1))
    before = app.cpu_seconds()
    delays, answers = zip(*asyncio.run(load(app.port, requests, rate, seconds)), strict=True)
    median, p99, longest = 1000 * np.quantile(delays, [0.5, 0.99, 1])
    cpu = 1000 * (app.cpu_seconds() - before) / len(delays)
    return {"a second": rate, "median ms": median, "p99 ms": p99, "longest ms": longest, "CPU ms": cpu}, list(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30, help="of each kind of request")
    parser.add_argument("--rate", type=float, default=200, help="look-ups or screenings a second")
    parser.add_argument("--ctr-rate", type=float, nargs="+", default=[20], help="ad requests a second")
    options = parser.parse_args()
    with scratch_home() as folder:
        shops, rows = publish_menus(folder), add_advertiser(folder)
        for_menus, for_ads = tokens.issue(Store(), "menus"), tokens.issue(Store(), "ads")
        visits = [visit for _, visit in rows.groupby(rows.index // ADS)]
        quick = {
            "/health": [request("/health")],
            "menu look-up": [request(f"/v1/menus?shop_id={shop}", for_menus) for shop in shops],
            "screening": [request("/v1/screenings", for_ads, {"user": user}) for user in rows["id"].unique()],
        }
        with served() as app:
            status = [request("/v1/advertisers", for_ads)]
            for _ in range(600):
                if asyncio.run(load(app.port, status, 1, 1))[0][1][0]["shared_users"]:
                    break
                time.sleep(1)
            else:
                sys.exit("The advertiser did not connect.")
            results = {name: measure(app, each, options.rate, options.seconds)[0] for name, each in quick.items()}
            for figures in results.values():
                figures["p99 over /health's"] = figures["p99 ms"] / results["/health"]["p99 ms"]
            show(results)

            asked, results = [request("/v1/ads", for_ads, ad_request(visit)) for visit in visits], {}
            batch = [dict(zip(visit["ad_id"], visit["ctr"], strict=True)) for visit in visits]
            for rate in options.ctr_rate:
                figures, answers = measure(app, asked, rate, options.seconds)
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


if __name__ == "__main__":
    main()
