import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from flows.driving import LIFTWORKS, campaigns, command, eventually, market, process

from liftworks.models.dmcnet.config import Config
from liftworks.models.dmcnet.model import DMCNet
from liftworks.registry import dmcnet, tracking, versions

pytestmark = pytest.mark.usefixtures("platform")


def copy_of(champion, name, **settings):
    stored = dmcnet.load(champion)
    copy = replace(stored, card=replace(stored.card, config=replace(stored.card.config, **settings)))
    versions.promote(dmcnet.register(name, tracking.Run(champion.run_id), copy, {}))
    return name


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
    experiment = tracking.client().get_experiment_by_name(dmcnet.EXPERIMENT).experiment_id
    return tracking.client().search_runs([experiment], f"tags.model = '{model}' AND metrics.train_loss > 0")


def test_unchanged_data_is_skipped_and_menus_still_follow(data, model, tmp_path):
    said = campaigns("retrain", data, "--model", model, "--out", tmp_path, "--tiers", 1)
    assert "Skipped. The data has not changed" in said
    assert versions.find({}, model).number == 1
    proposed = pd.read_csv(tmp_path / "menus.csv").query("status == 'change'")
    assert set(proposed.groupby(["shop_id", "rank"]).size()) == {1}


def test_a_champion_of_an_outdated_design_gives_way_and_passes_on_none_of_its_settings(champion, later_log):
    outdated = DMCNet.load(Path(__file__).parent.parent / "models" / "stored" / "intent-1")
    outdated = replace(outdated, card=replace(outdated.card, last_day=champion.tags["last_day"]))
    versions.promote(dmcnet.register("outdated", tracking.Run(champion.run_id), outdated, {}))
    assert "Promoted outdated version 2" in campaigns("retrain", later_log, "--model", "outdated")
    card = dmcnet.load(versions.champion("outdated")).card
    assert not card.outdated
    assert card.config.learning_rate == Config().learning_rate != outdated.card.config.learning_rate


@pytest.mark.slow
def test_a_schedule_promotes_a_better_challenger_and_rollback_undoes_it(platform, model, tmp_path):
    deployment = platform.deployment("retrain/retrain-weekly")
    parameters = {"data": str(with_larger_baskets(tmp_path, weeks_ago=range(4))), "model": model}
    soon = {"interval": 24 * 3600, "anchor_date": (datetime.now(UTC) + timedelta(seconds=12)).isoformat()}
    platform.api("POST", f"/deployments/{deployment}/schedules", [{"schedule": soon, "parameters": parameters}])
    started = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"not_any_": ["SCHEDULED", "CANCELLED"]}}}
    (run,) = eventually(lambda: platform.api("POST", "/flow_runs/filter", {"flow_runs": started}))
    assert run["auto_scheduled"]
    assert platform.final_state(run["id"])["type"] == "COMPLETED"

    assert versions.champion(model).number == 2, platform.latest_artifact("promotion")
    assert f"{model} version 2" in (platform.home / "results" / "weekly-menus" / "report.html").read_text()
    assert "since version 2 was judged" in campaigns("retrain", tmp_path, "--model", model)

    assert "Version 1 is the champion" in campaigns("rollback", "--model", model)
    assert versions.champion(model).number == 1
    assert command("campaigns", "rollback", "--model", model).code == 2


def test_a_challenger_that_learnt_from_a_broken_export_is_not_promoted(platform, model, tmp_path):
    with_larger_baskets(tmp_path, weeks_ago=range(1, 4))  # and back to normal in the week that is held back
    said = campaigns("retrain", tmp_path, "--model", model)
    assert "Version 1 stays the champion" in said
    assert versions.champion(model).number == 1
    metrics = tracking.client().get_run(versions.find({}, model).run_id).data.metrics
    assert metrics["gate/challenger_loss"] > metrics["gate/champion_loss"]

    assert "Drift: median basket" in said
    assert "predicted against realised" in said
    assert metrics["champion error/net GMV"] < -0.5
    assert "(simulated)" in platform.latest_artifact("champion-review")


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
