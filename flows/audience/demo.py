"""The part of `liftworks demo` that matches and screens an audience."""

from pathlib import Path
from typing import Any

from liftworks.flows.audience.match import match
from liftworks.flows.audience.screen import screen
from liftworks.tasks.reporting import Outcome


def demo_audience(market: dict[str, Any], folder: Path) -> Outcome:
    """Match a simulated publisher and advertiser over TLS, screen the publisher's users, and check the verdicts."""
    from liftworks.tasks.audience.screening import judge_screening, sample_lists

    data, audience = folder / "simulated-ads", folder / "audience"
    users, targeting, non_targeting = sample_lists(data, market)
    matched = match(
        publisher=users, targeting=targeting, non_targeting=non_targeting, out=str(audience), name="audience-simulated"
    )
    screened = screen(audience=str(audience), users=users, out=str(audience / "passed.csv"))
    lines = [*dict.fromkeys([*matched.lines, *screened.lines]), judge_screening(audience / "passed.csv", market)]
    return Outcome(lines, [data, *matched.files, *screened.files], matched.model, matched.version)
