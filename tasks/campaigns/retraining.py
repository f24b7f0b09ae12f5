"""Tasks of scheduled retraining: is there anything new, how did the champion do, and is the challenger better?"""

import numpy as np
import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.errors import InputError
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.model import ModelCard
from liftworks.models.dmcnet.monitoring import check_lift_forecast, drift, review
from liftworks.registry import dmcnet, gate, versions
from liftworks.registry.tracking import Run
from liftworks.registry.versions import ModelVersion
from liftworks.tables import Dataset
from liftworks.tasks import promotion, reporting
from liftworks.tasks.campaigns import model_selection
from liftworks.tasks.campaigns.data import Prepared


def champion_to_beat(prepared: Prepared, name: str) -> ModelVersion | None:
    """None if there is none, or only a simulated one, which real data replaces without a contest."""
    dataset, champion = prepared.open(), dmcnet.champion_if_any(name)
    versions.check_can_replace_champion(name, dataset.simulated)
    if champion is None or champion.simulated != dataset.simulated:
        return None
    model_selection.check_market(champion, dataset, retraining=True)
    return champion


@task(name="Look for new days", cache_policy=NO_CACHE)
def reason_to_skip(prepared: Prepared, champion: ModelVersion) -> str:
    """Empty when there is something to retrain on."""
    dataset, seen = prepared.open(), champion.tags["last_day"]
    if (champion.tags["log"] == "offers") != (dataset.visits is None):
        raise InputError(
            f"Model {champion.name} was trained on {champion.tags['log']}, unlike this data. Choose another --model."
        )
    if champion.tags["fingerprint"] == dataset.fingerprint:
        return "The data has not changed since the champion was trained."
    if reason := promotion.already_judged(champion.name, dataset.fingerprint):
        return reason
    if dataset.last_day <= pd.Timestamp(seen):
        return (
            f"The data has changed, but has no day after {seen}, the champion's last, on which to judge a challenger. "
            "To replace the champion without a contest, use train."
        )
    return ""


def last_day_to_train(prepared: Prepared, champion: ModelVersion, holdout_days: int) -> str:
    """Up to `holdout_days` are held back, but at most half of the new days, so that a challenger has some to learn."""
    last = prepared.open().last_day
    new_days = (last - pd.Timestamp(champion.tags["last_day"])).days
    return f"{last - pd.Timedelta(days=min(holdout_days, (new_days + 1) // 2)):%Y-%m-%d}"


def inherited_config(champion: ModelVersion, defaults: DMCNetConfig) -> DMCNetConfig:
    """The champion's settings, tuned or not, unless they are those of an outdated design."""
    card = ModelCard.load(versions.fetch(champion))
    return defaults if card.outdated else card.config


@task(name="Review the champion", cache_policy=NO_CACHE)
def review_champion(prepared: Prepared, champion: ModelVersion) -> tuple[list[str], dict[str, float]]:
    """Drift, and predicted against realised results, since the champion's last day. Returns lines and metrics."""
    dataset, since = prepared.open(), pd.Timestamp(champion.tags["last_day"])
    totals, shifts = review(dmcnet.load(champion), dataset, since).totals, drift(dataset, since)
    totals["error"] = totals["predicted"] / totals["realised"].where(totals["realised"] != 0) - 1
    errors = totals["error"].dropna()
    missed = ", ".join(f"{name} {error:+.1%}" for name, error in errors.items())
    lines = [
        f"Since {since:%Y-%m-%d}, predicted against realised: {missed}.",
        *_forecast_check(champion, dataset, since),
        f"Drift: {', '.join(shifts.index[shifts['shifted'].astype(bool)]) or 'none of note'}.",
    ]
    title = f"{champion.name} version {champion.number} since {since:%Y-%m-%d}"
    reporting.publish(
        "champion-review",
        reporting.labelled(title, dataset.simulated),
        reporting.paragraphs(lines[1:-1]),
        "### Predicted against realised\nFor the visits that came and the menus that were shown.",
        reporting.table(
            {
                "Measure": name,
                "Predicted": f"{row.predicted:,.0f}",
                "Realised": f"{row.realised:,.0f}",
                "Error": f"{row.error:+.1%}",
            }
            for name, row in totals.iterrows()
        ),
        "### Drift\nAgainst the champion's last eight weeks.",
        reporting.table(
            {
                "Measure": name,
                "Before": f"{row.before:,.3f}",
                "Since": f"{row.since:,.3f}",
                "Shifted": "yes" if row.shifted else "no",
            }
            for name, row in shifts.iterrows()
        ),
    )
    metrics = {f"champion error/{name}": error for name, error in errors.items()}
    return lines, metrics | {f"drift/{name}": value for name, value in shifts["since"].items()}


def _forecast_check(version: ModelVersion, dataset: Dataset, since: pd.Timestamp) -> list[str]:
    if (found := check_lift_forecast(dmcnet.load(version), dataset, since)) is None:
        return []
    each = "an order" if dataset.orders_only else "a visit"
    against = "against the menus that stayed" if found.controlled else "with no control, so the season is in it"
    return [
        f"{version.name} version {version.number} promised that the menus shown since would change net GMV {each} by "
        f"{found.promised:+.1%}. It changed by {found.realised:+.1%}, give or take {found.margin:.1%}, {against}."
    ]


@task(name="Find the last recommendation's model", cache_policy=NO_CACHE)
def last_recommender(prepared: Prepared) -> ModelVersion | None:
    """The model that `recommend` last trained for itself on earlier days of this log, if there is one."""
    dataset = prepared.open()
    found = model_selection.champion_for(prepared, "auto")
    if not found or dataset.visits is None:
        return None
    return found if dataset.first_day <= pd.Timestamp(found.tags["last_day"]) < dataset.last_day else None


@task(name="Judge the challenger", cache_policy=NO_CACHE)
def compare_with_champion(
    prepared: Prepared, champion: ModelVersion, challenger: ModelVersion, metrics: dict[str, float]
) -> list[str]:
    """Promote the challenger if it beats the champion on the days that neither has seen."""
    dataset = prepared.open()
    after = max(pd.Timestamp(version.tags["last_day"]) for version in (champion, challenger))
    old, new = (review(dmcnet.load(version), dataset, after) for version in (champion, challenger))
    verdict = gate.compare(old.losses, new.losses, new.groups)
    # The losses do not show what is wrong with an outdated design: its menus. So it must win to keep its place.
    undecided = not verdict.promote and np.isfinite(verdict.difference) and not verdict.low > 0
    if undecided and ModelCard.load(versions.fetch(champion)).superseded:
        reason = f"{verdict.reason} But the champion is of an outdated design, and is not clearly better."
        verdict = verdict._replace(promote=True, reason=reason)

    Run(challenger.run_id).log_metrics(metrics)
    lines = [
        f"On the {len(new.losses):,} rows after {after:%Y-%m-%d}: {verdict.reason}",
        promotion.promote_or_keep(champion, challenger, verdict, dataset.fingerprint),
    ]
    promotion.publish("promotion", challenger, lines, dataset.simulated)
    return lines
