import subprocess

import pandas as pd
import pytest
from flows.driving import LIFTWORKS, command

from liftworks.registry import audiences, tracking, versions

pytestmark = pytest.mark.usefixtures("platform")

ORDERS = "date,shop_id,basket\n2026-01-05,a,20\n2026-01-06,a,30\n"
OFFERS = "date,shop_id,customer_id,threshold,discount,triggered\n2026-01-05,a,c,20,2,1\n2026-01-06,a,c,30,3,0\n"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        pytest.param("date,shop_id\n2026-01-05,a\n", [], "basket", id="missing column"),
        pytest.param(ORDERS + "2026-01-07,a,lots\n", [], "'lots'", id="unreadable amount"),
        pytest.param("", [], "empty", id="empty file"),
        pytest.param(ORDERS, ["--exact-tiers", "--min-gap", 500], "No menu can meet", id="impossible limits"),
        pytest.param(ORDERS, ["--model", "nobody"], "no champion for the model 'nobody'", id="unknown model"),
        pytest.param(OFFERS, [], "log of offers", id="offers"),
        pytest.param(ORDERS, ["--column", "basket"], "OUR_NAME=YOUR_HEADER", id="half a mapping"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_earlier_output(tmp_path, content, options, cause):
    log, out = tmp_path / "log.csv", tmp_path / "out"
    log.write_text(content)
    out.mkdir()
    (out / "menus.csv").write_text("earlier")
    ended = command("campaigns", "recommend", log, "--out", out, *options)
    assert ended.code == 2
    assert cause in ended.err.partition("Error: ")[2]
    assert {file.name: file.read_text() for file in out.iterdir()} == {"menus.csv": "earlier"}


def test_an_unset_variable_does_not_run_on_the_sample(tmp_path):
    assert command("campaigns", "recommend", "", "--out", tmp_path).code == 2


def test_the_ui_refuses_before_any_work_and_names_the_parameter_as_its_form_does(platform, data, tmp_path):
    run = platform.launch("recommend/recommend-menus", max_rate=1.5)
    arguments = "campaigns", "recommend", data, "--out", tmp_path, "--max-rate", "1.5"
    done = subprocess.run([*LIFTWORKS, *arguments], capture_output=True, text=True)
    message = "--max-rate must be a share above 0 and below 1, such as 0.3, not 1.5."
    assert (done.returncode, done.stderr) == (2, f"Error: {message}\n")

    state = platform.final_state(run)
    assert state["type"] == "FAILED"
    assert state["message"].endswith(message.replace("--max-rate", "`max_rate`"))
    assert not [artifact for artifact in platform.artifacts(run) if artifact["key"]]


def test_a_missing_path_is_shown_in_full(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert f"{tmp_path}/gone.csv does not" in command("campaigns", "prepare", ' "gone.csv" ', "--out", "out").err


def test_simulated_menus_are_not_taken_for_a_real_markets(tmp_path):
    (log := tmp_path / "log.csv").write_text(ORDERS)
    (menus := tmp_path / "menus.csv").write_text("shop_id,threshold,discount,simulated\na,20,2,True\n")
    assert "are SIMULATED" in command("campaigns", "recommend", log, "--out", tmp_path, "--current", menus).err


def test_ctrl_c_says_what_was_kept(data, champion, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("liftworks.tasks.campaigns.sellers.still_shown", interrupt)
    ended = command("campaigns", "recommend", data, "--model", "tiny", "--tiers", 1, "--out", tmp_path)
    assert (ended.code, f"These were kept:\n  {tmp_path}/menus.csv" in ended.err) == (130, True)


def test_retraining_checks_its_menu_options_first(data):
    ended = command("campaigns", "retrain", data, "--tiers", 0)
    assert (ended.code, ended.err) == (2, "Error: --tiers must be a whole number from 1 to 8, not 0.\n")


@pytest.mark.parametrize("job", ["train", "retrain", "recommend"])
def test_an_audiences_name_is_neither_taken_nor_replaced(data, tmp_path, job):
    frame = pd.DataFrame({"id": [""]})
    with tracking.start_run("audiences", name := f"prospects-{job}") as run:
        (tmp_path / "audience.json").write_text("{}")
        audience = versions.register(
            name,
            run,
            tmp_path,
            loader_module=audiences.__name__,
            example=frame,
            output=frame,
            tags={"holds": "audience"},
        )
    versions.promote(audience)
    ended = command("campaigns", job, data, "--model", name, *["--out", tmp_path / "out"] * (job == "recommend"))
    assert (ended.code, versions.champion(name)) == (2, audience)
    assert f"'{name}' names an audience" in ended.err
