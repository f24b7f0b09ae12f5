import json
import re
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pandas as pd
import pytest
from flows.driving import LIFTWORKS, campaigns, command, eventually, market, process

from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.model import DMCNet
from liftworks.registry import dmcnet, store, tracking, versions

pytestmark = pytest.mark.usefixtures("platform")


def crowned(name, model):
    with tracking.start_run("copies", name) as run:
        versions.promote(dmcnet.register(name, run, model, {}))
    return name


def copy_of(champion, name, **settings):
    stored = dmcnet.load(champion)
    copy = replace(stored, card=replace(stored.card, config=replace(stored.card.config, **settings)))
    return crowned(name, copy)


@pytest.fixture
def model(champion, request):
    """The name of a model for this test alone, whose version 1 is a copy of the shared champion."""
    return copy_of(champion, request.node.originalname)


@pytest.fixture
def endless(champion, request):
    """The same, with settings under which a challenger trains until it is stopped."""
    return copy_of(champion, request.node.originalname, finish_epochs=10**6)


@pytest.fixture(scope="module")
def later_log(tmp_path_factory):
    return market(tmp_path_factory.mktemp("later"), weeks=9)


def with_larger_baskets(folder, weeks_ago):
    """The champion's log and four weeks more, in some of which baskets are four times their size."""
    visits = pd.read_csv(market(folder, weeks=12) / "visits.csv", parse_dates=["date"])
    week = (visits["date"].max() - visits["date"]).dt.days // 7
    visits.loc[week.isin(weeks_ago), "basket"] *= 4
    visits.drop(columns="discount_paid", errors="ignore").to_csv(folder / "visits.csv", index=False)
    return folder


def is_training(model):
    experiment = store.client().get_experiment_by_name(dmcnet.EXPERIMENT).experiment_id
    return store.client().search_runs([experiment], f"tags.model = '{model}' AND metrics.train_loss > 0")


def test_unchanged_data_is_skipped_and_menus_still_follow(data, model, tmp_path):
    said = command("campaigns", "retrain", data, "--model", model, "--out", tmp_path, "--tiers", 1)
    assert (said.code, said.err.count("\nKept ")) == (0, 1)
    assert "Skipped. The data has not changed" in said.out
    assert versions.find({}, model).number == 1
    proposed = pd.read_csv(tmp_path / "menus.csv").query("status == 'change'")
    assert set(proposed.groupby(["shop_id", "rank"]).size()) == {1}


def test_a_champion_of_an_outdated_design_gives_way_and_passes_on_none_of_its_settings(champion, later_log):
    outdated = DMCNet.load(Path(__file__).parent.parent / "models" / "stored" / "intent-1")
    card = replace(outdated.card, last_day=champion.tags["last_day"])
    crowned("outdated", replace(outdated, card=card, memory=dmcnet.load(champion).context))
    assert "Promoted outdated version 2" in campaigns("retrain", later_log, "--model", "outdated")
    card = dmcnet.load(versions.champion("outdated")).card
    assert not card.outdated
    assert card.config.learning_rate == DMCNetConfig().learning_rate != outdated.card.config.learning_rate


def scheduled_run(platform, name, **parameters):
    deployment = platform.deployment(name)
    soon = {"interval": 24 * 3600, "anchor_date": (datetime.now(UTC) + timedelta(seconds=8)).isoformat()}
    (schedule,) = platform.api(
        "POST", f"/deployments/{deployment}/schedules", [{"schedule": soon, "parameters": parameters}]
    )
    started = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"not_any_": ["SCHEDULED", "CANCELLED"]}}}

    def its_run():
        runs = platform.api("POST", "/flow_runs/filter", {"flow_runs": started})
        return next((run["id"] for run in runs if (run["created_by"] or {}).get("id") == schedule["id"]), None)

    return its_run


def test_a_schedule_promotes_a_better_challenger_and_rollback_undoes_it(platform, model, tmp_path):
    data, menus = with_larger_baskets(tmp_path, weeks_ago=range(4)), {"tiers": 1}
    run = eventually(scheduled_run(platform, "retrain/retrain-weekly", data=str(data), model=model, menus=menus))
    assert platform.final_state(run)["name"] == "Completed"

    assert versions.champion(model).number == 2, platform.latest_artifact("promotion")
    (report,) = re.findall(r"\[Open report.html\]\((.*?)\)", platform.latest_artifact("retraining"))
    assert f"{model} version 2" in httpx.get(report, trust_env=False).text
    assert (platform.home / "results" / "weekly-menus" / "menus.csv").exists()

    assert "Version 1 is the champion" in campaigns("rollback", "--model", model)
    assert "since version 2 was judged" in campaigns("retrain", tmp_path, "--model", model)
    assert versions.champion(model).number == 1
    assert command("campaigns", "rollback", "--model", model).code == 2


def test_schedules_without_an_input_wait_and_say_what_they_need(platform):
    needs = {"retrain/retrain-weekly": "data", "ctr-retrain/retrain-feddnn-weekly": "publisher and advertiser"}
    for run, wanted in [(scheduled_run(platform, name), wanted) for name, wanted in needs.items()]:
        state = platform.final_state(eventually(run))
        assert (state["name"], f"Set this deployment's {wanted}" in state["message"]) == ("Waiting", True)


def test_an_automation_tells_of_a_skipped_and_of_a_failed_run(platform, data, model, tmp_path):
    told = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        Thread(target=hook.serve_forever, daemon=True).start()
        kind = platform.api("GET", "/block_types/slug/custom-webhook")["id"]
        (schema,) = platform.api(
            "POST", "/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind]}}}
        )
        fields = {"name": "team", "url": f"http://127.0.0.1:{hook.server_port}", "json_data": {"message": "{{body}}"}}
        block = {"name": "team", "data": fields, "block_type_id": kind, "block_schema_id": schema["id"]}
        notify = {"type": "send-notification", "subject": "Retraining", "body": "{{ flow_run.state.message }}"}
        notify["block_document_id"] = platform.api("POST", "/block_documents/", block)["id"]
        events = ["prefect.flow-run.Skipped", "prefect.flow-run.Failed"]
        trigger = {"type": "event", "posture": "Reactive", "expect": events, "for_each": ["prefect.resource.id"]}
        automation = platform.api("POST", "/automations/", {"name": "weekly", "trigger": trigger, "actions": [notify]})
        campaigns("retrain", data, "--model", model)
        assert command("campaigns", "retrain", tmp_path / "gone.csv").code == 2
        eventually(lambda: len(told) == 2)
        platform.api("DELETE", f"/automations/{automation['id']}")
        hook.shutdown()
    assert all(any(cause in each for each in told) for cause in ("has not changed", "gone.csv does not exist"))


@pytest.mark.parametrize("options", [["--objective", "profit"], ["--locks", "gone.csv"], ["--current", "gone.csv"]])
def test_what_the_menus_would_refuse_is_refused_before_training(later_log, tmp_path, options):
    ended = command("campaigns", "retrain", later_log / "visits.csv", "--model", "never", "--out", tmp_path, *options)
    assert (ended.code, "Training" in ended.err, versions.find({}, "never")) == (2, False, None)


def test_a_challenger_that_learnt_from_a_broken_export_is_not_promoted(platform, model, tmp_path):
    with_larger_baskets(tmp_path, weeks_ago=range(1, 4))  # and back to normal in the week that is held back
    said = campaigns("retrain", tmp_path, "--model", model)
    assert "Version 1 stays the champion" in said
    assert versions.champion(model).number == 1
    rejected = store.client().get_run(versions.find({}, model).run_id).data
    metrics = rejected.metrics
    assert (rejected.tags["champion"], rejected.tags["compared_with"]) == ("no", "version 1")
    assert metrics["gate/challenger_loss"] > metrics["gate/champion_loss"]

    assert "Drift: median basket" in said
    assert "predicted against realised" in said
    assert metrics["champion error/net GMV"] < -0.5
    assert "(simulated)" in platform.latest_artifact("champion-review")


@pytest.mark.slow
def test_a_kill_midway_leaves_the_champion_and_no_run_under_way(platform, endless, later_log, tmp_path):
    arguments = *LIFTWORKS, "campaigns", "retrain", later_log, "--model", endless
    with process(*arguments, cwd=tmp_path, stderr=subprocess.PIPE) as retraining:
        (training,) = eventually(lambda: is_training(endless))
        retraining.kill()
        said = retraining.stderr.read()
    assert versions.champion(endless).number == versions.find({}, endless).number == 1
    assert "SIMULATED data" in said
    assert " | " not in said  # Prefect keeps off the terminal
    assert "Warning" not in said
    assert not list(tmp_path.iterdir())

    run = training.data.tags["prefect.flow_run"]
    assert platform.final_state(run)["type"] == "CRASHED"
    with tracking.start_run("after a kill", "next"):
        assert is_training(endless)[0].info.status == "KILLED"


def test_a_cancellation_midway_leaves_the_champion(platform, endless, later_log):
    run = platform.launch("retrain/retrain-weekly", data=str(later_log), model=endless)
    eventually(lambda: is_training(endless))
    platform.api("POST", f"/flow_runs/{run}/set_state", {"state": {"type": "CANCELLING"}})
    eventually(lambda: platform.api("GET", f"/flow_runs/{run}")["state_type"] == "CANCELLED")
    eventually(lambda: is_training(endless)[0].info.status == "KILLED")
    assert versions.champion(endless).number == versions.find({}, endless).number == 1
