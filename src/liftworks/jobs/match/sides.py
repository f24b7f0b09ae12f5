"""Each party's side of a match, from files to filters."""

import json
import time
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from liftworks.jobs.match import reuse
from liftworks.jobs.match.id_lists import TITLES, Counts, Lists, read_lists
from liftworks.jobs.match.plan import (
    NON_TARGETING,
    REPORT_FILE,
    REPORT_FORMAT,
    TARGETING,
    USERS,
    Match,
    PublisherOptions,
)
from liftworks.jobs.runtime.side import Side
from liftworks.privacy import psi
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, MATCHER, PUBLISHER
from liftworks.privacy.screening import Audience


def publisher(plan: Match, side: Side) -> dict[str, Any]:
    """Leaves the filters and the report in `side.out`, and returns the report."""
    started, preferences = time.monotonic(), PublisherOptions(**side.options)
    lists = read_lists(plan, side)
    read = time.monotonic()
    for part in filter(lists.counts.__contains__, TITLES):
        side.say(f"The {TITLES[part]} has {lists.counts[part]}.")
    sizes = {part: lists.counts[part].ids for part in plan.lists(ADVERTISER)}
    protocol, expected = _choose(plan, side, len(lists.own[USERS]), sizes, preferences)
    side.links[ADVERTISER].send(Message("match.protocol", {"name": protocol}))

    matched, users, reused = {}, lists.own[USERS], [USERS] * lists.reused
    for done, (part, size) in enumerate(sizes.items()):
        progress = partial(_report_progress, side, part, done, len(sizes))
        if reuse.applies(plan, side, protocol, len(users), size):
            matched[part], again = reuse.publisher(plan, side, users, progress, size)
            reused += [part] * again
        else:
            matched[part] = side.play(psi.PROTOCOLS[protocol].spooling_publisher(users, progress, size))
    to_matcher = side.expect(ADVERTISER, "match.done").integer("bytes_with_matcher", 0, 2**63)
    intersected = time.monotonic()

    audience = Audience.build(
        matched.get(TARGETING),
        matched.get(NON_TARGETING),
        kind=lists.kind,
        profile=plan.ids,
        region=plan.region,
        min_size=plan.min_size,
        false_positive_rate=preferences.false_positive_rate,
        lifetime=timedelta(days=preferences.expiry_days),
        refused=lists.refused,
    )
    audience.save(side.out)
    report = {
        "format": REPORT_FORMAT,
        "matched_targeting": len(matched.get(TARGETING, ())),
        "matched_non_targeting": len(matched.get(NON_TARGETING, ())),
        "protocol": protocol,
        "reused": reused,
        "seconds": round(time.monotonic() - started, 3),
        "bytes": sum(link.traffic for link in side.links.values()) + to_matcher,
        **_counts(lists),
        "targeting_filter": audience.targeting is not None,
        "ids": plan.ids,
        "kind": lists.kind,
        "min_size": plan.min_size,
        "expires": audience.expires.isoformat(),
        "matching_seconds": round(intersected - read, 3),
        "estimated_matching_seconds": round(expected.seconds, 3),
        "estimated_bytes": expected.traffic_bytes,
        "parties": {member.role: member.name for member in side.job.members},
        "simulated": lists.simulated,
    }
    (side.out / REPORT_FILE).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    side.progress(1, "the filters are built")
    return report


def advertiser(plan: Match, side: Side) -> dict[str, Any]:
    lists = read_lists(plan, side)
    chosen = side.expect(PUBLISHER, "match.protocol")
    if (protocol := chosen.text("name")) not in (psi.costs.TWO_PARTY if plan.protocol == "auto" else [plan.protocol]):
        raise chosen.malformed("name", "a protocol that the plan allows")
    users = lists.counts[USERS].ids
    for part, ids in lists.own.items():
        side.say(f"The {TITLES[part]} has {lists.counts[part]}. Matching it with {users:,} ids by {protocol}.")
        if reuse.applies(plan, side, protocol, users, len(ids)):
            reuse.advertiser(plan, side, ids, users)
        else:
            side.play(psi.PROTOCOLS[protocol].advertiser(ids, peer_size=users))
    to_matcher = side.links[MATCHER].traffic if MATCHER in side.links else 0
    side.links[PUBLISHER].send(Message("match.done", {"bytes_with_matcher": to_matcher}))
    return {"notes": lists.notes}


def matcher(plan: Match, side: Side) -> None:
    for _ in plan.lists(ADVERTISER):
        side.play(psi.matcher.matcher())


def _choose(
    plan: Match, side: Side, users: int, sizes: Mapping[str, int], preferences: PublisherOptions
) -> tuple[str, psi.ProtocolCost]:
    each_list = [psi.estimate(users, size, megabits=preferences.megabits) for size in sizes.values()]
    costs = {
        name: psi.ProtocolCost(
            sum(each[name].seconds for each in each_list),
            sum(each[name].traffic_bytes for each in each_list),
            max(each[name].memory_bytes for each in each_list),
        )
        for name in (psi.costs.TWO_PARTY if plan.protocol == "auto" else [plan.protocol])
    }
    for name, cost in costs.items():
        traffic, memory = cost.traffic_bytes / 1e6, cost.memory_bytes / 1e6
        side.say(
            f"Estimate for {name}: {cost.seconds:,.1f} s, {traffic:,.1f} MB of traffic, {memory:,.0f} MB of memory."
        )
    chosen = psi.choose(costs) if plan.protocol == "auto" else plan.protocol
    side.say(f"Matching by {chosen}.")
    return chosen, costs[chosen]


def _report_progress(side: Side, part: str, done: int, lists: int, share: float) -> None:
    side.progress(0.99 * (done + share) / lists, f"matching the {TITLES[part]}")


def _counts(lists: Lists) -> dict[str, Any]:
    """What was dropped from all the lists together, and each list's own counts."""
    totals = {sort: sum(getattr(each, sort) for each in lists.counts.values()) for sort in Counts._fields[2:]}
    return totals | {"lists": {part: lists.counts[part]._asdict() for part in TITLES if part in lists.counts}}
