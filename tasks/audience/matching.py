"""Tasks that match audiences, and register their filters. They pass paths and counts, and never an id."""

from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks import saved_results
from liftworks.errors import InputError
from liftworks.jobs.audiences import Report, match_files, match_tables
from liftworks.jobs.match.id_lists import TITLES, Counts
from liftworks.jobs.match.plan import NON_TARGETING, REPORT_FILE, TARGETING
from liftworks.jobs.party import Party
from liftworks.privacy.audience_overlap import overlap_shares
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.privacy.screening import KEY_FILE, PUBLIC_FILES, Audience
from liftworks.registry import audiences, markets, versions
from liftworks.registry.markets import Origin
from liftworks.registry.store import writable_experiment
from liftworks.registry.versions import ModelVersion
from liftworks.tables.layout import is_simulated
from liftworks.tasks import parties, reporting, results
from liftworks.tasks.audience.screening import SIMULATED_NOTE

MIN_OVERLAP, MIN_RETAINED = 0.8, 0.5


def sources_of(publisher: str, targeting: str, non_targeting: str, peer: str) -> tuple[Path, Origin]:
    """The file of the publisher's users, and where the lists come from. A list may be added without changing that."""
    theirs = targeting or non_targeting
    if peer:
        users = Party.open().table(publisher).path
        return users, Origin.of(f"{Party.open().card.name}/{publisher}", f"{peer}/{theirs}")
    users = Path(publisher).expanduser()
    return users, Origin.of(Path(theirs).expanduser(), users)


@task(name="Check the registry", cache_policy=NO_CACHE)
def check_registry(name: str, users: Path) -> None:
    """Before the match, so that none is run whose result cannot be stored."""
    if name:
        audiences.check_name_is_free(name)
        versions.check_can_replace_champion(name, is_simulated(users))
    writable_experiment(audiences.EXPERIMENT)


def default_audience_name(usual: str, origin: Origin, users: Path, folder: Path, report: Report) -> str:
    """Lists from another place continue an audience only if they match nearly the same users."""

    def belongs(champion: ModelVersion, same_place: bool | None) -> bool:
        if not audiences.is_audience(champion) or champion.simulated != report["simulated"]:
            return False
        if same_place or any(champion.tags.get(role) != report["parties"][role] for role in (PUBLISHER, ADVERTISER)):
            return bool(same_place)
        try:
            alike, still_here = overlap_shares(audiences.load(champion), Audience.load(folder), users)
        except InputError:  # its key is in another home, or it is of another kind of id
            return False
        # Where an audience's place was not recorded, its advertiser is taken to be this one.
        return alike >= MIN_OVERLAP or (same_place is None and still_here >= MIN_RETAINED)

    name = markets.name_for(usual, origin, belongs)
    if name != usual:
        reporting.say(f"{usual} is another market's or another advertiser's, so this audience is {name}.")
    return name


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
def register_audience(name: str, folder: Path, report: Report) -> reporting.Outcome:
    files = [folder / file for file in (REPORT_FILE, *PUBLIC_FILES, KEY_FILE)]
    saved_results.note(folder, f"the filters in {folder}")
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
    reporting.publish(
        "audience",
        reporting.labelled("The matched audience", report["simulated"]),
        reporting.paragraphs(lines),
        reporting.table(rows),
        results.links(version.run_id, [REPORT_FILE]),
    )
    return reporting.Outcome(lines, files, name, version.number)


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
    if report.get("reused"):
        spared = " and the ".join(TITLES[part] for part in report["reused"])
        lines.append(f"Work that was kept by --reuse-days served for the {spared}.")
    return [*lines, f"By {report['protocol']}, it took {report['seconds']:,.1f} s and {report['bytes'] / 1e6:,.1f} MB."]
