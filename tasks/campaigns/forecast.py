"""Tasks that value the analyst's ideas and past campaigns, and write the forecast."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.errors import InputError
from liftworks.menus.forecast import Comparison, compare
from liftworks.menus.forecast_ideas import Asked, read_ideas
from liftworks.menus.recommendation import Recommendation
from liftworks.models.dmcnet.demand import ShopForecaster
from liftworks.models.dmcnet.logs import without_stray_dates
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.past_campaigns import earned
from liftworks.models.dmcnet.recommendation import one_thread
from liftworks.registry.versions import ModelVersion
from liftworks.reports.forecast import forecast_page, is_forecast, summary
from liftworks.tables.market.ranked_menus import check_not_simulated
from liftworks.tasks import reporting
from liftworks.tasks.campaigns.data import Prepared
from liftworks.tasks.campaigns.provenance import provenance_of, save_report

SAMPLE_IDEAS = "idea,threshold,discount\none tier,60,5\nladder,50,4\nladder,80,9\n"


def check_folder(out: Path) -> None:
    """The folder of the menus.csv that is to be valued is an easy one to name twice."""
    if (report := out / "report.html").is_file() and not is_forecast(report.read_bytes()):
        raise InputError(f"{report} is another command's report, and would be replaced. Choose another --out.")


def sample_ideas(workspace: Path) -> Path:
    (file := workspace / "sample-ideas.csv").write_text(SAMPLE_IDEAS, encoding="utf-8")
    return file


@task(name="Check the ideas", cache_policy=NO_CACHE)
def check_ideas(prepared: Prepared, file: Path | None) -> Asked:
    """Before any training."""
    asked = read_ideas(file, without_stray_dates(prepared.open()))
    if file:
        check_not_simulated(file, prepared.open())
    for found in asked.findings:
        reporting.say(f"Found in {found.table}: {found.message}")
    return asked


@task(name="Value the ideas and past campaigns", cache_policy=NO_CACHE)
def value_menus(prepared: Prepared, folder: Path, recommendation: Recommendation, asked: Asked) -> Comparison:
    model, dataset = DMCNet.load(folder), prepared.open()
    margins = {each.shortlist.shop.id: each.shortlist.margin for each in recommendation.advice}
    within_the_log = recommendation.request.model_copy(update={"explore": False})
    with one_thread():
        shops = ShopForecaster(model, dataset).of(dataset.shop_ids, within_the_log)
        return compare(recommendation, shops, asked.ideas, earned(model, dataset, asked.past, margins))


def write_forecast(
    comparison: Comparison, asked: Asked, prepared: Prepared, version: ModelVersion, model: Path, out: Path
) -> reporting.Outcome:
    provenance, notes = provenance_of(prepared, version, model, findings=asked.findings)
    title, page = f"Forecast for {prepared.source}", forecast_page(comparison, provenance)
    files, links = save_report(title, "forecast.csv", comparison.table(), page, provenance, out)
    lines = [*summary(comparison, provenance), *notes]
    outcome = reporting.Outcome(lines, files, version.name, version.number, links=links)
    paragraphs = reporting.paragraphs(line.strip() for line in str(outcome).splitlines())
    reporting.publish("forecast", reporting.labelled(title, provenance.simulated), links, paragraphs)
    return outcome
