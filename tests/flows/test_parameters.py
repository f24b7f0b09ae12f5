"""The form, the flags and the checks all come from one model."""

import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import pytest
import typer
from prefect.flows import load_flow_from_entrypoint
from typer.testing import CliRunner

from liftworks import cli
from liftworks.cli.flags import flags_of
from liftworks.errors import InputError
from liftworks.flows.campaigns.settings import RecommendSettings, RetrainSettings
from liftworks.flows.ctr.settings import TrainSettings
from liftworks.flows.definition import settings_flow
from liftworks.launcher.deployments import read_deployments
from liftworks.models.feddnn.config import Config
from liftworks.settings import parameters_of, whole_number

DEPLOYMENTS = read_deployments(files("liftworks") / "prefect.yaml")
FLOWS = {each.name: load_flow_from_entrypoint(each.entrypoint) for each in DEPLOYMENTS}
RELEASE = json.loads((Path(__file__).with_name("release_surface.json")).read_text())


def forms_of(flow):
    schema = flow.parameters.model_dump_for_openapi()
    return [schema, *schema.get("definitions", {}).values()]


@pytest.mark.parametrize("name", FLOWS)
def test_every_parameter_is_described_and_has_a_default(name):
    forms = forms_of(FLOWS[name])
    assert not any(form.get("required") for form in forms)
    assert not [key for form in forms for key, field in form["properties"].items() if not field.get("description")]


@pytest.mark.parametrize(("name", "saved"), RELEASE["deployments"].items())
def test_a_deployment_takes_all_that_the_release_could_have_saved(name, saved):
    assert FLOWS[name].validate_parameters(saved).keys() >= saved.keys()


@pytest.mark.parametrize(("words", "flags"), RELEASE["flags"].items())
def test_a_command_has_all_the_releases_flags(words, flags):
    command = typer.main.get_command(cli.app)
    for word in words.split():
        command = command.commands[word]
    assert set(flags) <= {flag for each in command.params for flag in each.opts}


def test_one_declaration_gives_a_field_a_flag_and_a_check():
    class Extended(RecommendSettings):
        min_orders: Annotated[int, whole_number(1, 99)] = 8
        """Shops with fewer orders are left alone."""

    flow, app = settings_flow("extended", Extended)(lambda settings: settings), typer.Typer()
    field = forms_of(flow)[0]["properties"]["min_orders"]
    assert field["default"] == 8
    assert field["description"].endswith("alone. It must be a whole number from 1 to 99.")

    app.command()(flags_of(Extended)(lambda flags: print(flow.fn(**flags).min_orders)))
    assert CliRunner().invoke(app, ["orders.csv", "--out=menus", "--min-orders=20"]).output == "20\n"
    with pytest.raises(InputError, match="--min-orders must be a whole number from 1 to 99, not 0"):
        flow.fn(min_orders=0)


def test_the_forms_defaults_give_the_click_models():
    defaults = {each.name: each.default for each in parameters_of(TrainSettings)}
    assert (defaults["bottom"], "learning_rate" in defaults) == ("512,256,64", False)
    assert TrainSettings(**defaults).part(Config) == Config()


def test_a_misspelt_menu_option_is_refused():
    with pytest.raises(InputError, match="teirs"):
        RetrainSettings(menus={"teirs": 2})


def test_the_command_line_starts_without_the_slow_libraries():
    code = "import sys, liftworks.cli; print(*{'duckdb', 'mlflow', 'pandas', 'prefect', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"\n"
