"""Tasks that evaluate a trial."""

import re
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ab.comparison import UNADJUSTED
from liftworks.experiments.ab.evaluation import Evaluation
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.registry.tracking import start_run
from liftworks.reports.trial import finding_text, interval_plot, lines_of
from liftworks.reports.trial_files import write_evaluation
from liftworks.tasks import telling, trial_adoptions

EXPERIMENT = "trials"
LOGGED = ("control_value", "value", "lift", "lift_low", "lift_high", "p_value", "p_adjusted")


@task(name="Compare the arms", cache_policy=NO_CACHE)
def compare_arms(data: Path | str, options: dict[str, Any]) -> Evaluation:
    """`options` are those of `evaluate_trial`."""
    telling.say(f"Reading {data}, and summing its rows to one for each unit.")
    evaluation = evaluate_trial(data, adoptions=trial_adoptions.campaigns, **options)
    for finding in evaluation.findings:
        telling.say(finding_text(finding))
    return evaluation


@task(name="Report the results", cache_policy=NO_CACHE)
def report(evaluation: Evaluation, source: str, params: dict[str, object], out: Path) -> telling.Outcome:
    with start_run(EXPERIMENT, source, params=params, tags={"simulated": evaluation.simulated}) as run:
        files = write_evaluation(evaluation, out, source)
        run.log_metrics(_metrics(evaluation))
        for file in files:
            run.log_file(file)
    lines, warnings = lines_of(evaluation, evaluation.overall), [f"Warning: {each}" for each in evaluation.warnings]
    rows = [
        {
            "Metric": line.name,
            "Verdict": line.result.verdict,
            "Control": line.control,
            "Arm": line.value,
            "Effect (95% interval)": line.effect,
            "Corrected p": line.p_adjusted,
            "Note": line.result.estimate.note,
        }
        for line in lines
    ]
    telling.publish(
        "trial",
        telling.labelled(f"Trial results for {source}", evaluation.simulated),
        telling.paragraphs([*_heading(evaluation), *warnings]),
        telling.picture("Lifts and their intervals", interval_plot(evaluation).encode(), "image/svg+xml"),
        telling.table(rows),
        telling.paragraphs(map(finding_text, evaluation.findings)),
        telling.link("Open the run in MLflow", run.url),
    )
    return telling.Outcome([*_heading(evaluation), *(f"  {line}" for line in lines), *warnings], files)


def _heading(evaluation: Evaluation) -> list[str]:
    arms = ", ".join(f"{arm} {count:,}" for arm, count in evaluation.counts.items())
    adjusted = (
        "" if evaluation.adjustment == UNADJUSTED else f", adjusted for the before period by {evaluation.adjustment}"
    )
    lines = ["These results are SIMULATED."] * evaluation.simulated
    return [*lines, f"Units: {arms}.", f"Lifts over {evaluation.control}, with 95% intervals{adjusted}:"]


def _metrics(evaluation: Evaluation) -> dict[str, float]:
    metrics = {"sample_ratio_p": evaluation.sample_ratio.p_value} if evaluation.sample_ratio else {}
    for row in evaluation.table().head(len(evaluation.overall)).to_dict("records"):
        # MLflow allows few characters in a name.
        prefix = "/".join(re.sub(r"[^\w-]", "_", row[name])[:80] for name in ("metric", "arm"))
        metrics |= {f"{prefix}/{name}": row[name] for name in LOGGED}
    return metrics
