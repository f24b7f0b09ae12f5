"""The commands and flows, on a real Prefect server and MLflow store."""

import inspect
import json
import re

import pandas as pd
import pytest
from ab.made_up import ad_counts, evaluated, saved, users
from flows.driving import command
from prefect.artifacts import Artifact

from liftworks import cli
from liftworks.experiments.ab.simulated import write_history
from liftworks.experiments.market import Market
from liftworks.flows.ab.design import design
from liftworks.flows.ab.evaluate import evaluate
from liftworks.registry.tracking import client
from liftworks.reports.trial_files import write_evaluation

MARKUP = "<b>=new|x</b>"


def test_a_design_feeds_its_evaluation(prefect_api, tmp_path):
    (data, menus), out = write_history(tmp_path), tmp_path / "trial"
    options = ["--menus", menus, "--start", "2025-03-03", "--weeks", 2, "--split", "old=3,new=1"]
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
    frame = ad_counts().replace({"new": MARKUP})
    file, out = saved(frame, tmp_path / "counts.csv"), tmp_path / "out"
    ended = command("ab", "evaluate", file, "--preset", "ads", "--control", "old", "--out", out)
    assert "cpa: better." in ended.out, ended.err
    results = pd.read_csv(out / "results.csv").set_index("metric")
    totals = frame[frame["arm"] == MARKUP].sum()
    assert results.loc["cpa", "value"] == pytest.approx(totals["income"] / totals["conversions"])

    page, artifact = (out / "report.html").read_text(), Artifact.get("trial").data
    assert page.count("<circle") == len(results)
    assert "| cpa | better |" in artifact
    assert "data:image/svg+xml" in artifact
    assert "<b>" not in page + artifact
    experiment = client().get_experiment_by_name("trials").experiment_id
    (run,) = client().search_runs([experiment], "run_name = 'counts.csv'")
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
