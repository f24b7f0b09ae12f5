"""The flow behind `liftworks demo`: the whole product on simulated data."""

from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from pathlib import Path
from threading import Thread
from typing import Any

from liftworks.flows import paths
from liftworks.flows.ab.demo import try_the_menus
from liftworks.flows.audience.demo import demo_audience
from liftworks.flows.campaigns.export import export
from liftworks.flows.campaigns.forecast import forecast
from liftworks.flows.ctr.demo import demo_clicks
from liftworks.flows.definition import settings_flow
from liftworks.flows.recommend import recommend
from liftworks.flows.settings import DemoSettings
from liftworks.tasks.reporting import Outcome, say

SHOPS, WEEKS, USERS = 24, 16, 16_000
MARKET = "simulated-market"

Parts = dict[str, Outcome]  # by title


@settings_flow("demo", DemoSettings)
def demo(settings: DemoSettings) -> Outcome:
    """On simulated data: recommend, forecast, export and try menus; then match an audience and try a click model."""
    folder, seed = paths.output_path(settings.out), settings.seed
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MARKET).is_dir():  # what is there is no demo's
        folder /= paths.SAMPLE_FOLDER
    from liftworks.models.dmcnet.recommendation import one_thread
    from liftworks.tasks.campaigns.forecast import sample_ideas
    from liftworks.tasks.campaigns.sellers import shows_real_menus
    from liftworks.tasks.campaigns.simulation import judge_menus, simulate

    market = {"shops": SHOPS, "weeks": WEEKS, "seed": seed}
    data = simulate(market, folder / MARKET)
    with one_thread():  # so few shops gain nothing from more, and the advertising takes another core
        menus = recommend(data=str(data), out=str(folder), seed=seed, publish=not shows_real_menus())
        menus.lines.append(judge_menus(market, folder / "menus.csv"))
        say(f"The menus are ready in {folder / 'report.html'}. Next come their trial, and private advertising.")
        advertising = _in_background(lambda: _advertise({"users": USERS, "seed": seed}, folder))
        ideas = forecast(data=str(data), menus=str(sample_ideas(folder)), out=str(folder / "forecast"), seed=seed)
        checkout = export(menus=str(folder / "menus.csv"), to="csv", out=str(folder / "checkout"))
        trial = try_the_menus(market, data, folder, menus.model or "", seed)
    parts = {
        "Menus": menus,
        "Other ideas for menus": ideas,
        "The menus for a checkout": checkout,
        "A trial of the menus": trial,
        **advertising.result(),
    }
    lines = [line for title, part in parts.items() for line in (title, *(f"  {said}" for said in part.lines), "")]
    reports = [file for part in parts.values() for file in part.files if file.stem in ("menus", "report")]
    return Outcome(lines, reports, menus.model, menus.version)


def _advertise(market: dict[str, Any], folder: Path) -> Parts:
    audience = demo_audience(market, folder)
    return {"A private audience": audience, "A private click model, and its trial": demo_clicks(market, folder)}


def _in_background(work: Callable[[], Parts]) -> Future[Parts]:
    """Unlike a task runner's thread, this one does not hold up Ctrl-C."""
    future: Future[Parts] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future
