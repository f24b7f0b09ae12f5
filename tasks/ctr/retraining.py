"""Tasks of a click model's scheduled retraining: is there anything new, and is the challenger better?"""

import json
from dataclasses import dataclass

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.errors import InputError
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.registry import feddnn, gate
from liftworks.registry.versions import ModelVersion
from liftworks.tables.clicks import read_days, read_impressions
from liftworks.tasks import promotion
from liftworks.tasks.parties import listener
from liftworks.tasks.workspace import workspace


@dataclass(frozen=True)
class NewDays:
    fingerprint: str
    reason_to_skip: str = ""
    last_day_to_train: str = ""


@task(name="Check the champion's market", cache_policy=NO_CACHE)
def check_market(parties: Parties, champion: ModelVersion) -> None:
    """Tables from another place must agree with the champion's on the days that both cover."""
    place = parties.origin().place
    if champion.tags.get("origin", place) == place or not champion.tags["last_day"]:
        return
    config, known = feddnn.config_of(champion), json.loads(champion.tags["last_days"])
    with workspace() as scratch:
        reading = config.ids, config.region, config.label, config.positive_only
        found = read_impressions(parties.publishers_file(), scratch, *reading).last_days(champion.tags["last_day"])
    agree = [known[day] == found[day] for day in sorted(known.keys() & found.keys())[1:-1]]  # the ends may be cut
    if sum(agree) < len(agree) / 2:
        raise InputError(
            f"{champion.name} version {champion.number} is of another market: it was trained on "
            f"{champion.tags['origin']}, with other impressions on the same days. Choose this market's --model. If "
            "the export has changed, train anew."
        )


@task(name="Look for new days", cache_policy=NO_CACHE)
def look_for_new_days(parties: Parties, champion: ModelVersion, holdout_days: int) -> NewDays:
    """Up to `holdout_days` are held back, but at most half of the new days, so that a challenger has some to learn."""
    fingerprint, path, seen = parties.fingerprint(), parties.publishers_file(), champion.tags["last_day"]
    with workspace() as scratch:
        days = read_days(path, scratch)
    if days is None or not seen:
        lacking = path if days is None else f"The table that {champion.name} was trained on"
        raise InputError(
            f"{lacking} has no `date` column, so nothing tells which rows the champion has not seen. Use dated "
            "impressions for both, or replace the champion without a contest, with train."
        )
    if reason := promotion.already_judged(champion.name, fingerprint):
        return NewDays(fingerprint, reason)
    if not len(new := np.unique(days[days > np.datetime64(seen)])):
        return NewDays(fingerprint, f"The table has no day after {seen}, the champion's last.")
    return NewDays(fingerprint, "", str(new[-min(holdout_days, (len(new) + 1) // 2)] - 1))


@task(name="Judge the challenger", cache_policy=NO_CACHE)
def compare_with_champion(
    parties: Parties, champion: ModelVersion, challenger: ModelVersion, news: NewDays
) -> list[str]:
    """Promote the challenger if it beats the champion on the days that neither has seen."""
    after = news.last_day_to_train
    old = ctr_jobs.losses(parties, champion, after, listener=listener("Scoring with the champion"))
    new = ctr_jobs.losses(parties, challenger, after, listener=listener("Scoring with the challenger"))
    verdict = gate.compare(old["loss"], new["loss"], new["user"])

    lines = [
        f"On the {len(new):,} rows after {after}: {verdict.reason}",
        promotion.promote_or_keep(champion, challenger, verdict, news.fingerprint),
    ]
    promotion.publish("ctr-promotion", challenger, lines, challenger.simulated)
    return lines
