"""The task that predicts clicks."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.registry.versions import ModelVersion
from liftworks.reports import leakage
from liftworks.tasks import reporting, results
from liftworks.tasks.audience.screening import SIMULATED_NOTE
from liftworks.tasks.parties import listener


@task(name="Predict clicks", cache_policy=NO_CACHE)
def predict_rows(
    parties: Parties, version: ModelVersion, out: Path, max_leakage: float | None = None
) -> reporting.Outcome:
    used = f"{version.name} version {version.number}"
    with results.saving(f"Clicks by {used}", out, parties.simulated or version.simulated, personal=True) as keep:
        counts = ctr_jobs.predict(parties, version, out, max_leakage=max_leakage, listener=listener("Predicting"))
        links = keep([out])
    rows, federated = counts["rows"], counts["federated"]
    lines = [
        *[SIMULATED_NOTE] * counts["simulated"],
        f"Scored {rows:,} rows with {used}: {federated:,} federated, and "
        f"{rows - federated:,} by the publisher alone. The mean chance of a click is {counts['mean_ctr']:.2%}.",
    ]
    if not counts["federates"]:
        lines.append(leakage.NO_GAIN)
    elif not federated:
        lines.append("There are no shared ids. If some were expected, check that both tables hold the same kind of id.")
    reporting.publish(
        "ctr-prediction",
        reporting.labelled("Predicted clicks", counts["simulated"]),
        links,
        reporting.paragraphs(lines),
    )
    return reporting.Outcome(lines, [out], version.name, version.number)
