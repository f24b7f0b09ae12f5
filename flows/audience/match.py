"""The flow behind `liftworks audience match`."""

import re
from pathlib import Path

from prefect import flow

from liftworks.errors import InputError
from liftworks.flows import checks
from liftworks.flows.audience import parameters as p
from liftworks.flows.entry import tidied
from liftworks.flows.parameters import OutFolder
from liftworks.jobs.audiences import checked
from liftworks.registry.names import check_name
from liftworks.tasks.reporting import Outcome
from liftworks.tasks.workspace import workspace


@flow(name="audience-match")
@tidied
def match(
    publisher: p.Publisher = "",
    targeting: p.Targeting = "",
    non_targeting: p.NonTargeting = "",
    out: OutFolder = "audience",
    protocol: p.Protocol = "auto",
    ids: p.Ids = "auto",
    region: p.Region = "",
    min_size: p.MinSize = 100,
    peer: p.Peer = "",
    matcher: p.Matcher = "",
    name: p.Name = "",
    false_positive_rate: p.FalsePositiveRate = 1e-6,
    expiry_days: p.ExpiryDays = 30,
    megabits: p.Megabits = 1000,
) -> Outcome:
    """Find the publisher's users on an advertiser's lists, privately, and keep them as filters."""
    folder = checks.output_folder(out, sample=not publisher)
    choices = {"protocol": protocol, "ids": ids, "region": region, "min_size": min_size}
    choices |= {"false_positive_rate": false_positive_rate, "expiry_days": expiry_days, "megabits": megabits}
    checked({"users": "any", "targeting": "any", **choices})
    if not publisher and (targeting or non_targeting or peer):
        raise InputError("--publisher is empty. Give the publisher's list of users.")
    if matcher and not peer:
        raise InputError("--matcher needs --peer. With both sides' files, --protocol matcher starts a matcher here.")
    usual = check_name(name or _named_after(peer, (targeting or non_targeting) if publisher else "simulated"))
    from liftworks.tasks.audience import matching, screening

    with workspace() as scratch:
        lists = (publisher, targeting, non_targeting) if publisher else screening.sample_lists(scratch)
        users, origin = matching.sources_of(*lists, peer)
        matching.check_registry(name, users)
        report = matching.match_lists(*lists, [each for each in (peer, matcher) if each], folder, choices)
        if publisher and not name:
            name = matching.default_audience_name(usual, origin, users, folder, report)
    return matching.register_audience(name or usual, folder, report)


def _named_after(peer: str, source: str) -> str:
    words = re.findall(r"[^\W_]+", f"{peer} {Path(source).name.partition('.')[0]}".lower())
    return "-".join(["audience", *words])[:60].rstrip("-")
