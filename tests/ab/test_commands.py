"""The commands and flows, on a real Prefect server and MLflow store."""

import inspect
import json
import re
from datetime import date, timedelta

import httpx
import pandas as pd
import pytest
from ab.made_up import ad_counts, evaluated, saved, users
from flows.driving import command, eventually
from prefect.artifacts import Artifact

from liftworks import cli
from liftworks.experiments.ab.simulated import write_history
from liftworks.experiments.ab.traffic_design import design_traffic
from liftworks.experiments.market import Market
from liftworks.flows.ab.design import design
from liftworks.flows.ab.evaluate import evaluate
from liftworks.flows.ab.monitor import HARM_EVENT, monitor
from liftworks.registry.store import client
from liftworks.reports.trial_files import write_evaluation

MARKUP = "<b>=new|x</b>"


def test_a_design_feeds_its_evaluation(prefect_api, tmp_path):
    (data, menus), out = write_history(tmp_path), tmp_path / "trial"
    options = ["--menus", menus, "--start", "2025-03-03", "--weeks", 2, "--split", "old=3,new=1", "--by", "shop"]
    designed = command("ab", "design", data, *options, "--out", out)
    assert "in shops: old 18, new 6. The control is old." in designed.out, designed.err
    assert list(pd.read_csv(out / "assignment.csv"))[:4] == ["shop_id", "arm", "start", "end"]
    assert "would replace the history" in command("ab", "design", data, *options, "--out", data).err

    Market(24, 8).continued(2, pd.read_csv(out / "campaigns.csv")).write(data)
    ended = command("ab", "evaluate", data, "--assignment", out / "assignment.csv", "--control", "old", "--out", out)
    assert "SIMULATED" in ended.out, ended.err
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["sample_ratio_p"], summary["planned_split"]) == (1, {"old": 0.75, "new": 0.25})
    assert "Simulated." in (out / "report.html").read_text()


def test_the_daily_run_waits_for_its_input_and_raises_an_event_on_harm(prefect_api, tmp_path):
    assert monitor(return_state=True).name == "Waiting"
    start, folder = date.today() - timedelta(days=3), tmp_path / "trial"
    ids = pd.DataFrame({"id": [f"u{number}" for number in range(600)]})
    designed = design_traffic(saved(ids, tmp_path / "ids.csv"), {"control": 0.5, "new": 0.5}, start, 2)
    designed.write(folder)
    clickers = ids[(ids.index % 2 == 0) & ((designed.plan.arms_of(ids["id"]) == "control") | (ids.index % 10 == 0))]
    log = pd.concat([ids.assign(event="display"), clickers.assign(event="click")]).assign(
        date=start + timedelta(days=2)
    )
    state = monitor(str(saved(log, tmp_path / "log.csv")), str(folder), return_state=True)
    assert (state.name, state.message.partition(".")[0]) == ("Harm", "Stop new: it lowers ctr")
    assert json.loads((folder / "summary.json").read_text())["day"] == 3
    asked = {"filter": {"event": {"name": [HARM_EVENT]}}}
    (event,) = eventually(
        lambda: httpx.post(f"{prefect_api}/events/filter", json=asked, trust_env=False).json()["events"]
    )
    assert event["payload"]["decision"] == state.message


def test_names_that_look_like_formulas_or_markup_stay_text(tmp_path):
    frame = users(lift=0.1).replace({"new": "=1+1", "old": "<b>x</b>"}).rename(columns={"spend": "=2+2"})
    frame = frame.assign(**{"<i>y</i>": frame["=2+2"], "@place": ["<u>z</u>", "=3+3"] * 200})
    evaluation = evaluated(frame, tmp_path, "<b>x</b>", metrics=["=2+2", "<i>y</i>"], segments=["@place"])
    results, page, _ = write_evaluation(evaluation, tmp_path / "out", "<s>name</s>")
    cells = pd.read_csv(results)[["metric", "arm", "segment"]].stack().dropna()
    assert set(cells) == {"'=2+2", "<i>y</i>", "'=1+1", "'@place=<u>z</u>", "'@place==3+3"}
    assert not re.search("<[bius]>", page.read_text())
    assert "@place=&lt;u&gt;z&lt;/u&gt;" in page.read_text()


def test_results_reach_the_files_prefect_and_mlflow_with_users_text_as_text(prefect_api, tmp_path):
    frame = ad_counts().replace({"new": MARKUP}).assign(city=["Leeds", "York"] * 100)
    file, out = saved(frame, tmp_path / "counts.csv"), tmp_path / "out"
    ended = command("ab", "evaluate", file, "--preset", "ads", "--segment", "city", "--control", "old", "--out", out)
    assert "cpa: better." in ended.out, ended.err
    results = pd.read_csv(out / "results.csv").query("segment.isna()").set_index("metric")
    totals = frame[frame["arm"] == MARKUP].sum()
    assert results.loc["cpa", "value"] == pytest.approx(totals["income"] / totals["conversions"])

    page, artifact = (out / "report.html").read_text(), Artifact.get("trial").data
    assert page.count("<circle") == len(results)
    assert "| cpa | better |" in artifact
    assert "data:image/svg+xml" in artifact
    assert "| Control (observed) | Arm (observed) | Relative change (interval) | Corrected p |" in artifact
    assert "| cpa · city=York |" in artifact
    assert artifact.index("Decision") < artifact.index("| cpa")
    assert "<b>" not in page + artifact
    experiment = client().get_experiment_by_name("trials").experiment_id
    (run,) = client().search_runs([experiment], "run_name LIKE 'counts.csv #%'")
    assert run.data.metrics["cpa/_b__new_x__b_/lift"] == pytest.approx(results.loc["cpa", "lift"])
    assert len(client().list_artifacts(run.info.run_id)) == 3

    refused = command("ab", "evaluate", file, "--control", "olde", "--out", out)
    assert refused.code == 2
    assert "The arms found are" in refused.err
    assert (out / "report.html").read_text() == page


@pytest.mark.parametrize("flow", [design, evaluate])
def test_the_defaults_run_on_a_simulated_sample_and_are_the_commands(prefect_api, tmp_path, flow):
    outcome = flow(out=str(tmp_path))
    assert "SIMULATED" in outcome.lines[0]
    assert all(file.is_file() for file in outcome.files)
    of_command = inspect.signature(getattr(cli.ab, flow.name)).parameters
    for name, parameter in inspect.signature(flow.fn).parameters.items():
        assert of_command[name].default in (parameter.default, parameter.empty)
