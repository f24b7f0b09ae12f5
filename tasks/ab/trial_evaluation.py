"""Tasks that evaluate a trial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ab.decision import Decision
from liftworks.experiments.ab.evaluation import Evaluation
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.registry.tracking import start_run
from liftworks.reports import trial as words
from liftworks.reports.trial_files import write_evaluation
from liftworks.tasks import reporting, results
from liftworks.tasks.ab import trial_adoptions

EXPERIMENT = "trials"
_MECHANICAL = "Set by the menu, even if no customer responds"
LOGGED = ("control_value", "value", "lift", "lift_low", "lift_high", "p_value", "p_adjusted")


@dataclass(frozen=True, kw_only=True)
class TrialOutcome(reporting.Outcome):
    decision: Decision


@task(name="Compare the arms", cache_policy=NO_CACHE)
def compare_arms(data: Path | str, options: dict[str, Any]) -> Evaluation:
    """`options` are those of `evaluate_trial`."""
    reporting.say(f"Reading {data}, and summing its rows to one for each unit.")
    evaluation = evaluate_trial(data, adoptions=trial_adoptions.amended, **options)
    for finding in evaluation.findings:
        reporting.say(finding.text)
    return evaluation


@task(name="Report the results", cache_policy=NO_CACHE)
def report(evaluation: Evaluation, source: str, params: dict[str, object], out: Path) -> TrialOutcome:
    decision = words.decision_of(evaluation)
    tags = {"simulated": evaluation.simulated, "decision": decision.action}
    title = reporting.labelled(source, evaluation.simulated)
    with results.output_lock(out), start_run(EXPERIMENT, title, params=params, tags=tags) as run:
        files = write_evaluation(evaluation, out, source)
        run.log_metrics(_metrics(evaluation))
        links = results.store(run, files)
    everything = words.lines_of(evaluation, evaluation.results)
    overall, segments = everything[: len(evaluation.overall)], everything[len(evaluation.overall) :]
    lines, mechanical = ([line for line in overall if line.result.metric.mechanical == each] for each in (False, True))
    day, adjusted = words.day_of(evaluation), words.values_are(evaluation)
    warnings = [f"Warning: {each}" for each in evaluation.warnings if each not in decision.reasons]
    opening = [
        *["These results are SIMULATED."] * evaluation.simulated,
        f"Decision: {decision.headline}.",
        *decision.reasons,
        " ".join(filter(None, [day and f"{day}.", words.units_of(evaluation), words.looks_of(evaluation)])),
        *filter(None, [words.privacy_of(evaluation)]),
        *words.totals_of(evaluation),
    ]
    reporting.publish(
        "trial",
        reporting.labelled(f"Trial results for {source}", evaluation.simulated),
        reporting.paragraphs([*opening, *warnings]),
        links,
        reporting.picture(
            "Relative changes and their intervals", words.interval_plot(evaluation).encode(), "image/svg+xml"
        ),
        reporting.text(words.amounts_of(evaluation)),
        _table("Metrics", lines, adjusted),
        _table(_MECHANICAL, mechanical, adjusted),
        _table("Segments", segments, adjusted),
        reporting.paragraphs(finding.text for finding in evaluation.findings),
    )
    listed = [f"Relative changes in {adjusted} values, with their intervals:", *(f"  {line}" for line in lines)]
    listed += [f"{_MECHANICAL}:"] * bool(mechanical) + [f"  {line}" for line in mechanical]
    return TrialOutcome([*opening, *listed, *warnings], files, links=links, decision=decision)


def _table(title: str, lines: Sequence[words.Line], adjusted: str) -> str:
    rows = (
        {
            "Metric": line.name,
            "Verdict": line.result.verdict,
            f"Control ({adjusted})": line.control,
            f"Arm ({adjusted})": line.value,
            "Relative change (interval)": line.effect,
            "Corrected p": line.p_adjusted,
            "Meaning": f"{line.result.metric.meaning} {line.result.estimate.note}",
        }
        for line in lines
    )
    return f"### {title}\n\n{reporting.table(rows)}" if lines else ""


def _metrics(evaluation: Evaluation) -> dict[str, float]:
    metrics = {"sample_ratio_p": evaluation.sample_ratio.p_value} if evaluation.sample_ratio else {}
    for row in evaluation.table().head(len(evaluation.overall)).to_dict("records"):
        # MLflow allows few characters in a name.
        prefix = "/".join(re.sub(r"[^\w-]", "_", row[name])[:80] for name in ("metric", "arm"))
        metrics |= {f"{prefix}/{name}": row[name] for name in LOGGED}
    return metrics
