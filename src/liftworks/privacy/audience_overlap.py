"""Whether two matches found the same users. Each has a key of its own, so their filters cannot be compared."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from liftworks.privacy import rules
from liftworks.privacy.screening import Audience


def overlap_shares(old: Audience, new: Audience, users: Path) -> tuple[float, float]:
    """Among the publisher's `users`: the share of those in either that both treat alike, and of `old`'s that remain."""
    in_old = in_either = in_both = 0
    lasting = (replace(each, expires=datetime.max.replace(tzinfo=UTC)) for each in (old, new))
    for before, now in zip(*(each.screen_list(users) for each in lasting), strict=True):
        was, still = (each["reason"].isin([rules.TARGETED.reason, rules.BLOCKED.reason]) for each in (before, now))
        in_old, in_either = in_old + was.sum(), in_either + (was | still).sum()
        in_both += (was & (before["reason"] == now["reason"])).sum()
    size = max(old.sizes.get("targeting", 0), old.sizes["non_targeting"])
    return in_both / max(in_either, 1), in_old / max(size, 1)
