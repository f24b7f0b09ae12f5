"""An evaluation's files: results.csv, report.html and summary.json, and the totals of a private measurement."""

import json
from pathlib import Path

from liftworks.experiments.ab import measurement
from liftworks.experiments.ab.evaluation import Evaluation
from liftworks.files import staged
from liftworks.reports.trial import decision_of, trial_page
from liftworks.tables import write_csv

FORMAT = 1


def write_evaluation(evaluation: Evaluation, folder: Path, source: str = "the trial") -> list[Path]:
    """`source` names the data in the report's title."""
    with staged(folder) as scratch:
        write_csv(evaluation.table(), scratch / "results.csv")
        (scratch / "report.html").write_text(trial_page(evaluation, source), encoding="utf-8")
        (scratch / "summary.json").write_text(json.dumps(_summary(evaluation), indent=2) + "\n", encoding="utf-8")
        if evaluation.measurement:
            evaluation.measurement.save(scratch)
    names = ["results.csv", "report.html", "summary.json", *[measurement.FILE] * bool(evaluation.measurement)]
    return [folder / name for name in names]


def _summary(evaluation: Evaluation) -> dict[str, object]:
    ratio = evaluation.sample_ratio
    verdicts: dict[str, dict[str, str]] = {}
    for result in evaluation.overall:
        verdicts.setdefault(result.arm, {})[result.metric.name] = result.verdict
    return {
        "format": FORMAT,
        "simulated": evaluation.simulated,
        "control": evaluation.control,
        "design": "randomised" if evaluation.randomised else "observational",
        "adjustment": evaluation.adjustment,
        "primary": evaluation.primary if evaluation.named_primary else None,
        "decided_by": evaluation.primary,
        "units": evaluation.counts,
        "planned_split": ratio.shares if ratio and ratio.planned else None,
        "sample_ratio_p": ratio.p_value if ratio else None,
        "sample_ratio_passed": ratio.passed if ratio else None,
        "decision": vars(decision_of(evaluation)),
        "day": evaluation.progress and evaluation.progress.day,
        "days": evaluation.progress and evaluation.progress.days,
        "verdicts": verdicts,
        "warnings": evaluation.warnings,
        "findings": [vars(finding) | {"rows": finding.rows[:100]} for finding in evaluation.findings],
    }
