"""Matching from Python, with no Prefect and no MLflow. Both functions write a folder and return its report.

The folder holds `report.json` and the filters, which `privacy.screening.Audience.load` opens.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from liftworks import environment
from liftworks.errors import InputError
from liftworks.files import check_writable, staged
from liftworks.jobs.match.plan import NON_TARGETING, TARGETING, USERS, Match, MatchOptions, PublisherOptions
from liftworks.jobs.party import Party
from liftworks.jobs.plans import check_name
from liftworks.jobs.runtime.client import start
from liftworks.jobs.runtime.local import run_locally
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.jobs.runtime.supervision import Listener
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER
from liftworks.tables.user_ids.phones import check_region

Report = dict[str, Any]


def match_files(
    publisher: Path,
    targeting: Path | None,
    non_targeting: Path | None,
    out: Path,
    *,
    listener: Listener | None = None,
    **choices: Any,
) -> Report:
    """Match both sides' files, between local parties. `choices` are the fields of `Match` and `PublisherOptions`."""
    lists = {part: Path(path) for part, path in [(TARGETING, targeting), (NON_TARGETING, non_targeting)] if path}
    plan, preferences = checked({"users": USERS, **{part: part for part in lists}, **choices})
    files = {PUBLISHER: {USERS: Path(publisher)}, ADVERTISER: lists}
    with _delivered(Path(out), environment.home()) as folder:
        sides = run_locally(plan, files, out=folder, options=dict(preferences), listener=listener)
    for note in sides[ADVERTISER].result["notes"]:
        (listener or Listener()).say(note)
    return sides[PUBLISHER].result


def match_tables(
    party: Party,
    peers: Sequence[str],
    users: str,
    targeting: str | None,
    non_targeting: str | None,
    out: Path,
    *,
    contract: str = "",
    listener: Listener | None = None,
    **choices: Any,
) -> Report:
    """As the publisher `party`, match one of its tables with an advertiser's. `peers` names it, and any matcher."""
    if party.card.role != PUBLISHER:
        raise InputError(f"A match is started by the publisher, and this is {party.card.member}. Run `party serve`.")
    lists = {TARGETING: targeting or None, NON_TARGETING: non_targeting or None}
    for table in filter(None, [users, *lists.values()]):
        check_name(table, "a table: with --peer, lists go by the names under which they are registered")
    plan, preferences = checked({"users": users, **lists, **choices})
    if (plan.protocol == "matcher") != any(party.peer(name).role == MATCHER for name in peers):
        raise InputError("--protocol matcher and --matcher, which names a trusted matcher, go together.")
    with _delivered(Path(out), party.home) as folder:
        options = dict(preferences)
        return start(party, plan, peers, contract=contract, out=folder, options=options, listener=listener).result


def checked(choices: Mapping[str, Any]) -> tuple[Match, PublisherOptions]:
    """Part a match's settings into those that the parties agree on and the publisher's own."""
    if not (choices.get(TARGETING) or choices.get(NON_TARGETING)):
        raise InputError("A match needs a list of the advertiser's. Give --targeting, --non-targeting or both.")
    check_region(region := choices.get("region", "").strip().upper())
    own = {name: value for name, value in choices.items() if name in PublisherOptions.model_fields}
    agreed = {name: value for name, value in choices.items() if name not in own}
    asked = {"reuse_days": MatchOptions().reuse_days} | agreed | {"region": region}
    return Match.checked(**asked), PublisherOptions.checked(**own)


@contextmanager
def _delivered(out: Path, home: Path) -> Iterator[Path]:
    """A private folder whose files reach `out` only once every party has finished."""
    check_writable(out)
    with scratch_folder(home) as folder:
        yield folder
        with staged(out) as scratch:
            scratch.chmod(0o700)  # a move between disks would show the key for a moment
            for file in folder.iterdir():
                shutil.move(file, scratch)
