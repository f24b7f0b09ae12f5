"""Tasks that score offers."""

from pathlib import Path

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.files import staged
from liftworks.registry import dmcnet
from liftworks.registry.tracking import run_url
from liftworks.registry.versions import ModelVersion
from liftworks.tables import Conventions, read_offers, write_csv
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tasks import reporting, results
from liftworks.tasks.campaigns.data import Prepared

ROWS_SHOWN = 20


@task(name="Score the offers", cache_policy=NO_CACHE)
def score_offers(
    offers: Path | str,
    version: ModelVersion,
    out: Path,
    columns: list[str] | None = None,
    conventions: Conventions | None = None,
) -> reporting.Outcome:
    rows, checked = read_offers(offers, parse_mapping(columns), conventions)
    model = dmcnet.load(version)
    rows["probability"] = model.score(checked).round(8)
    used = f"{version.name} version {version.number}"
    with results.saving(f"Scores by {used}", out, model.card.simulated, model=used) as keep:
        with staged(out.parent) as scratch:
            write_csv(rows, scratch / out.name)
        links = keep([out])

    lines = [
        f"Scored {len(rows):,} offers with {used}, which saw the days to "
        f"{model.card.last_day}. The mean chance of a trigger is {rows['probability'].mean():.3f}."
    ]
    if model.card.simulated:
        lines.append("The model was trained on SIMULATED data.")
    if model.card.evidence.why_assumed:
        lines.append(f"{model.card.evidence.why_assumed}, so these chances rest on an assumed response.")
    first = checked[["shop_id", "customer_id"]].join(checked[["threshold", "discount"]] / 100).join(rows["probability"])
    blocks = (
        reporting.link("Open the model's run in MLflow", run_url(version.run_id, later=True)),
        reporting.table(first[:ROWS_SHOWN].to_dict("records")),
    )
    reporting.publish(
        "scores", reporting.labelled("Scores", model.card.simulated), links, reporting.paragraphs(lines), *blocks
    )
    return reporting.Outcome(lines, [out], version.name, version.number)


@task(name="Make sample offers", cache_policy=NO_CACHE)
def sample_offers(sample: Prepared) -> Path:
    """One tier for each of the simulated sample's last visitors."""
    dataset, file = sample.open(), sample.folder.with_name("offers.csv")
    visitors = dataset.log[["shop_id", "customer_id"]].tail(200)
    write_csv(visitors.assign(date=dataset.last_day + pd.Timedelta(days=1), threshold=60, discount=8), file)
    return file
