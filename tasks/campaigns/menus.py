"""Tasks that search shops' menus, and write the recommendation."""

import shlex
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks import environment
from liftworks.files import staged
from liftworks.menus.options import DEFAULT_MARGIN, MenuOptions
from liftworks.menus.recommendation import Recommendation, make_recommendation
from liftworks.menus.request import Request, usual_kind
from liftworks.menus.rules import Rules
from liftworks.menus.shop import Shortlist
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import recommend, stored_shortlists
from liftworks.registry import versions
from liftworks.registry.tracking import run_url
from liftworks.registry.versions import ModelVersion
from liftworks.reports.figures import amount
from liftworks.reports.menus import OBJECTIVES, Provenance, budget_chart, menus_page
from liftworks.reports.totals import Totals
from liftworks.tables import read_menus, read_shop_ids
from liftworks.tables.cells.labels import some_of
from liftworks.tables.market.ranked_menus import check_not_simulated
from liftworks.tasks import reporting, results
from liftworks.tasks.campaigns.data import Prepared
from liftworks.tasks.campaigns.provenance import provenance_of, save_report
from liftworks.tasks.parallel import on_all_cores, run_all
from liftworks.tiers import Kind, describe, money

SHOPS_PER_TASK, SHOPS_PER_CALL = 25, 5  # on Dask, and on this machine's own cores
SHOPS_SHOWN = 50


@task(name="Check the limits", cache_policy=NO_CACHE)
def check_request(
    prepared: Prepared, options: MenuOptions, seed: int, current: str, locks: str, out: Path
) -> tuple[Request, Rules]:
    """Everything that can be refused before training is refused here."""
    dataset = prepared.open()
    given = read_menus(Path(current).expanduser(), dataset.shop_ids, dataset.delivery_fee) if current else {}
    request = Request(
        **dict(options),
        seed=seed,
        current={**prepared.adopted, **given},
        locked=tuple(read_shop_ids(Path(locks).expanduser())) if locks else (),
    )
    rules = request.rules_for(dataset)
    if current:
        check_not_simulated(Path(current).expanduser(), dataset)
    with staged(out):
        pass
    results.check_store()
    proposals = {
        "amount": f"Discounts go in steps of {money(rules.step)}.",
        "percent": "Tiers are whole percentages off" + f", of at most {money(rules.cap)}" * bool(rules.cap) + ".",
        "delivery": "Each menu is one tier of free delivery.",
    }
    reporting.say(
        f"{proposals[rules.kind]} Thresholds go in steps of {money(rules.threshold_step)}, "
        f"and are at least {money(rules.min_gap)} apart."
    )
    return request, rules


@task(name="Fetch the model", cache_policy=NO_CACHE)
def share_model(version: ModelVersion, workspace: Path) -> Path:
    """From the registry into shared storage, so that every worker uses one version and needs no MLflow of its own."""
    return shutil.copytree(versions.fetch(version), workspace / "model", dirs_exist_ok=True)


@task(name="Search menus", cache_policy=NO_CACHE)
def search_batch(data: Path, model: Path, shop_ids: list[str], rules: Rules, request: Request) -> list[Shortlist]:
    return stored_shortlists(data, model, shop_ids, rules, request)


@task(name="Search one menu for all shops", cache_policy=NO_CACHE)
def search_chain(prepared: Prepared, model: Path, request: Request) -> Recommendation:
    return recommend(DMCNet.load(model), prepared.open(), request)


def search_all(prepared: Prepared, model: Path, rules: Rules, request: Request) -> Recommendation:
    if request.one_menu:
        return search_chain(prepared, model, request)
    shop_ids, bar = prepared.open().shop_ids, reporting.ProgressBar("Searching menus")
    common = {"data": prepared.folder, "model": model, "rules": rules, "request": request}
    size = SHOPS_PER_TASK if environment.dask_scheduler() else SHOPS_PER_CALL
    calls = [common | {"shop_ids": shop_ids[start : start + size]} for start in range(0, len(shop_ids), size)]
    found: list[Shortlist] = []
    for batch in (
        run_all(search_batch, calls) if environment.dask_scheduler() else on_all_cores(stored_shortlists, calls)
    ):
        found += batch
        bar.update(len(found) / len(shop_ids), f"{len(found):,} of {len(shop_ids):,} shops")
    return make_recommendation(found, rules, request)


def write_recommendation(
    recommendation: Recommendation,
    prepared: Prepared,
    version: ModelVersion,
    model: Path,
    out: Path,
    reading: list[str],
) -> reporting.Outcome:
    """`reading` is the data as a command would name it: its path, and the options by which it was read."""
    provenance, notes = provenance_of(prepared, version, model)
    command = _trial_command(recommendation, reading, provenance.last_day, usual_kind(prepared.open()), out)
    provenance = replace(provenance, trial_command=command)
    title, page = f"Menus for {prepared.source} to {provenance.last_day}", menus_page(recommendation, provenance)
    files, links = save_report(title, "menus.csv", recommendation.table(), page, provenance, out)
    lines = [*_summary(recommendation, provenance), *notes]
    return reporting.Outcome(lines, files, version.name, version.number, links=links)


def show_recommendation(
    recommendation: Recommendation, outcome: reporting.Outcome, version: ModelVersion, simulated: bool
) -> None:
    reporting.publish(
        "menus",
        reporting.labelled("Recommended menus", simulated),
        outcome.links,
        reporting.paragraphs(str(outcome).splitlines()),
        reporting.link("Open the model's run in MLflow", run_url(version.run_id, later=True)),
        reporting.picture("Spend against return", budget_chart(recommendation).encode(), "image/svg+xml")
        if recommendation.curve
        else "",
        reporting.table(_largest_gains(recommendation)),
    )


def _trial_command(recommendation: Recommendation, reading: list[str], last_day: date, usual: Kind, out: Path) -> str:
    if not reading:
        return ""
    after = max(last_day, date.today())
    monday = after + timedelta(days=7 - after.weekday())
    options: list[object] = ["--menus", out / "menus.csv"]
    # Where no menu is sure to pay, the model has most to learn. Locks and limits on menus hold only in menus.csv.
    limits = recommendation.request.model_dump(
        exclude={"objective", "margin", "seed", "search", "current", "kind"}, exclude_defaults=True
    )
    is_usual = not limits and recommendation.rules.kind == usual
    if is_usual and not any(advice.verdict == "change" for advice in recommendation.advice):
        options = ["--learn"]
    options += ["--start", monday, "--out", out / f"trial-{monday}"]
    return shlex.join(["liftworks", "ab", "design", *reading, *map(str, options)])


def _summary(recommendation: Recommendation, about: Provenance) -> list[str]:
    totals, measure = Totals.of(recommendation), OBJECTIVES[recommendation.request.objective]
    now, counts = totals.current, totals.by_status
    lines = ["These results are SIMULATED."] if about.simulated else []
    if about.why_assumed:
        lines.append(f"{about.why_assumed}, so the menus rest on an assumed response, and are only to be tested.")
    lines.append(f"Model: {about.model}, which saw the days to {about.model_last_day}.")
    lines.append(f"Shops: {', '.join(f'{counts[each]:,} {each}' for each in ('change', 'test', 'keep', 'inactive'))}.")
    if counts["change"] and not np.isnan((lift := totals.changed.lift).lift):
        interval = "" if np.isnan(lift.low) else f" (95% interval {lift.low:+.1%} to {lift.high:+.1%})"
        profit = round(totals.changed.total.profit - now.profit)
        lines.append(f"Expected lift in {measure}: {lift.lift:+.1%}{interval}.")
        lines.append(f"Expected change in profit: {'-' if profit < 0 else '+'}{money(abs(profit))} a week.")
    if counts["test"] and not np.isnan((lift := totals.tested.lift).low):
        lines.append(f"The menus to test could change {measure} by {lift.low:+.1%} to {lift.high:+.1%}.")
    if counts["test"] and about.trial_command:
        lines.append(f"To start their trial: {about.trial_command}")
    if totals.default_margins and recommendation.request.margin is None:
        lines.append(
            f"Shops with no margin in the data are assumed to have {DEFAULT_MARGIN:.0%}. Set it with --margin."
        )
    if bunched := [advice.shortlist.shop.id for advice in recommendation.advice if advice.shortlist.shop.bunches]:
        lines.append(f"At {some_of(bunched)}, orders bunch above an amount that no campaign explains. See the report.")
    cost = sum(
        (each.shortlist.as_it_is if each.verdict == "test" else each.ranked[0]).discount_cost
        for each in recommendation.advice
    )
    return [*lines, f"Expected discount cost: {money(cost)} a week."]


def _largest_gains(recommendation: Recommendation) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for advice in sorted(recommendation.advice, key=lambda advice: -(advice.ranked[0].gain or 0))[:SHOPS_SHOWN]:
        shop, first = advice.shortlist.shop, advice.ranked[0]
        lift = advice.lift(first).lift
        rows.append(
            {
                "Shop": shop.id,
                "Current menu": "unknown" if shop.current is None else describe(shop.current),
                "Proposed menu": describe(first.menu),
                "Status": advice.verdict,
                "Lift": "" if np.isnan(lift) else f"{lift:+.1%}",
                "Profit change": amount(advice.profit_change(first), signed=True),
                "Evidence": shop.evidence,
            }
        )
    return rows
