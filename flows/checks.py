"""Checks of parameters that flows share. They run inside the flow, so the UI and the command line say the same."""

from pathlib import Path

from liftworks import environment
from liftworks.errors import InputError
from liftworks.registry.names import check_name
from liftworks.tasks.reporting import is_deployment_run

SAMPLE_FOLDER = "simulated-sample"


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
    base = environment.home() / "results" if is_deployment_run() else Path.cwd()
    return base / Path(out).expanduser()


def output_folder(out: str, sample: bool) -> Path:
    """A run on the simulated sample keeps out of the way of real results."""
    return output_path(out) / (SAMPLE_FOLDER * sample)


def output_file(out: str, sample: bool) -> Path:
    file = output_path(out)
    return file.parent / (SAMPLE_FOLDER * sample) / file.name
