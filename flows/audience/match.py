"""The flow behind `liftworks audience match`."""

import re
from pathlib import Path

from liftworks.flows import paths
from liftworks.flows.audience.settings import MatchSettings
from liftworks.flows.definition import settings_flow
from liftworks.jobs.match.plan import MatchOptions, PublisherOptions
from liftworks.registry.names import check_name
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@settings_flow("audience-match", MatchSettings)
def match(settings: MatchSettings) -> Outcome:
    """Find the publisher's users on an advertiser's lists, privately, and keep them as filters."""
    from liftworks.tasks.audience import matching, screening

    name, is_sample = settings.name, not settings.publisher
    folder = paths.output_folder(settings.out, is_sample)
    source = "simulated" if is_sample else settings.targeting or settings.non_targeting
    usual = check_name(name or _named_after(settings.peer, source))
    peers = [each for each in (settings.peer, settings.matcher) if each]
    choices = dict(settings.part(MatchOptions)) | dict(settings.part(PublisherOptions))
    with workspace() as scratch:
        given = settings.publisher, settings.targeting, settings.non_targeting
        lists = screening.sample_lists(scratch) if is_sample else given
        users, origin = matching.sources_of(*lists, settings.peer)
        matching.check_registry(name, users)
        report = matching.match_lists(*lists, peers, folder, choices)
        if not (is_sample or name):
            name = matching.default_audience_name(usual, origin, users, folder, report)
    return matching.register_audience(name or usual, folder, report)


def _named_after(peer: str, source: str) -> str:
    words = re.findall(r"[^\W_]+", f"{peer} {Path(source).name.partition('.')[0]}".lower())
    return "-".join(["audience", *words])[:60].rstrip("-")
