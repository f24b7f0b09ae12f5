"""The demo's tasks on the simulated ad market, which is passed as its settings."""

from pathlib import Path

import numpy as np
import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ads import AdFiles, AdMarket, serving
from liftworks.files import staged
from liftworks.privacy.screening import Audience
from liftworks.registry import feddnn, versions
from liftworks.tables import write_csv

VISITS = 100_000


@task(name="Simulate a log of impressions", cache_policy=NO_CACHE)
def simulate_log(market: AdMarket, folder: Path) -> AdFiles:
    return market.write(folder)


@task(name="Screen the next day's visits", cache_policy=NO_CACHE)
def screen_visits(market: AdMarket, audience: Path, folder: Path) -> Path:
    """Write the ads that could be shown to the users of the treated arm that are not blocked."""
    visits, screen = serving.visits_of(market, VISITS), Audience.load(audience).screen
    passed = [user for user in market.publisher_ids if screen(user, "unblocked").passed]
    with staged(folder) as scratch:
        write_csv(visits[(visits["arm"] == serving.TREATMENT) & visits["id"].isin(passed)], scratch / "requests.csv")
    return folder / "requests.csv"


@task(name="Serve simulated ads", cache_policy=NO_CACHE)
def serve_ads(market: AdMarket, audience: Path, model: str, requests: Path, predictions: Path) -> tuple[Path, Path]:
    """The control arm screens nobody, and bids by the publisher's own model. Returns events and conversions."""
    from liftworks.models.feddnn.halves import PublisherHalf

    visits, half = serving.visits_of(market, VISITS), PublisherHalf.load(versions.fetch(feddnn.champion(model)))
    ctr, alone = np.full(len(visits), np.nan), (visits["arm"] == serving.CONTROL).to_numpy()
    ctr[alone] = half.score(half.encoder.encode(visits[alone]))
    ctr[visits["visit"].isin(pd.read_csv(requests)["visit"])] = pd.read_csv(predictions)["ctr"]
    screen = Audience.load(audience).screen
    blocked = [user for user in market.publisher_ids if not screen(user, "unblocked").passed]
    with staged(requests.parent) as scratch:
        for name, table in serving.serve(market, visits, ctr, blocked)._asdict().items():
            write_csv(table, scratch / f"{name}.csv")
    return requests.parent / "events.csv", requests.parent / "conversions.csv"
