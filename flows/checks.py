"""Checks of parameters that flows share. They run inside the flow, so the UI and the command line say the same."""

from pathlib import Path

from prefect import get_client, runtime
from pydantic_core import to_jsonable_python

from liftworks import addresses, settings
from liftworks.errors import InputError
from liftworks.registry.names import check_name


def whole_number(option: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"--{option} must be from {least} to {most}, not {value}.")


def model_and_seed(model: str, seed: int) -> None:
    if model:
        check_name(model)
    whole_number("seed", seed, 0, 2**32 - 1)


def output_path(out: str) -> Path:
    if not out.strip():
        raise InputError("--out is empty. Say where the results go.")
    # An ordinary worker runs a deployment in a temporary folder, which would take the results with it.
    base = settings.home() / "results" if runtime.deployment.id else Path.cwd()
    return base / Path(out).expanduser()


def without_secrets(data: str) -> str:
    """Prefect has stored the run's parameters by now, so a password among them is overwritten."""
    if addresses.hidden(data) == data.strip() or not addresses.is_url(data):
        return data
    stored = {
        name: addresses.hidden(data) if value == data else value for name, value in runtime.flow_run.parameters.items()
    }
    with get_client(sync_client=True) as client:
        client.update_flow_run(runtime.flow_run.id, parameters=to_jsonable_python(stored))
    if runtime.deployment.id:
        raise InputError(
            "The URL holds a password, which Prefect would keep. Take it out, of the deployment too, and set "
            f"{addresses.PASSWORD} where `liftworks up` runs."
        )
    return addresses.held(data)
