import inspect
from importlib.resources import files

import pytest
from prefect.flows import load_flow_from_entrypoint

from liftworks import cli
from liftworks.flows.recommend import MenuOptions, recommend
from liftworks.launcher.deployments import read_deployments
from liftworks.menus.request import Request

DEPLOYMENTS = read_deployments(files("liftworks") / "prefect.yaml")
FLOWS = {flow.name: flow for flow in (load_flow_from_entrypoint(each.entrypoint) for each in DEPLOYMENTS)}


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


@pytest.mark.parametrize("name", FLOWS)
def test_every_parameter_is_described_and_has_a_default(name):
    schema = FLOWS[name].parameters.model_dump_for_openapi()
    forms = [schema, *schema.get("definitions", {}).values()]
    assert not any(form.get("required") for form in forms)
    assert not [key for form in forms for key, field in form["properties"].items() if not field.get("description")]


@pytest.mark.parametrize("name", [name for name in FLOWS if not name.endswith(("tune", "monitor"))])
def test_commands_and_flows_have_the_same_parameters_and_defaults(name):
    function = FLOWS[name].fn
    group = getattr(cli, function.__module__.split(".")[2], cli.campaigns)
    command = cli.demo if name == "demo" else getattr(group, function.__name__)
    of_flow = defaults(function)
    of_flow |= dict(of_flow.pop("menus", {}))
    assert of_flow.keys() <= inspect.signature(command).parameters.keys()
    assert {key: value for key, value in defaults(command).items() if key in of_flow}.items() <= of_flow.items()


def test_plain_python_has_the_same_defaults():
    shared = defaults(Request).keys() - {"current", "locked"}
    assert {name: defaults(recommend.fn)[name] for name in shared} == {name: defaults(Request)[name] for name in shared}


def test_a_misspelt_menu_option_is_refused():
    with pytest.raises(ValueError, match="teirs"):
        MenuOptions(teirs=2)
