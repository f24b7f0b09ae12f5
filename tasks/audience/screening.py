"""Tasks that screen users, and that make a simulated sample. They import no MLflow, which would take the longest."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.jobs.audiences import match_files
from liftworks.jobs.match.plan import REPORT_FILE
from liftworks.privacy.screening import Audience, Rule
from liftworks.tasks import parties, reporting, results

SIMULATED_NOTE = "These results are SIMULATED."


@task(name="Screen the users", cache_policy=NO_CACHE)
def screen_users(folder: Path, users: Path, out: Path, rule: Rule | Literal["auto"]) -> reporting.Outcome:
    audience = Audience.load(folder)
    applied = audience.rule(None if rule == "auto" else rule)
    with results.saving(f"Verdicts on {users.name}", out, simulated := _is_simulated(folder), personal=True) as keep:
        counts = audience.screen_file(users, out, applied)
        links = keep([out])
    passed = sum(count for verdict, count in counts.items() if verdict.passed)
    reasons = ", ".join(f"{count:,} {verdict.reason}" for verdict, count in counts.most_common())
    lines = [SIMULATED_NOTE] if simulated else []
    lines.append(f"By the rule {applied}, {passed:,} of {counts.total():,} rows passed: {reasons or 'none was read'}.")
    if audience.expired:
        lines.append(f"The filters expired on {audience.expires:%Y-%m-%d}, and pass nobody. Run the match again.")
    reporting.publish("screening", reporting.labelled("Screened users", simulated), links, reporting.paragraphs(lines))
    return reporting.Outcome(lines, [out])


@task(name="Simulate a publisher and an advertiser", cache_policy=NO_CACHE)
def sample_lists(folder: Path, market: dict[str, Any] | None = None) -> tuple[str, str, str]:
    """The publisher's users, the targeting list and the non-targeting list. `market` holds an AdMarket's settings."""
    from liftworks.experiments.ads import AdMarket

    files = AdMarket(**market or {}).write(folder)
    return str(files.publisher_ids), str(files.targeting), str(files.non_targeting)


@task(name="Match a simulated sample", cache_policy=NO_CACHE)
def sample_audience(scratch: Path) -> tuple[Path, Path]:
    """An audience's folder, and users to screen."""
    users, targeting, non_targeting = map(Path, sample_lists(scratch))
    match_files(users, targeting, non_targeting, scratch / "audience", listener=parties.listener("Matching"))
    return scratch / "audience", users


@task(name="Judge the screening by the truth", cache_policy=NO_CACHE)
def judge_screening(verdicts: Path, market: dict[str, Any]) -> str:
    from liftworks.experiments.ads import AdMarket

    truth, screened = AdMarket(**market), pd.read_csv(verdicts)
    wanted = screened["id"].isin(truth.targeting) & ~screened["id"].isin(truth.non_targeting)
    right = (wanted == screened["passed"]).sum()
    return f"Against the simulator's lists in the clear, {right:,} of {len(screened):,} verdicts are right."


def _is_simulated(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # screening does not need the report
        return bool(json.loads((folder / REPORT_FILE).read_bytes()).get("simulated"))
    return False
