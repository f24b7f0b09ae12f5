"""Checks of the parameters that the click model's flows share."""

from collections.abc import Mapping
from typing import Any

from liftworks.errors import InputError
from liftworks.models.feddnn.config import Config
from liftworks.registry.names import check_name

SAMPLE_MODEL = "feddnn-simulated-sample"


def model_name(publisher: str, advertiser: str, peer: str, model: str, *, new: bool = True) -> str:
    """Also checks that the tables come together. Only with `new` may a default name be taken for these tables."""
    if not (publisher and advertiser) and (publisher or advertiser or peer):
        raise InputError(f"--{'advertiser' if publisher else 'publisher'} is empty. Give both parties' tables.")
    if model or not publisher:
        return check_name(model or SAMPLE_MODEL)
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.tasks.ctr.training import default_model_name

    return default_model_name(Parties(publisher, advertiser, peer), new)


def config_of(parameters: Mapping[str, Any]) -> Config:
    """The checked settings among a flow's parameters."""
    settings = {name: value for name, value in parameters.items() if name in Config.model_fields}
    if "categorical" in settings:
        settings["categorical"] = ",".join(settings["categorical"] or [])
    for name in settings.keys() & {"categorical", "bottom", "top"}:
        settings[name] = [part.strip() for part in settings[name].split(",") if part.strip()]
    if "region" in settings:
        settings["region"] = settings["region"].strip().upper()
    return Config.checked(**settings)
