"""Tasks that match audiences, and register their filters. They pass paths and counts, and never an id."""

from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.jobs.audiences import Report, match_files, match_tables
from liftworks.jobs.id_lists import TITLES, Counts
from liftworks.jobs.match import NON_TARGETING, REPORT_FILE, TARGETING
from liftworks.jobs.party import Party
from liftworks.privacy.screening import KEY_FILE, PUBLIC_FILES
from liftworks.registry import audiences
from liftworks.registry.tracking import run_url
from liftworks.tasks import parties, telling
from liftworks.tasks.audience import SIMULATED_NOTE


@task(name="Check the registry", cache_policy=NO_CACHE)
def check_registry(name: str) -> None:
    """Before the match, so that none is run whose result cannot be stored."""
    audiences.check_free(name)


@task(name="Match the lists", cache_policy=NO_CACHE)
def match_lists(
    publisher: str, targeting: str, non_targeting: str, peers: list[str], out: Path, choices: dict[str, Any]
) -> Report:
    """The lists are files or, with `peers`, registered tables."""
    choices = choices | {"listener": parties.listener("Matching")}
    if peers:
        return match_tables(Party.open(), peers, publisher, targeting, non_targeting, out, **choices)
    wanted, unwanted = (Path(file) if file else None for file in (targeting, non_targeting))
    return match_files(Path(publisher), wanted, unwanted, out, **choices)


@task(name="Register the filters", cache_policy=NO_CACHE)
def register_audience(name: str, folder: Path, report: Report) -> telling.Outcome:
    version = audiences.register(name, folder, report)
    lines = [
        *_summary(report),
        f"Registered as {name} version {version.number}. It expires on {report['expires'][:10]}.",
    ]
    rows = [
        {"List": TITLES[part].capitalize()}
        | {sort.replace("_", " ").capitalize(): f"{count:,}" for sort, count in counts.items()}
        for part, counts in report["lists"].items()
    ]
    telling.publish(
        "audience",
        telling.labelled("The matched audience", report["simulated"]),
        telling.paragraphs(lines),
        telling.table(rows),
        telling.link("Open the run in MLflow", run_url(version.run_id)),
    )
    files = [folder / file for file in (REPORT_FILE, *PUBLIC_FILES, KEY_FILE)]
    return telling.Outcome(lines, files, name, version.number)


def _summary(report: Report) -> list[str]:
    lines = [SIMULATED_NOTE] if report["simulated"] else []
    matches = {part: report[f"matched_{part}"] for part in (TARGETING, NON_TARGETING) if part in report["lists"]}
    for part, matched in matches.items():
        listed = Counts(**report["lists"][part]).ids
        lines.append(f"Matched {matched:,} of the {TITLES[part]}'s {listed:,} ids ({matched / max(listed, 1):.1%}).")
    if TARGETING in matches and not report["targeting_filter"]:
        lines.append(f"The targeting match is below --min-size {report['min_size']}, so it has no filter.")
    if not any(matches.values()):
        lines.append(f"Nobody matched. Check that both sides hold the same ids, in the form of --ids {report['ids']}.")
    return [*lines, f"By {report['protocol']}, it took {report['seconds']:,.1f} s and {report['bytes'] / 1e6:,.1f} MB."]
