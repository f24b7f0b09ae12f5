"""Tasks that measure conversions between two parties, and report them as a trial."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.experiments.ab.evaluation import Evaluation
from liftworks.files import check_writable
from liftworks.jobs.measurements import measure_files, measure_tables
from liftworks.jobs.party import Party
from liftworks.tasks import parties, reporting, results
from liftworks.tasks.ab import trial_evaluation
from liftworks.tasks.reporting import Outcome

_TITLE = "Measuring"


def here(files: Sequence[Any], choices: dict[str, Any], out: Path) -> Outcome:
    """`files` are the events, the conversions, and the non-targeting list or None."""
    _check_output(out)
    evaluation, notes = _measure_files(files, choices)
    outcome = _report(evaluation, files[0].name, choices, out)
    outcome.lines.extend(f"For the advertiser alone: {note}" for note in notes)
    return outcome


def with_peer(party: Party, peer: str, choices: dict[str, Any], out: Path, contract: str = "") -> Outcome:
    _check_output(out)
    return _report(_measure_tables(party, peer, choices, contract), f"{choices['events']} with {peer}", choices, out)


def _check_output(out: Path) -> None:
    """Before any of the privacy budget is spent."""
    check_writable(out)
    results.check_store()


@task(name="Measure the conversions", cache_policy=NO_CACHE)
def _measure_files(files: Sequence[Any], choices: dict[str, Any]) -> tuple[Evaluation, list[str]]:
    return measure_files(*files, listener=parties.listener(_TITLE), **choices)


@task(name="Measure the conversions with the peer", cache_policy=NO_CACHE)
def _measure_tables(party: Party, peer: str, choices: dict[str, Any], contract: str) -> Evaluation:
    return measure_tables(party, peer, contract=contract, listener=parties.listener(_TITLE), **choices)


def _report(evaluation: Evaluation, source: str, choices: dict[str, Any], out: Path) -> Outcome:
    for finding in evaluation.findings:
        reporting.say(finding.text)
    return trial_evaluation.report(evaluation, source, {name: each for name, each in choices.items() if each}, out)
