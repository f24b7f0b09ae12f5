"""The part of `liftworks demo` that trains a click model, serves simulated ads with it, and measures them."""

from pathlib import Path
from typing import Any

from liftworks.flows.conversions.measure import measure
from liftworks.flows.ctr.predict import predict
from liftworks.flows.ctr.train import train
from liftworks.tasks.reporting import Outcome

MODEL = "feddnn-simulated"
DAYS, EPOCHS = 4, 2  # few, since every row is encrypted


def demo_clicks(settings: dict[str, Any], folder: Path) -> Outcome:
    """Call it within a flow, after `demo_audience` with the same market and folder, whose filters it screens by."""
    from liftworks.experiments.ads import AdMarket
    from liftworks.experiments.ads.serving import CONTROL
    from liftworks.tasks.ctr.simulation import screen_visits, serve_ads, simulate_log

    market, audience, out = AdMarket(days=DAYS, **settings), folder / "audience", folder / "clicks"
    files = simulate_log(market, out)
    advertiser = str(files.advertiser)
    trained = train(publisher=str(files.publisher), advertiser=advertiser, model=MODEL, epochs=EPOCHS, seed=market.seed)
    requests = screen_visits(market, audience, out)
    predicted = predict(publisher=str(requests), advertiser=advertiser, model=MODEL, out=str(out / "ctr.csv"))
    events, conversions = serve_ads(market, audience, MODEL, requests, out / "ctr.csv")
    results = measure(
        publisher=str(events),
        advertiser=str(conversions),
        non_targeting=str(files.non_targeting),
        control=CONTROL,
        answers=["export=complete"],  # simulated users convert on the day of their click
        out=str(out),
    )
    lines = [*dict.fromkeys([*trained.lines, *predicted.lines, *results.lines])]
    return Outcome(lines, [*predicted.files, events, *results.files], trained.model, trained.version)
